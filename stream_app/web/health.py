"""What stands between the page and the truth, in words. With nothing to say, the worker is healthy."""

import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from stream_app.model.text import duration_text
from stream_app.settings.values import SECOND
from stream_app.telemetry.monitor import Monitor

#: Problems that were last up to date this many seconds ago are said to be old.
OLD_SECONDS = 10

#: The share of dropped events from which the page warns.
_DROPPING = 0.1


class Concern(NamedTuple):
    """`status` is for programs, `label` for the badge, and `text` for the notice."""

    status: str
    tone: Literal["good", "calm", "warn", "bad"]
    label: str
    text: str = ""


def concerns(monitor: Monitor) -> list[Concern]:
    """The gravest first. There is always one, which has no text if all is well."""
    found = [*_of_worker(monitor), *_of_knowledge(monitor)]
    if monitor.ready and monitor.partitions:
        found += _of_input(monitor)
    if found:
        return found
    if not monitor.partitions:
        return [Concern("standby", "calm", "Standing by")]
    return [Concern("healthy", "good", "Healthy")]


def _of_worker(monitor: Monitor) -> Iterator[Concern]:
    heard = monitor.problems_heard
    if not monitor.reachable:
        shown = "Nothing is known yet." if heard is None else f"This is how things stood {_ago(heard)} ago."
        yield Concern(
            "no_broker", "bad", "No broker", f"Kafka does not answer, so nothing is watched. {shown}"
        )
    elif monitor.stalled:
        text = f"This worker has been stuck for {_ago(monitor.last_beat)}, and its sources are not watched."
        yield Concern("stalled", "bad", "Stalled", text)
    elif monitor.blocked:
        numbers = ", ".join(map(str, sorted(monitor.blocked)))
        text = f"Kafka does not serve partition {numbers}, so the sources there are not watched."
        yield Concern("blocked", "bad", "Blocked", text)
    elif not monitor.ready:
        text = "This worker is joining the others or restoring its state. Its sources will be listed then."
        yield Concern("starting", "warn", "Not ready", text)
    elif not all(held.current for held in monitor.partitions.values()):
        text = "This worker is working off a backlog, so newer faults may not be shown yet."
        yield Concern("behind", "warn", "Catching up", text)


def _of_knowledge(monitor: Monitor) -> Iterator[Concern]:
    heard = monitor.problems_heard
    if not monitor.reachable:
        return
    if heard is not None and time.monotonic() - heard > OLD_SECONDS:
        yield Concern("stale", "warn", "Out of date", f"The problems are as they stood {_ago(heard)} ago.")
    elif monitor.ready and (heard is None or not monitor.deployment.known):
        text = "This worker has not yet read what the others have found."
        yield Concern("starting", "warn", "Not ready", text)


def _of_input(monitor: Monitor) -> Iterator[Concern]:
    intake, now = monitor.intake, time.monotonic()
    if (share := intake.dropped_share()) >= _DROPPING:
        text = f"{share:.0%} of the latest events were dropped."
        yield Concern("dropping", "bad" if share == 1 else "warn", "Dropping events", text)
    if intake.is_quiet(now, monitor.settings.window / SECOND):
        since = "since it started, {} ago" if intake.last_usable is None else "for {}"
        text = f"No usable event has reached this worker {since.format(_ago(now - intake.silence(now)))}."
        yield Concern("quiet", "warn", "No events", text)


def _ago(then: float) -> str:
    return duration_text(round(time.monotonic() - then) * SECOND)
