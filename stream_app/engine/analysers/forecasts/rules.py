"""The saved rules in the form in which they are matched."""

from functools import lru_cache
from typing import NamedTuple

from pfse.precursors import Precursor
from stream_app.engine.result import RuleLabel
from stream_app.model.records import make_id
from stream_app.model.text import chain_text
from stream_app.settings.forecasts import SavedRule
from stream_app.settings.values import format_duration, parse_duration


class WatchedRule(NamedTuple):
    """A saved rule in nanoseconds. `key` stays the same when only its figures change."""

    key: str
    label: RuleLabel
    precursor: Precursor
    targets: tuple[str, ...]
    within: int
    saved: SavedRule


@lru_cache(maxsize=8)
def watch(rules: tuple[SavedRule, ...], window: int) -> tuple[dict[str, WatchedRule], dict[str, int]]:
    """The rules by their keys, and for each type that they name, how far back a new event can need it.

    That includes a `window`, since events may come for one that silence has already closed.
    """
    watched, needed = {}, dict[str, int]()
    for rule in rules:
        within, steps = parse_duration(rule.within), rule.steps
        precursor = Precursor(steps, within if rule.max_gap is None else parse_duration(rule.max_gap))
        targets = rule.target_types or (rule.target,)
        key = make_id(precursor, targets, within)
        max_gap = format_duration(precursor.max_gap) if len(steps) > 1 else ""
        label = RuleLabel(chain_text(steps), rule.target, format_duration(within), max_gap)
        watched[key] = WatchedRule(key, label, precursor, targets, within, rule)
        needs = [(step, precursor.max_gap * (len(steps) - 1 - at)) for at, step in enumerate(steps)]
        for names, length in (*needs, (targets, within)):
            needed |= {name: max(window + length, needed.get(name, 0)) for name in names}
    return watched, needed
