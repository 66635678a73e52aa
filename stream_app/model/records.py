"""Every kind of record that is published, defined once.

A record is a JSON object whose `kind` is its class's tag. To add a kind, add a class here: the topics,
`tail`, `replay --only`, the metrics and the table in docs/records.md all read `KINDS`. The first line of its
docstring says, in that table, when it is published.
"""

import hashlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, ClassVar, Literal

import msgspec

from pfse import Found
from pfse.steps import Steps
from stream_app.model.text import chain_text

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

#: Why an incident ended.
Cause = Literal["stopped", "silent", "ignored", "accepted", "forgotten"]


class Record(msgspec.Struct, tag_field="kind", kw_only=True, omit_defaults=True, gc=False):
    """`id` is the same whenever the same input is run. `topic` is the last part of the topic's name."""

    topic: ClassVar[str]

    id: str

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def key(self) -> str | None:
        """The key of its Kafka record. Records with one key stay in order."""
        return None

    @property
    def steps(self) -> Steps:
        """The chain that `episode` and `together` spell."""
        return Steps.of(getattr(self, "episode", ()), getattr(self, "together", ()))

    def describe(self) -> str:
        """What it says, in a line for people."""
        raise NotImplementedError


class WindowRecord(Record, kw_only=True):
    """A record about one window of one source. `method` and `frequency` are set unless both are default."""

    source: str
    window_start: str
    window_end: str
    method: str | None = None
    frequency: str | None = None

    @property
    def key(self) -> str:
        return self.source


class EpisodeEmerged(WindowRecord, tag="episode.emerged", kw_only=True):
    """An episode has become frequent."""

    topic = "episodes"

    episode: tuple[str, ...]
    probability: float
    expected_count: float
    probability_error: float | None = None
    expected_count_error: float | None = None

    def describe(self) -> str:
        numbers = f"probability {self.probability:.3f}, expected count {self.expected_count:.1f}"
        return f"{chain_text(self.steps)}  ({numbers})"


class EpisodeFaded(WindowRecord, tag="episode.faded", kw_only=True):
    """It has been infrequent for `keep_for`. Until then it does not emerge again."""

    topic = "episodes"

    episode: tuple[str, ...]

    def describe(self) -> str:
        return chain_text(self.steps)


class OccurrenceEvent(msgspec.Struct, omit_defaults=True, gc=False):
    """One event of an occurrence that an alert shows as evidence.

    An excursion also has its furthest reading so far as `value`, and the `limit` that this passed.
    """

    type: str
    time: str
    probability: float
    value: float | None = None
    limit: float | None = None


def occurrence_events(events: Iterable[tuple[str, int, float]]) -> list[OccurrenceEvent]:
    """One occurrence as records show it, from the type, time and probability of each of its events."""
    return [OccurrenceEvent(name, timestamp(time), probability) for name, time, probability in events]


class AlertRecord(WindowRecord, kw_only=True):
    """What all the records of an incident say."""

    topic = "alerts"

    incident: str
    started: str
    reason: str
    episode: tuple[str, ...]
    together: tuple[tuple[str, ...], ...] = ()
    max_span: float | None = None
    probability: float
    expected_count: float
    chance_count: float
    p_value: float
    occurrences: list[list[OccurrenceEvent]]
    typical_gaps: list[float]
    summary: str
    probability_error: float | None = None
    expected_count_error: float | None = None
    usual_count: float | None = None
    routine: tuple[str, ...] | None = None
    usual_gaps: list[float] | None = None

    def describe(self) -> str:
        return self.summary


class AlertFiring(AlertRecord, tag="alert.firing", kw_only=True):
    """An incident begins."""


class AlertRecurred(AlertRecord, tag="alert.recurred", kw_only=True):
    """An incident that had resolved is back within 30 hours."""


class AlertUpdated(AlertRecord, tag="alert.updated", kw_only=True):
    """An incident has a more telling name, or its rare types have come again."""


class AlertResolved(AlertRecord, tag="alert.resolved", kw_only=True):
    """An incident ends."""

    cause: Cause
    silent_since: str | None = None


