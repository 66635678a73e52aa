"""One fault of a fleet: the sources that have it, its name and its numbers.

A source can belong to a problem in three ways: by an incident, by a routine that its siblings lack, or by
sightings that are too few to alert. Each of these is a *part*. A source is *active* while it has a part, and
*clear* once it has none.
"""

from collections import Counter
from collections.abc import Iterable

import msgspec

from pfse.steps import Pair, Steps
from stream_app.engine.saving import TrackedTable
from stream_app.fleet.forms import is_same_fault
from stream_app.model.findings import SILENCES, WHOLE_SOURCE, Finding
from stream_app.model.problems import TrendPoint
from stream_app.model.records import ProblemClosed, ProblemOpened, ProblemUpdated

#: The keys of the parts that are no incident. They are also the `reason` of a problem that has no incident.
UNLIKE_SIBLINGS, POOLED = "unlike_siblings", "pooled"

_MOST_FORMS, _MOST_POINTS = 16, 120


class ProblemMember(msgspec.Struct, array_like=True, gc=False):
    """One source of a problem. `form` is the chain as this source has reported it.

    `parts` has the count of each of its parts. `sightings` are the times and counts that make up a pooled
    part. `incident` is its latest. `odd` says that it has the chain as a routine that its siblings lack.
    `unnamed` are its incidents that are no chain so far.
    """

    joined: int
    form: Steps
    last: int
    usual: float = 0.0
    parts: dict[str, float] = {}
    incident: str | None = None
    sightings: list[tuple[int, float]] = []
    odd: bool = False
    unnamed: list[str] = []

    @property
    def count(self) -> float:
        """The largest count among its parts. They count the same events, so they must not be added up."""
        return max(self.parts.values(), default=0.0)


class WatchedPair(msgspec.Struct, array_like=True, gc=False):
    """A pair that is an anomaly in the fleet, the chain that it has grown into, and its usual spread."""

    pair: Pair
    form: Steps
    usual: float


class ShownSource(msgspec.Struct, array_like=True, gc=False):
    """The source whose evidence is shown. `text` is the summary of its incident, if it has one."""

    source: str
    finding: Finding
    text: str = ""


