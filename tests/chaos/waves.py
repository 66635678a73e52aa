"""Chains that start on several sources at once, so that problems open, spread and close all through a run.

A faulty wave starts every few minutes, and runs its course. A harmless wave goes on until its problem has
been accepted, which is done just before a fault strikes the service. The next starts once it has ended.

A harmless wave has its sources to itself. Accepting a chain can change the other alerts of its sources, and
the replay that they are compared with knows nothing of what was accepted.
"""

import itertools

import numpy as np

from pfse.synthetic.feed import START
from stream_app.model.batch import Batch
from stream_app.settings.values import MINUTE, SECOND
from tests.support.cli import pfse
from tests.support.kafka_site import flags

#: The sources of faulty waves and of harmless ones. Each kind has one in each of four partitions.
FANS = ("fan-1", "fan-2", "fan-3", "fan-5")
DRYERS = ("dryer-1", "dryer-2", "dryer-6", "dryer-7")
WAVE_SOURCES = FANS + DRYERS

#: In minutes: the start of the first waves, the time between faulty ones, and their length.
_FIRST, _EVERY, _LASTS = 61, 12, 24
#: For how many minutes a wave goes on once it is accepted.
_GOES_ON = 8


class Waves:
    """`accepted` has the id and the chain of each problem that was accepted."""

    def __init__(self, site, seed):
        self._site, self._random = site, np.random.default_rng(seed)
        self.accepted = {}

    def minutes(self):
        """An endless feed. An accepted wave goes on for a while, so that it would alert again if it could."""
        ends, running = {}, None
        for minute in itertools.count():
            if minute >= _FIRST:
                if (harmless := self._harmless) == running or minute >= ends.get(running, 0):
                    running, ends[harmless] = harmless, minute + _GOES_ON
                ends.setdefault(f"fault{(minute - _FIRST) // _EVERY}", minute + _LASTS)
            yield self._minute(minute, [wave for wave, end in ends.items() if minute < end])

    def harmless_problem(self):
        """A record of the problem that is to be accepted next, once it has opened."""
        records = self._site.records("problems")
        return next((record for record in records if f"{self._harmless}_a" in record["episode"]), None)

    def accept(self):
        if record := self.harmless_problem():
            result = pfse("accept", record["problem"], *flags(self._site.settings))
            assert result.exit_code == 0, result.stderr
            self.accepted[record["problem"]] = record["episode"]

    @property
    def _harmless(self):
        return f"harmless{len(self.accepted)}"

    def _minute(self, minute, waves):
        """Each source has a tick, and the two steps of each of its waves twice."""
        rows = []
        for source, name in enumerate(WAVE_SOURCES):
            rows.append((self._random.integers(60_000), source, "tick"))
            for wave in [each for each in waves if each.startswith("fault") == (name in FANS)] * 2:
                moment = self._random.integers(59_000)
                rows += [(moment, source, f"{wave}_a"), (moment + 1000, source, f"{wave}_b")]
        milliseconds, sources, names = zip(*sorted(rows), strict=True)
        types, codes = np.unique(names, return_inverse=True)
        times = START + minute * MINUTE + np.array(milliseconds) * (SECOND // 1000)
        return Batch(
            WAVE_SOURCES, types.tolist(), np.int32(sources), np.int32(codes), times, np.ones(len(rows))
        )
