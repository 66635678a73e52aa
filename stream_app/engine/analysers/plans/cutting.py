"""Cuts a window's events into plans, by their plan field or at each silence of `plan_gap`.

A plan is made of the events with a probability of 0.5 or more, in order of time and then of type. Only whole
plans count: one so near an edge of the window that it may go on beyond it is left out.
"""

import numpy as np

from pfse.plans import Column, Planbase
from stream_app.engine.analysers.window import Window
from stream_app.settings import Settings

LIKELY = 0.5


def whole_plans(window: Window, settings: Settings) -> Planbase:
    """The window's whole plans, if any, in the order of their start. That time is also a plan's id."""
    items, margin = window.items, settings.plan_gap
    rows = np.flatnonzero(items.probabilities >= LIKELY)
    if settings.plan_field is None:
        times = items.times[rows]
        breaks = np.diff(times) >= margin
    else:
        ids = np.zeros(len(items), np.uint64) if window.plans is None else window.plans
        rows = rows[ids[rows] != 0]
        _, first, plan = np.unique(ids[rows], return_index=True, return_inverse=True)
        order = np.argsort(first[plan], kind="stable")
        rows = rows[order]
        times, breaks = items.times[rows], np.diff(plan[order]) != 0
        # A field does not say when its plan is over, so the margin is a pause that plans hardly ever outlast.
        if len(pauses := np.diff(times)[~breaks]):
            margin = max(margin, int(np.quantile(pauses, 0.99, method="higher")) + 1)
    starts = np.flatnonzero(np.concatenate(([True], breaks, [True]))[: len(rows) + 1])
    began, lengths = times[starts[:-1]], np.diff(starts)
    whole = window.end - times[starts[1:] - 1] >= margin
    if window.born < window.start:
        whole &= began - window.start >= margin
    steps = Column(items.names, items.codes[rows[np.repeat(whole, lengths)]])
    return Planbase.from_columns(began[whole].tolist(), np.append(0, np.cumsum(lengths[whole])), steps)