class SourceCount(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """What one source has counted of one form of a problem. `total_count` is of the time that it gives."""

    source: str
    episode: tuple[str, ...]
    together: tuple[tuple[str, ...], ...] = ()
    max_span: float | None = None
    #: None while the source is clear.
    expected_count: float | None = None
    total_count: float
    counted_from: str
    counted_to: str
    first_occurrence: str | None = None
    last_occurrence: str | None = None
    at_least: bool = False

    @property
    def steps(self) -> Steps:
        return Steps.of(self.episode, self.together)


class ProblemRecord(Record, kw_only=True):
    """What all the records of a problem say. `occurrences` and `typical_gaps` are of `example_source`."""

    topic = "problems"

    window_start: str
    window_end: str
    problem: str
    fleet: str
    started: str
    reason: str
    episode: tuple[str, ...]
    together: tuple[tuple[str, ...], ...] = ()
    sources: list[str]
    source_count: int
    expected_count: float
    usual_count: float
    p_value: float | None = None
    first_occurrence: str
    last_occurrence: str
    example_source: str
    occurrences: list[list[OccurrenceEvent]]
    typical_gaps: list[float]
    previous: str | None = None
    summary: str
    #: Only a record that an earlier release stored lacks these.
    severity: str | None = None
    score: float | None = None
    total_count: float | None = None
    counts: list[SourceCount] = []
    #: How many of its sources have had only other forms than the chain.
    other_source_count: int = 0
    #: The names of the counts whose true value may be higher.
    at_least: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return self.fleet

    def describe(self) -> str:
        return self.summary


class ProblemOpened(ProblemRecord, tag="problem.opened", kw_only=True):
    """A fleet has a new fault, on one source or on many."""


class ProblemUpdated(ProblemRecord, tag="problem.updated", kw_only=True):
    """A problem has a more telling name or a higher severity, or has spread to twice as many sources."""


class ProblemClosed(ProblemRecord, tag="problem.closed", kw_only=True):
    """The last source of a problem is clear. A fault that comes and goes must also have stayed away."""

    cause: str
    peak_count: float
    peak_time: str | None = None


#: What a window that the budget cut says, unless that is set already.
CUT_ADVICE = "publish = surprising skips the episodes that chance explains, and needs far less work"


class WindowMined(WindowRecord, tag="window.mined", kw_only=True):
    """An event has entered a window, or a finding has changed in it."""

    topic = "metrics"

    events: int
    candidates: int
    pruned: int
    frequent: int
    complete_to_length: int | None = None
    advice: str | None = None
    timeline: int = 0

    def describe(self) -> str:
        cut = "" if self.complete_to_length is None else ", cut short by window_budget"
        return f"{self.events:,} events, {self.frequent:,} frequent episodes{cut}" + (
            f": {self.advice}" if self.advice else ""
        )


class PlanRecord(WindowRecord, kw_only=True):
    """What patterns and rules both say. `examples` are as `pfse plans` prints them."""

    topic = "plans"

    status: Literal["new", "changed", "gone"]
    attribute: str
    pattern: str

    def describe(self) -> str:
        return self.pattern


class PlanPattern(PlanRecord, tag="plan.pattern", kw_only=True):
    """A pattern of a source's plans is new, has changed or has gone."""

    plans: int
    support: float
    adds: list[dict[str, Any]]
    examples: list[dict[str, Any]]


class PlanRule(PlanRecord, tag="plan.rule", kw_only=True):
    """The same, for a rule about the moves within a pattern."""

    pattern_attribute: str
    segment: str
    operator: str
    value: str | None = None
    rule: str
    confidence: float
    lift: float
    moves: int
    plans: int
    support: float
    examples: list[dict[str, Any]]


class ForecastRecord(WindowRecord, kw_only=True):
    """What both records of a forecast say. `probability` is that of the target coming by `due`."""

    topic = "forecasts"

    forecast: str
    episode: tuple[str, ...]
    together: tuple[tuple[str, ...], ...] = ()
    target: str
    raised_at: str
    due: str
    probability: float
    precursor_probability: float
    summary: str
    #: The same for all the forecasts of one rule. Only a record of an earlier release has none.
    rule: str | None = None

    def describe(self) -> str:
        return self.summary


class ForecastRaised(ForecastRecord, tag="forecast.raised", kw_only=True):
    """A precursor has completed, so its target is expected."""


class ForecastClosed(ForecastRecord, tag="forecast.closed", kw_only=True):
    """The target has come, its time is up, or its source has been forgotten."""

    outcome: Literal["hit", "miss", "late", "withdrawn"]
    closed_at: str
    target_probability: float


class EventRejected(Record, tag="event.rejected", kw_only=True):
    """An event could not be read or taken."""

    topic = "dead-letter"

    source: str | None = None
    reason: str
    detail: str
    origin: dict[str, Any]
    count: int = 1
    original: str | None = None
    original_base64: str | None = None
    original_length: int | None = None

    @property
    def key(self) -> str | None:
        return self.source

    def describe(self) -> str:
        place = ", ".join(
            f"{name} {self.origin[name]}" for name in ("partition", "offset", "line") if name in self.origin
        )
        return f"{self.reason} at {place}: {self.detail}"


def _kinds(base: type[Record]) -> Iterator[tuple[str, type[Record]]]:
    """The classes that have a tag of their own. That of a shared base is its name, which has no dot."""
    for each in base.__subclasses__():
        if "." in (tag := str(each.__struct_config__.tag)):
            yield tag, each
        yield from _kinds(each)


#: The class of each `kind`.
KINDS = dict(_kinds(Record))

#: The last part of each output topic's name.
TOPICS = tuple(dict.fromkeys(each.topic for each in KINDS.values()))


class _Tagged(msgspec.Struct):
    kind: str


def decode_record(value: bytes) -> Record:
    """A published record from its JSON. Raises `ValueError` for anything else."""
    kind = msgspec.json.decode(value, type=_Tagged).kind
    if kind not in KINDS:
        raise ValueError(f"unknown kind {kind!r}")
    return msgspec.json.decode(value, type=KINDS[kind])


def make_id(*parts: object) -> str:
    """An id that depends on `parts` alone."""
    return hashlib.blake2b(msgspec.msgpack.encode(parts), digest_size=16).hexdigest()


@lru_cache(maxsize=4096)
def timestamp(nanoseconds: int) -> str:
    """RFC 3339 in UTC, with as many groups of three decimals as the time needs."""
    seconds, rest = divmod(int(nanoseconds), 10**9)
    whole: str = msgspec.to_builtins(_EPOCH + timedelta(0, seconds))
    return f"{whole[:-1]}.{rest:09d}".removesuffix("000").removesuffix("000") + "Z" if rest else whole


def nanoseconds(stamp: str) -> int:
    """A record's time as a number, to the microsecond."""
    return round(datetime.fromisoformat(stamp).timestamp() * 10**6) * 1000


def figures(found: Found) -> dict[str, Any]:
    """An episode and its numbers as fields. An error is there only for a number that is not exact."""
    fields = {
        "episode": found.episode,
        "probability": found.probability,
        "expected_count": found.expected_count,
    }
    if found.probability_error:
        fields["probability_error"] = found.probability_error
    if found.expected_count_error:
        fields["expected_count_error"] = found.expected_count_error
    return fields
