"""Chooses rules on the earlier part of a history, and offers those that the later part confirms.

On the later part a rule must beat chance with a p-value under 0.05, divided by the number of rules that were
chosen. It must also beat its parts again, and have three hits. The p-values are Hoeffding bounds, which err
on the safe side.
"""

import difflib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np

from pfse.events import possible
from pfse.precursors.chance import Horizon, Period, Trials
from pfse.precursors.history import History
from pfse.precursors.matching import completions
from pfse.precursors.rules import ForecastRule, Precursor, RuleRow, ScoredRule
from pfse.precursors.scoring import past_forecasts, score
from pfse.precursors.search import ENOUGH, PrecursorSearch
from pfse.sources import ColumnNames, EventSources, read_sources
from pfse.tables import Tabular
from pfse.ticks import Length

MOST_TARGETS = 100
LONGEST = 5

#: At most this share of the histories in which nothing predicts the target get a rule.
_FALSE_OFFERS = 0.05

#: The evidence with which a longer rule must beat its parts once more, on the later part.
_AGAIN = 1.0


class PrecursorError(ValueError):
    """The question cannot be asked of these events."""


class TargetSummary(NamedTuple):
    """What there was to go on: the target's events in each part, and how often it follows a random moment."""

    target: str
    earlier: int
    later: int
    base_rate: float
    #: How many precursors looked good on the earlier part.
    chosen: int
    #: The precision and the recall, on the later part, of the rule that the target has just come.
    baseline_precision: float = 0.0
    baseline_recall: float = 0.0


