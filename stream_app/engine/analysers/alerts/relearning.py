"""Changes what a source has learned, after a lesson from its history or a change of settings."""

from typing import TYPE_CHECKING

import msgspec

from stream_app.engine.analysers.alerts.detectors.base import Teaching
from stream_app.engine.analysers.alerts.detectors.chains.finding import links_of
from stream_app.engine.analysers.alerts.rescaling import Rescaling
from stream_app.engine.analysers.alerts.routines import types_of

if TYPE_CHECKING:
    from stream_app.engine.analysers.alerts.analyser import Alerts


def learn(alerts: "Alerts", past: "Alerts", first: int, last: int) -> None:
    """Take in what was learned from a history of the source, which ran from `first` to `last`.

    A fault that is firing is probably in that history too, so its links are not taken for usual.
    """
    own, length = alerts.warm_up, past.warm_up.age
    own.taught, own.unfollowed = (
        max(own.taught, past.warm_up.taught),
        min(own.unfollowed, own.age - length),
    )
    earlier = own.taught_times or (first, last)
    own.taught_times = min(first, earlier[0]), max(last, earlier[1])
    firing = links_of(alerts.incidents.firing)
    teaching = Teaching(own.age - length, firing)
    alerts.activity.learn(past.activity, teaching.shift)
    known = types_of(alerts.routines)
    for routine in past.routines:
        steps = routine.chain.steps
        if not known.issuperset(steps.types) and firing.isdisjoint(steps.pair_set()):
            alerts.routines.append(msgspec.structs.replace(routine, seen=routine.seen + teaching.shift))
    for name, detector in alerts.detectors.items():
        detector.learn(past.detectors[name].state, teaching)


def rescale(alerts: "Alerts", rescaling: Rescaling) -> None:
    """The window has another length, so each count for a window must be adjusted."""
    for routine in alerts.routines:
        routine.usual *= rescaling.of(routine.chain.steps.types)
    for incident in alerts.incidents.firing:
        incident.finding.rescale(rescaling.factor)
    alerts.activity.rescale(rescaling.factor)
    for detector in alerts.detectors.values():
        detector.rescale(rescaling)


def start_over(alerts: "Alerts") -> None:
    """The same input now gives other events, so the source warms up again.

    What excuses a finding is kept, such as usual counts. What expects events is dropped.
    """
    alerts.warm_up.unfollowed, alerts.warm_up.taught, alerts.warm_up.anew = alerts.warm_up.age, 0, True
    alerts.routines.clear()
    alerts.activity.start_over()
    for detector in alerts.detectors.values():
        detector.start_over()
