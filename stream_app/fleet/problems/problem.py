"""One fault of a fleet: the sources that have it, its name and its numbers.

A source can be part of a problem in three ways: by an incident, by a routine that its siblings lack, or by
sightings that are too few to alert. Each is a *part*, and the source is *active* while it has one.
"""

from collections import Counter
from typing import Literal

import msgspec

from stream_app.fleet.forms import Form
from stream_app.fleet.table import TrackedTable
from stream_app.model.acceptances import TypePair
from stream_app.model.problems import Level
from stream_app.model.records import ProblemClosed, ProblemOpened, ProblemUpdated
from stream_app.model.summaries import ChainFigures

#: The keys of the parts that are no incident. They are also the `reason` of a problem that has no incident.
UNLIKE_SIBLINGS, POOLED = "unlike_siblings", "pooled"

_MOST_FORMS, _MOST_LEVELS = 16, 120


class ProblemMember(msgspec.Struct, array_like=True, gc=False):
    """`parts` has the count of each active part. `sightings` are the times and counts behind a pooled one.

    `odd` says that it has the chain as a routine that its siblings lack.
    """

    joined: int
    form: Form
    last: int
    usual: float = 0.0
    parts: dict[str, float] = {}
    incidents: list[str] = []
    sightings: list[tuple[int, float]] = []
    odd: bool = False

    @property
    def count(self) -> float:
        """Its parts are views of the same events, so they do not add up."""
        return max(self.parts.values(), default=0.0)


class WatchedLink(msgspec.Struct, array_like=True, gc=False):
    """A link that is news, the chain that it has grown into, and its usual level."""

    link: TypePair
    form: Form
    usual: float


class ShownSource(msgspec.Struct, array_like=True, gc=False):
    """The source whose evidence is shown. `text` is the summary of its incident, if it has one."""

    source: str
    finding: ChainFigures
    text: str = ""


class ProblemState(msgspec.Struct, kw_only=True, omit_defaults=True):
    """All times are event times, but for `cleared_arrival`. `time` is that of the newest summary.

    `name` is the fullest form that has been frequent, and `whole` the fullest that any source has seen.
    `cleared` is when its last source was clear, and `cause` why. It is None while any is active. `record` is
    the newest that was published, and `revision` counts them. `due` is when it must next be reviewed.
    """

    id: str
    fleet: str
    started: int
    time: int
    reason: str
    name: Form
    whole: Form
    example: ShownSource
    first: int
    last: int
    peak: Level
    forms: list[Form] = []
    watches: list[WatchedLink] = []
    levels: list[Level] = []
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
    recurrences: int = 0


class Problem:
    """`members` has every source that has taken part, and `active` those that do now.

    The totals are kept as members change, so that a summary costs the same however far a fault has spread.
    """

    def __init__(self, state: ProblemState, table: TrackedTable[tuple[str, str], ProblemMember]) -> None:
        self.state = state
        self.members: dict[str, ProblemMember] = {}
        self.active: dict[str, ProblemMember] = {}
        self.count = 0.0
        self._table = table
        self._votes: Counter[Form] = Counter()

    @property
    def closed(self) -> bool:
        return isinstance(self.state.record, ProblemClosed)

    @property
    def phase(self) -> Literal["open", "recurring", "closed"]:
        return "open" if not self.closed else "recurring" if self.active else "closed"

    def adopt(self, source: str, member: ProblemMember) -> None:
        self.members[source] = member
        self._votes[member.form] += 1
        if member.parts:
            self.active[source] = member
            self.count += member.count

    def matches(self, form: Form) -> bool:
        return form.matches(self.state.name) or form.matches(self.state.whole)

    def add_form(self, form: Form) -> None:
        if form not in self.state.forms and len(self.state.forms) < _MOST_FORMS:
            self.state.forms.append(form)
        if form.size > self.state.whole.size and form.matches(self.state.whole):
            self.state.whole = form

    def report(self, source: str, part: str, finding: ChainFigures, time: int, text: str = "") -> None:
        """`source` has this part, as of `time`."""
        state, form = self.state, Form.of(finding)
        if self.closed and not self.active:
            state.recurrences += 1
        if source not in self.members:
            state.last_joined = max(state.last_joined, time)
        member = self._take(source) or ProblemMember(time, form, finding.last)
        member.form, member.usual, member.last = form, finding.usual, max(member.last, finding.last)
        member.parts[part] = finding.count
        member.odd |= part == UNLIKE_SIBLINGS
        if part != POOLED:
            member.parts.pop(POOLED, None)
            member.sightings = []
        if part not in (POOLED, UNLIKE_SIBLINGS, *member.incidents):
            member.incidents.append(part)
        self._put(source, member)
        self.add_form(form)
        # Among many sources one will pad the chain by chance, so a fuller name needs a quarter of them.
        if form.size > state.name.size and 4 * self._votes[form] >= len(self.members):
            state.name = form
        if form == state.name and finding.occurrences and (text or not state.example.text):
            state.example = ShownSource(source, finding, text)
        state.first, state.last = min(state.first, finding.first), max(state.last, finding.last)
        state.time, state.cleared = max(state.time, time), None

    def sight(self, source: str, finding: ChainFigures, time: int) -> bool:
        """Add a sighting to the source's pooled part. Returns False if that tells nothing new."""
        member = self.members.get(source)
        if member and (member.incidents or member.odd or finding.first <= member.last):
            return False
        sightings = [*(member.sightings if member else ()), (finding.last, finding.count)]
        total = sum(count for _, count in sightings)
        self.report(source, POOLED, msgspec.structs.replace(finding, count=total), time)
        self.members[source].sightings = sightings
        return True

    def forget_odd(self, source: str) -> None:
        self.members[source].odd = False
        self._table.put((self.state.id, source), self.members[source])

    def clear(self, source: str, part: str, time: int, cause: str) -> None:
        if source not in self.active or part not in self.active[source].parts:
            return
        member = self.active[source]
        self._take(source)
        del member.parts[part]
        member.sightings = []
        self._put(source, member)
        self.state.time = max(self.state.time, time)
        if not self.active:
            self.state.cleared, self.state.cause, self.count = self.state.time, cause, 0.0

    def drop_member(self, source: str) -> ProblemMember:
        """Forget a source that is no longer active."""
        member = self.members.pop(source)
        self._votes[member.form] -= 1
        self._table.remove((self.state.id, source))
        return member

    def recount(self, source: str, since: int) -> None:
        """Leave the sightings before `since` out of a source's pooled count."""
        member = self.active[source]
        if member.sightings and member.sightings[0][0] < since:
            self._take(source)
            member.sightings = [each for each in member.sightings if each[0] >= since]
            member.parts[POOLED] = sum(count for _, count in member.sightings)
            self._put(source, member)

    def note_level(self, period: int) -> None:
        """Keep one level a period. When they are too many, the older half keeps every second one."""
        state = self.state
        level = Level(state.time, max(self.count, 0.0))
        if state.levels and state.levels[-1].time // period == level.time // period:
            state.levels.pop()
        state.levels.append(level)
        if len(state.levels) > _MOST_LEVELS:
            half = _MOST_LEVELS // 2
            pairs = zip(state.levels[:half:2], state.levels[1:half:2], strict=True)
            state.levels[:half] = [max(pair, key=lambda each: each.count) for pair in pairs]
        if level.count > state.peak.count:
            state.peak = level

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
