"""The engine and the fleet stage behind one class: events in, records out, and no Kafka."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from pfse.arrays import Ints
from pfse.frames import is_frame, read_frame
from pfse.plans import Dimension
from stream_app.engine.engine import Engine
from stream_app.engine.miners import Miners
from stream_app.engine.playback import catch_up, in_window_order, play
from stream_app.engine.result import StepResult
from stream_app.engine.state.changelog import Changelog
from stream_app.engine.time.input_clock import InputClock
from stream_app.errors import BadInput
from stream_app.fleet.stage import FleetStage
from stream_app.ingest.decoders import Decoded, Decoder
from stream_app.ingest.tables.dimension import load_dimension
from stream_app.ingest.values import payloads_of, read_moment
from stream_app.model.batch import EARLIEST, Batch
from stream_app.model.packing import pack, unpack
from stream_app.model.record_list import Records
from stream_app.model.records import ForecastClosed, Record, nanoseconds
from stream_app.model.rejections import Rejection
from stream_app.settings import Settings


class Pipeline:
    """All that `pfse serve` does with events. It reads no clock, and is not safe for two threads at once.

    Settings are given as keywords, written as in a config file. A `Settings` and a dimension table that are
    at hand can be given in their place.
    """

    def __init__(
        self, settings: Settings | None = None, table: Dimension | None = None, /, **values: Any
    ) -> None:
        if settings is None or values:
            settings = Settings.of({**(settings.model_dump() if settings else {}), **values})
        self.settings = settings
        miners = Miners(settings.thread_count, shared=False) if settings.thread_count > 1 else None
        self.engine = Engine(settings, load_dimension(settings) if table is None else table, miners)
        self.fleet = FleetStage(self.engine.config)
        #: The time by which silence is measured, and the number of payloads that have been read.
        self._clock, self._read = InputClock(), 0
        #: The library of the last data frame, in which the records become a frame too.
        self._library: str | None = None

    def push(self, events: Any, now: object = None) -> Records:
        """Take a list of events, or a data frame. Returns the records that they bring about.

        The events are played in the order of their times, as those of a file are. For a live feed, give the
        present time as `now`. An event that cannot be read comes back as an `event.rejected` record.
        """
        if is_frame(events):
            events = read_frame(events, with_index=True)
            self._library = events.implementation.value
        _, step = self.read(
            payloads_of(events), None if now is None else read_moment(now, "now", self.settings)
        )
        if warning := self.decoder.census.warning():
            warnings.warn(warning, stacklevel=2)
        return Records(step.records, self._library)

    def advance(self, now: object) -> Records:
        """Time has passed with no events, up to `now`. Returns the records that this brings about."""
        return Records(
            self.step(Batch.empty(), read_moment(now, "now", self.settings)).records, self._library
        )

    def finish(self) -> Records:
        """The input has ended. Returns the records of the windows that hold its last events."""
        return Records(self.last_step().records, self._library)

    def save(self) -> bytes:
        """All that it remembers, in the format of the state topic, so that later releases can restore it."""
        stored = Changelog(self.engine).commit(pack((self._clock, self._read)), {"fleet": self.fleet.save})
        return pack(dict(stored))

    @classmethod
    def restore(cls, state: bytes, settings: Settings | None = None, /, **values: Any) -> Self:
        """A pipeline that carries on from what `save` returned. Give it the settings again."""
        pipeline = cls(settings, **values)
        try:
            stored = unpack(state, Annotated[dict[bytes, bytes], msgspec.Meta(min_length=1)])
        except (ValueError, TypeError) as error:
            raise BadInput(f"the state is not what Pipeline.save returned: {error}") from None
        changelog = Changelog.restore(pipeline.engine, stored, track=False)
        pipeline.fleet = FleetStage(pipeline.engine.config, changelog.stages.get("fleet", ()))
        pipeline._clock, pipeline._read = unpack(changelog.position or b"", tuple[InputClock, int])
        return pipeline

    # The commands use the methods below. They work on columns and nanoseconds, and return whole steps.

    @cached_property
    def decoder(self) -> Decoder:
        if self.settings.source_from_key or self.settings.time_from_record:
            raise BadInput(
                "source_from_key and time_from_record need Kafka records, which this input has not"
            )
        decoder = Decoder(self.settings)
        decoder.census.recall(self.engine.sources)
        return decoder

    def read(self, payloads: Sequence[bytes], now: int | None) -> tuple[Decoded, StepResult]:
        """Decode payloads and take their events. The step has a dead letter for each that is rejected."""
        decoded, step = self.decoder.decode(payloads), StepResult()
        for part in self.play(decoded.batch) if now is None else [self.step(decoded.batch, now)]:
            step.extend(part)
            step.rejections += part.rejections
        unread = [each for each in decoded.bad if payloads[each.position].strip()]
        for each in unread:
            step.counts.rejected[each.reason] += each.count
        step.records += [
            each.dead_letter(line=self._read + each.position + 1, item=each.item)
            for each in (*unread, *_by_payload(step.rejections, decoded, payloads))
            if not each.harmless
        ]
        self._read += len(payloads)
        return decoded, step

    def step(self, batch: Batch, now: int, arrival: Ints | None = None) -> StepResult:
        """Take events in the order given, and mine all that is due at `now`. By default they arrived then."""
        now = self._clock.now = max(self._clock.now, now)
        step = self.engine.step(batch, np.full(len(batch), now) if arrival is None else arrival, now)
        return self._with_problems(catch_up(self.engine, step, now), now)

    def play(self, batch: Batch) -> Iterator[StepResult]:
        """Take events in the order of their times, each as if it had arrived at its own."""
        for step, now in play(self.engine, batch, self._clock):
            yield self._with_problems(step, now - self.settings.lateness, played=True)

    def last_step(self) -> StepResult:
        now = self._clock.now
        step = catch_up(self.engine, self.engine.finish(now), 0)
        # The last window ends after the input does. A forecast that was due in between may have been a hit.
        step.records = [
            each for each in step.records if not _is_miss_after(each, max(now, self._clock.newest))
        ]
        return self._with_problems(step, now, played=self._clock.newest > EARLIEST)

    def replay(self, batch: Batch) -> Iterator[StepResult]:
        """Play events that are the whole input."""
        yield from self.play(batch)
        yield self.last_step()

    def _with_problems(self, step: StepResult, now: int, played: bool = False) -> StepResult:
        if problems := self.fleet.step(step.summaries, now, played=played):
            step.records = in_window_order(step.records + problems)
        return step


def _is_miss_after(record: Record, time: int) -> bool:
    return isinstance(record, ForecastClosed) and record.outcome == "miss" and nanoseconds(record.due) > time


def _by_payload(
    rejections: list[Rejection], decoded: Decoded, payloads: Sequence[bytes]
) -> Iterator[Rejection]:
    """The engine rejects rows. This makes one rejection of them for each payload and reason."""
    groups: defaultdict[tuple[int, str], list[Rejection]] = defaultdict(list)
    for each in rejections:
        groups[int(decoded.record[each.position]), each.reason].append(each)
    for (place, _), (first, *others) in groups.items():
        source = first.source if all(each.source == first.source for each in others) else None
        item = int(decoded.item[first.position])
        yield Rejection(place, item, first.reason, first.detail, payloads[place], source, 1 + len(others))
