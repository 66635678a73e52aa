"""The form in which the alerting of a source is saved."""

from collections.abc import Sequence

import msgspec

from stream_app.engine.analysers.alerts.life import Life
from stream_app.engine.analysers.alerts.lifecycle.incident import Incident
from stream_app.engine.analysers.alerts.memory.history import Baseline
from stream_app.engine.analysers.alerts.memory.recent import LogChunk
from stream_app.engine.analysers.alerts.memory.routines import Routine


class SavedAlerts(msgspec.Struct, omit_defaults=True):
    """A part that is None has not changed. `chunks` are added to a timeline's log, and `logs` replace it."""

    life: Life
    firing: list[Incident] = []
    past: list[Incident] | None = None
    baselines: list[Baseline] | None = None
    routines: list[Routine] | None = None
    logs: dict[int, list[LogChunk]] = {}
    chunks: dict[int, list[LogChunk]] = {}


def merge(saved: Sequence[SavedAlerts], window: int) -> SavedAlerts:
    """The state after all of `saved`, oldest first, with its counts scaled to a window of that length."""
    state = SavedAlerts(Life(window))
    for part in saved:
        state.life, state.firing = part.life, part.firing
        if part.baselines is not None:
            state.past, state.baselines, state.routines = part.past, part.baselines, part.routines
        logs = state.logs | part.logs
        state.logs = {line: logs.get(line, []) + part.chunks.get(line, []) for line in part.life.timelines}
    if state.life.window != window:
        _rescale(state, window / state.life.window)
        state.life.window = window
    return state


def _rescale(state: SavedAlerts, scale: float) -> None:
    for baseline in state.baselines or ():
        baseline.usual, baseline.peak = baseline.usual * scale, baseline.peak * scale
    for routine in state.routines or ():
        routine.usual *= scale
    for incident in state.firing:
        incident.usual, incident.usual_level = (
            incident.usual and incident.usual * scale,
            incident.usual_level * scale,
        )
