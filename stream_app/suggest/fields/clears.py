"""Finds out whether a log has further rows for each alarm: when it was acknowledged, and when it cleared.

Read as events, those rows would make each alarm seem to come twice, and at times when nothing began.
"""

from collections.abc import Sequence

import numpy as np

from pfse.arrays import Floats
from stream_app.ingest.fields import listed_names
from stream_app.suggest.fields.categories import Category
from stream_app.suggest.proposal import Proposal

_MOST_STATES, _FEWEST_CHANGES = 6, 30


def propose_filter(
    source: Category, type_: Category, fields: Sequence[Category], times: Floats, proposal: Proposal
) -> None:
    """A field of states is one whose value changes from each row of an alarm to its next, in any language."""
    alarm = source.codes * len(type_.values) + type_.codes
    rows = np.argsort(alarm, kind="stable")
    same = np.diff(alarm[rows]) == 0
    # Rows with one time have no order.
    ordered = same & (np.diff(times[rows]) > 0)
    if ordered.sum() < _FEWEST_CHANGES:
        return
    for field in (each for each in fields if 2 <= len(each.values) <= _MOST_STATES and not each.empty_share):
        states = field.codes[rows]
        by_chance = ((np.bincount(states) / len(states)) ** 2).sum()
        firsts = np.bincount(states[np.append(True, ~same)])
        if np.mean(np.diff(states)[ordered] == 0) < 0.3 * by_chance and firsts.max() >= 0.7 * firsts.sum():
            opening = field.values[firsts.argmax()]
            others = listed_names([value for value in field.values if value != opening])
            reason = f"Each alarm seems to have several rows: first {opening!r}, and then {others}."
            proposal.set("filter_field", field.name, reason)
            proposal.set("filter_values", [opening], "Only the row with which an alarm begins is an event.")
            return