class ProblemState(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Times are the fleet's, except `cleared_arrival`, and `first` and `last`, which are the events' dates.

    `time` is that of its latest change. `name` is the fullest form that has been frequent, and `whole` the
    fullest that any source has seen. `cleared` is when its last source was clear, and `cause` why. It is None
    while any is active. `closes` is when it closes or has closed. `record` is the newest that was published,
    and `revision` counts them. `due` is when it must next be reviewed.
    """

    id: str
    fleet: str
    started: int
    time: int
    reason: str
    name: Steps
    whole: Steps
    example: ShownSource
    first: int
    last: int
    peak: TrendPoint
    forms: list[Steps] = []
    watches: list[WatchedPair] = []
    trend: list[TrendPoint] = []
    previous: str | None = None
    p_value: float | None = None
    cleared: int | None = None
    cleared_arrival: int = 0
    cause: str = "stopped"
    record: ProblemOpened | ProblemUpdated | ProblemClosed | None = None
    revision: int = 0
    last_joined: int = 0
    due: int | None = None
    paging: bool = False
    closes: int | None = None
    #: For a fault that comes and goes, `pause` is its longest pause and `returned` is when it last came back.
    #: `daily` says that its last two spells began about a day apart.
    pause: int = 0
    returned: int = 0
    daily: bool = False
    #: Whether its `reason` is that a routine has broken.
    broken_routine: bool = False
    #: The rank of the finding that gave it its `reason`, and whether it has been a fault of whole sources.
    rank: int = 0
    whole_source: bool = False


class Problem:
    """`members` has every source that has taken part, and `active` those that do now.

    The totals are kept as members change, so that a summary costs the same however far a fault has spread.
    """

    def __init__(self, state: ProblemState, table: TrackedTable[tuple[str, str], ProblemMember]) -> None:
        self.state = state
        self.members: dict[str, ProblemMember] = {}
        self.active: dict[str, ProblemMember] = {}
        self.count = 0.0
        #: The subjects under which the index has it.
        self.indexed: set[str] = set()
        self._table = table
        self._votes: Counter[Steps] = Counter()

    @property
    def closed(self) -> bool:
        return isinstance(self.state.record, ProblemClosed)

    def adopt(self, source: str, member: ProblemMember) -> None:
        self.members[source] = member
        self._votes[member.form] += 1
        if member.parts:
            self.active[source] = member
            self.count += member.count

    def subjects(self) -> set[str]:
        """The types of all its forms, and `WHOLE_SOURCE` if it began as a silence or a flood of those."""
        types = {name for form in self.state.forms for name in form.episode}
        return types | {WHOLE_SOURCE} if self.state.whole_source else types

    def matches(self, form: Steps) -> bool:
        if not (form and self.state.name):
            return form == self.state.name
        return is_same_fault(form, self.state.name) or is_same_fault(form, self.state.whole)

    def has_told_of(self, sources: Iterable[str], began: int, now: int, window: int) -> bool:
        """Whether a fault that `began` on these sources is one that this closed problem has covered.

        A partition that is behind reports a fault after its problem has closed. That opens no second problem,
        unless the fault outlasts the first, or was on one of its own sources and so has come back.
        """
        state = self.state
        if not self.closed or state.closes is None or state.cause == "accepted":
            return False
        during = state.started - window <= began < state.closes and now <= state.closes + window
        return during and not self.members.keys() >= set(sources)

    def add_form(self, form: Steps, rank: int) -> None:
        """Note a form of its fault, unless that comes from a less telling finding than its name does."""
        if rank > self.state.rank:
            return
        if form not in self.state.forms and len(self.state.forms) < _MOST_FORMS:
            self.state.forms.append(form)
        if len(form.types) > len(self.state.whole.types) and is_same_fault(form, self.state.whole):
            self.state.whole = form

    def report(self, source: str, part: str, finding: Finding, time: int, text: str = "") -> None:
        """Take note that `source` has this part at `time`, with these figures."""
        state, form = self.state, finding.steps
        if source not in self.members:
            state.last_joined = max(state.last_joined, time)
        member = self._take(source) or ProblemMember(time, form, finding.last)
        member.form, member.usual, member.last = form, finding.usual, max(member.last, finding.last)
        member.parts[part] = finding.count
        member.odd |= part == UNLIKE_SIBLINGS
        if part != POOLED:
            member.parts.pop(POOLED, None)
            member.sightings = []
        if part not in (POOLED, UNLIKE_SIBLINGS):
            member.incident = None if finding.pending else part
            others = [each for each in member.unnamed if each != part and each in member.parts]
            member.unnamed = [*others, part] if finding.rank else others
            if state.reason == POOLED or finding.rank < state.rank:
                self._take_reason(source, finding, text)
        self._put(source, member)
        self.add_form(form, finding.rank)
        # Among many sources, one will have a further step by chance. So the problem takes a fuller name only
        # when a quarter of its sources report that name.
        is_fuller = len(form.types) > len(state.name.types) and finding.rank <= state.rank
        if is_fuller and 4 * self._votes[form] >= len(self.members):
            state.name = form
        if form == state.name and (finding.examples or finding.rank) and (text or not state.example.text):
            state.example = ShownSource(source, finding, text)
        state.first, state.last = min(state.first, finding.first), max(state.last, finding.last)

    def sight(self, source: str, finding: Finding, time: int) -> bool:
        """Add a sighting to the source's pooled part. Returns False if that tells nothing new."""
        member = self.members.get(source)
        if member and (member.incident or member.unnamed or member.odd or finding.first <= member.last):
            return False
        sightings = [*(member.sightings if member else ()), (finding.last, finding.count)]
        total = sum(count for _, count in sightings)
        self.report(source, POOLED, msgspec.structs.replace(finding, count=total), time)
        self.members[source].sightings = sightings
        return True

    def forget_odd(self, source: str) -> None:
        self.members[source].odd = False
        self._table.put((self.state.id, source), self.members[source])

    def clear(self, source: str, part: str, cause: str) -> None:
        if source not in self.active or part not in self.active[source].parts:
            return
        member = self.active[source]
        self._take(source)
        del member.parts[part]
        member.sightings = []
        self._put(source, member)
        if not self.active:
            self.state.cause, self.count = cause, 0.0

    def drop_member(self, source: str) -> None:
        """Forget a source that is no longer active."""
        member = self.members.pop(source)
        self._votes[member.form] -= 1
        self._table.remove((self.state.id, source))

    def recount(self, source: str, since: int) -> None:
        """Leave the sightings before `since` out of a source's pooled count."""
        member = self.active[source]
        if member.sightings and member.sightings[0][0] < since:
            self._take(source)
            member.sightings = [each for each in member.sightings if each[0] >= since]
            member.parts[POOLED] = sum(count for _, count in member.sightings)
            self._put(source, member)

    def note_count(self, period: int) -> None:
        """Keep one point of the trend for each period. When there are too many, thin out the older half."""
        state = self.state
        point = TrendPoint(state.time, max(self.count, 0.0))
        while state.trend and state.trend[-1].time // period >= point.time // period:
            state.trend.pop()
        state.trend.append(point)
        if len(state.trend) > _MOST_POINTS:
            half = _MOST_POINTS // 2
            pairs = zip(state.trend[:half:2], state.trend[1:half:2], strict=True)
            state.trend[:half] = [max(pair, key=lambda each: each.count) for pair in pairs]
        if point.count > state.peak.count:
            state.peak = point

    def _take_reason(self, source: str, finding: Finding, text: str) -> None:
        """A more telling finding gives the problem its reason. It also renames one that was no chain."""
        state = self.state
        if state.rank:
            state.name, state.whole, state.forms = finding.steps, finding.steps, []
            state.example = ShownSource(source, finding, text)
            state.whole_source |= finding.is_of_whole_source
            if finding.reason in SILENCES:
                state.first = finding.first
        if state.rank or not finding.rank:
            state.reason, state.rank = finding.reason, finding.rank
            state.broken_routine = bool(finding.routine)

    def _take(self, source: str) -> ProblemMember | None:
        """Take a member out of the totals, to change it and `_put` it back."""
        member = self.members.get(source)
        if member is not None:
            self._votes[member.form] -= 1
            self.count -= member.count
            self.active.pop(source, None)
        return member

    def _put(self, source: str, member: ProblemMember) -> None:
        self.adopt(source, member)
        self._table.put((self.state.id, source), member)
