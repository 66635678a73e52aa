"""Drives the fleet stage with made-up summaries. Times are minutes, and a chain is a string of letters."""

import random

from pfse.steps import Steps
from stream_app.engine.config import EngineConfig
from stream_app.fleet.stage import FleetStage
from stream_app.model.acceptances import Acceptance
from stream_app.model.findings import Finding
from stream_app.model.summaries import IncidentSummary, PairSummary, RoutineSummary, Sighting
from stream_app.settings import Settings
from tests.support.engine import as_json, ns
from tests.support.kafka_feed import START, event, in_order, message, seconds
from tests.support.kafka_site import wait_for


def at(minutes):
    return ns(60 * minutes)


def finding(chain, minute, count=10.0, together=(), reason="new", whole=None):
    steps, whole = Steps.of(chain, together), Steps.of(whole or chain, together)
    routine = whole if reason in ("missing_step", "slower") else None
    return Finding(
        "chains", reason, "", steps, count, 0.5, None, at(minute - 5), at(minute - 1), [], [], whole, routine
    )


def incident(source, chain, minute, started=None, cause=None, fired=None, fleet="default", **more):
    """Its id is made of the source and the minute at which it `started`. It last `fired` or recurred then."""
    started = minute if started is None else started
    return IncidentSummary(
        *(fleet, source, at(minute), f"{source}@{started}", at(fired or started)),
        *(finding(chain, minute, **more), f"On {source}, something.", cause),
    )


def routines(source, minute, *chains, count=40.0, background=None):
    found = [finding(chain, minute, count) for chain in chains]
    return RoutineSummary("default", source, at(minute), found, [], background)


def sighted(source, chain, minute, born=0, repeats=None):
    """One occurrence of `chain`, a second a step, in the period that ends at `minute`."""
    start = at(minute - 5)
    pairs = [
        Sighting(first, second, start + i * 10**9, (j - i) * 10**9, 1.0, 1.0, 1.0, False)
        for i, first in enumerate(chain)
        for j, second in enumerate(chain)
        if i < j
    ]
    return PairSummary("default", source, at(minute), start, at(born), pairs, repeats or {})


class Driver:
    """A stage that is restored from what it saved after every step, beside one that never is."""

    def __init__(self, **settings):
        self.config = EngineConfig(Settings(**settings))
        self.config.saved = True
        self.stage, self._steady = FleetStage(self.config), FleetStage(self.config)
        self.records, self.statuses, self.saved, self.now = [], {}, [], 0

    def feed(self, *summaries, until=None, linger=0):
        """One step for each distinct time, in the order given. Returns the kinds that were published."""
        before, group = len(self.records), []
        for summary, following in zip(summaries, (*summaries[1:], None), strict=False):
            group.append(summary)
            if following is None or following.time != summary.time:
                self._step(group, summary.time, linger)
                group = []
        if until is not None:
            self._step([], at(until), linger)
        return [record["kind"].removeprefix("problem.") for record in self.records[before:]]

    def accept(self, *chains, **limits):
        self.config.mutes.accept(Acceptance(episode=tuple(chain), **limits) for chain in chains)
        for stage in (self.stage, self._steady):
            stage.apply_accepted()
        return self.feed(until=(self.now - at(0)) / 60e9)

    @property
    def status(self):
        (status,) = self.statuses.values()
        return status

    def _step(self, summaries, now, linger):
        self.now = max(self.now, now)
        records = as_json(self.stage.step(summaries, self.now, linger))
        assert records == as_json(self._steady.step(summaries, self.now, linger))
        self.records += records
        self.statuses = {key: s for key, s in (self.statuses | self.stage.take_statuses()).items() if s}
        whole = len(self.saved) == 5
        self.saved = list(filter(None, [*([] if whole else self.saved), self.stage.save(whole)]))
        self.stage = FleetStage(self.config, self.saved)


def fleet_events(sources, start, minutes, *chains):
    """The same events on each source: a tick a minute, and each chain three times a minute, at random."""
    stop = start + 60 * minutes
    moments = [("tick", second) for second in range(start, stop, 60)]
    for types in chains:
        dice = random.Random(f"{start}{types}")
        for begin in range(start, stop, 20):
            first = begin + dice.uniform(0, 18)
            moments += [(name, round(first + step / 2, 3)) for step, name in enumerate(types)]
    return in_order([event(source, name, second) for name, second in moments for source in sources])


class FleetFeed:
    """Sends `fleet_events` to a site that has the settings `SMALL`, some minutes at a time."""

    def __init__(self, site, sources):
        self._site, self._sources, self._time = site, sources, START

    def send(self, minutes, *chains):
        self._site.produce(map(message, fleet_events(self._sources, self._time, minutes, *chains)))
        self._time += 60 * minutes

    def wait_until_mined(self):
        """Up to the last window that the events have closed."""

        def is_mined():
            records = self._site.records("metrics")
            done = {r["source"] for r in records if seconds(r["window_end"]) >= self._time - 120}
            return len(done) == len(self._sources)

        wait_for(is_mined, "the events to be mined")