@dataclass(frozen=True, slots=True)
class Precursors(Tabular):
    """The rules, best F1 score first. They were chosen on events before `split` and scored on the rest."""

    rules: list[ScoredRule]
    split: Any
    targets: list[TargetSummary]
    library: str | None = field(default=None, compare=False, repr=False)

    def __iter__(self) -> Iterator[ScoredRule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def _columns(self) -> dict[str, Any]:
        return RuleRow.__annotations__

    def _items(self) -> list[RuleRow]:
        return list(map(RuleRow.of, self.rules))

    def _caption(self) -> str:
        return f"{len(self):,} rules, scored from {self.split}"


class _Choice(NamedTuple):
    rule: ForecastRule
    later: Period
    earlier_precision: float


def find_precursors(
    sources: EventSources,
    target: str | Sequence[str],
    within: Length,
    *,
    max_gap: Length | None = None,
    max_length: int = 3,
    day: Length | None = None,
    min_lead: Length | None = None,
    columns: ColumnNames | None = None,
) -> Precursors:
    """The types, chains and groups of simultaneous types after which `target` comes `within` so long.

    `sources` has the events of each source, or is a data frame with `columns` as in `pfse.mine`.
    `target` is a type or several, where `*` and `?` are wildcards.
    Each of them gets its own rules, and a rule for any of them is added where that says more.
    `max_gap` is the longest time between two steps of a chain. By default a few are tried around `within`.
    `max_length` is the most types in a precursor. `day` is the length of a day, so that a daily rhythm is not
    taken for a precursor; with datetimes it is known. A forecast counts only if it comes at least
    `min_lead` before its target.
    """
    if not 1 <= max_length <= LONGEST:
        raise PrecursorError(f"max_length must be from 1 to {LONGEST}, not {max_length!r}")
    given = read_sources(sources, columns)
    if not (kept := [events for events in map(possible, given.sources.values()) if len(events)]):
        raise PrecursorError("there are no events")
    history = History(kept)
    if day is None and isinstance(within, timedelta | np.timedelta64):
        day = timedelta(days=1)
    ticks = history.unit.length_in_ticks
    horizon = ticks("within", within)
    gaps = (
        [horizon, horizon // 4, horizon // 16, horizon * 4]
        if max_gap is None
        else [ticks("max_gap", max_gap)]
    )
    rhythm = None if day is None or ticks("day", day) < 24 else ticks("day", day)
    lead = ticks("min_lead", min_lead) if min_lead else 0
    if lead >= horizon:
        raise PrecursorError("min_lead must be shorter than within")
    limits = Horizon(horizon, lead, rhythm)
    choices: list[_Choice] = []
    summaries = []
    for name, types in _targets(target, history):
        events = history.any_of(types)
        earlier = Period(history, events, limits, history.start, history.split - horizon)
        later = Period(history, events, limits, history.split, history.end - horizon + 1)
        search = PrecursorSearch(history, earlier, types, [gap for gap in gaps if gap])
        chosen = (
            search.choose(max_length) if len(types) == 1 else _for_any(search, max_length, choices, types)
        )
        choices += [
            _Choice(ForecastRule(each, name, types, horizon), later, search.trials(each).precision)
            for each in chosen
        ]
        before = int((events.time < history.split).sum())
        base_rate = later.base_rate or earlier.base_rate
        again = past_forecasts(history, later, events)
        counts = before, len(events.time) - before
        summaries.append(TargetSummary(name, *counts, base_rate, len(chosen), again.precision, again.recall))
    return Precursors(
        _confirmed(history, choices), history.unit.time(history.split), summaries, given.library
    )


def _targets(target: str | Sequence[str], history: History) -> list[tuple[str, tuple[str, ...]]]:
    """Each type that is asked for, and then all of them as one. A type's own name wins over a wildcard."""
    patterns = list(target) if isinstance(target, list | tuple) else [target]
    names: set[str] = set()
    for pattern in patterns:
        if pattern in history.names:
            names.add(pattern)
            continue
        # fnmatch would take the brackets in a type's name for a set of letters.
        matches = [n for n in history.names if fnmatchcase(str(n), str(pattern).replace("[", "[[]"))]
        if not matches:
            known = list(map(str, history.names))
            close = difflib.get_close_matches(str(pattern), known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the types are {', '.join(known[:10])}"
            raise PrecursorError(
                f"no type is called {pattern!r}; {hint}" + (", ..." if not close and len(known) > 10 else "")
            )
        names.update(matches)
    if len(names) > MOST_TARGETS:
        raise PrecursorError(f"{len(names):,} types match the target, and the limit is {MOST_TARGETS}")
    each: list[tuple[str, tuple[str, ...]]] = [(name, (name,)) for name in sorted(names)]
    return [*each, (", ".join(map(str, patterns)), tuple(sorted(names)))] if len(names) > 1 else each


def _for_any(
    search: PrecursorSearch, max_length: int, own: list[_Choice], types: Sequence[str]
) -> list[Precursor]:
    """The precursors of "any of the targets" that say more than the targets' `own` rules do."""
    best: dict[Precursor, float] = {}
    for choice in own:
        if set(choice.rule.precursor.episode).isdisjoint(types):
            best[choice.rule.precursor] = max(best.get(choice.rule.precursor, 0), choice.earlier_precision)
    wider = [each for each, share in best.items() if search.trials(each).evidence_well_above(share) >= ENOUGH]
    return [each for each in wider if search.trials(each).evidence() >= ENOUGH] + search.choose(
        max_length, list(best)
    )


def _confirmed(history: History, choices: list[_Choice]) -> list[ScoredRule]:
    """The later part has had no say in the choice, so its test need only allow for the number chosen."""

    def trials(precursor: Precursor, period: Period) -> Trials:
        return period.trials(period.tried(completions(precursor, history.track)))

    confirmed = []
    for rule, later, _ in choices:
        own = trials(rule.precursor, later)
        parts = (trials(part, later) for part in set(rule.precursor.parts()))
        if (
            own.evidence() >= math.log(len(choices) / _FALSE_OFFERS)
            and all(own.evidence_above(part.precision) >= _AGAIN for part in parts)
            and (scored := score(history, later, rule, own.evidence()))
        ):
            confirmed.append(scored)
    return sorted(confirmed, key=lambda rule: -rule.precision * rule.recall / (rule.precision + rule.recall))
