"""Patterns such as `[S]-L+-[S]`: their spelling, and the option operator that folds two into one.

`X+` is one or more steps of X, `[X]` is optional, and `L&West` has a value for each of several attributes.
A value that holds any of the notation's signs is written as a JSON string: `"Mid-West"+`.

A pattern never lets a symbol follow itself, even with optional steps left out. So each run of a plan has
just one step of the pattern that it can match.
"""

import json
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from pfse.plans.columns import PlanError

#: A generalised step: one value for each attribute in a combination.
Symbol = tuple[str, ...]

_PLAIN = re.compile(r'[^-+\[\]&()"?]+')
_VALUE = re.compile(rf'\s*"(?:[^"\\]|\\.)*"\s*|{_PLAIN.pattern}')
_STEP = re.compile(
    rf"\s*(?P<optional>\[)?(?P<group>\()?(?P<symbol>(?:{_VALUE.pattern})(?:&(?:{_VALUE.pattern}))*)"
    r"(?(group)\))(?P<repeats>\+)?(?(optional)\])\s*(?:-(?=.)|\Z)"
)


class Step(NamedTuple):
    symbol: Symbol
    repeats: bool = False
    optional: bool = False

    def __str__(self) -> str:
        text = "&".join(map(quote, self.symbol))
        if self.repeats:
            text = f"({text})+" if len(self.symbol) > 1 else f"{text}+"
        return f"[{text}]" if self.optional else text


Pattern = tuple[Step, ...]


def quote(value: str) -> str:
    return value if _PLAIN.fullmatch(value) and value.isprintable() else json.dumps(value, ensure_ascii=False)


def spell(pattern: Sequence[Step]) -> str:
    return "-".join(map(str, pattern))


def parse(text: str) -> Pattern:
    """The pattern that `spell` writes as `text`."""
    problem = PlanError(f'{text!r} is not a pattern such as [S]-L+-[S] or "Mid-West"+')
    steps: list[Step] = []
    position, text = 0, text.strip()
    while position < len(text) or not steps:
        if not (match := _STEP.match(text, position)):
            raise problem
        values = [value.strip() for value in _VALUE.findall(match["symbol"])]
        try:
            symbol = tuple(json.loads(value) if value.startswith('"') else value for value in values)
        except ValueError:
            raise problem from None
        steps.append(Step(symbol, bool(match["repeats"]), bool(match["optional"])))
        position = match.end()
    if (twice := _follows_itself(steps)) is not None:
        raise PlanError(
            f"in {text}, {Step(twice)} can follow itself; runs are merged, so write {Step(twice, True)} once"
        )
    return tuple(steps)


def fold(pattern: Pattern, shape: Pattern) -> Pattern | None:
    """A pattern that covers both, with the steps that only one has made optional, if there is a sound one.

    Where the two have different steps in the same place, they are alternatives and stay apart. So do two
    that would need over two optional steps for each fixed one: such a pattern covers much and says little.
    """
    ours, theirs = [step.symbol for step in pattern], [step.symbol for step in shape]
    if not any(step.symbol in theirs for step in pattern if not step.optional):
        return None
    steps: list[Step] = []
    for change, i, i_end, j, j_end in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if change == "replace":
            return None
        if change == "equal":
            pairs = zip(pattern[i:i_end], shape[j:j_end], strict=True)
            steps += [Step(a.symbol, a.repeats or b.repeats, a.optional or b.optional) for a, b in pairs]
        else:
            steps += [step._replace(optional=True) for step in (*pattern[i:i_end], *shape[j:j_end])]
    optional = sum(step.optional for step in steps)
    if optional > 2 * (len(steps) - optional) or _follows_itself(steps) is not None:
        return None
    return tuple(steps)


def covers(wider: str, pattern: str) -> bool:
    """Whether the pattern spelled `wider` already matches all that `pattern` does."""
    steps = parse(wider)
    return fold(steps, parse(pattern)) == steps


def _follows_itself(steps: Sequence[Step]) -> Symbol | None:
    before: set[Symbol] = set()
    for step in steps:
        if step.symbol in before:
            return step.symbol
        before = before | {step.symbol} if step.optional else {step.symbol}
    return None
