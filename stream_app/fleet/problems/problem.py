"""One fault of a fleet: the sources that have it, its name and its numbers."""

from collections import Counter
from collections.abc import Iterable

from pfse.steps import Steps
from stream_app.engine.saving import TrackedTable
from stream_app.fleet.forms import is_same_fault
from stream_app.fleet.problems.members import (
    POOLED,
    UNLIKE_SIBLINGS,
    MemberFigures,
    ProblemMember,
    counts_for,
    size_of,
)
from stream_app.fleet.problems.state import ProblemState, ShownSource
from stream_app.model.findings import FLOOD, SILENCES, WHOLE_SOURCE, Finding
from stream_app.model.problems import TrendPoint
from stream_app.model.records import ProblemClosed
from stream_app.model.tallies import Tally

_MOST_FORMS = 16


class Problem:
    """`members` has every source that has taken part, and `active` those that do now.

    `count` and `total` add up the members' `figures` for the problem's chain. They are kept as members
    change, so that a summary costs the same however far a fault has spread.
    """

    def __init__(self, state: ProblemState, table: TrackedTable[tuple[str, str], ProblemMember]) -> None:
        self.state = state
        self.members: dict[str, ProblemMember] = {}
        self.active: dict[str, ProblemMember] = {}
        self.figures: dict[str, MemberFigures] = {}
        self.count = self.total = 0.0
        #: The time up to which old sightings have been left out of `count`.
        self.recounted: int | None = None
        #: The subjects under which the index has it, and the sources that the index has yet to hear of.
        self.indexed: set[str] = set()
        self.joined: list[str] = []
        #: The members that are active by a routine.
        self._by_routine: dict[str, ProblemMember] = {}
        self._table = table
        self._votes: Counter[Steps] = Counter()

    @property
    def closed(self) -> bool:
        return isinstance(self.state.record, ProblemClosed)

    def adopt(self, source: str, member: ProblemMember) -> None:
        self.members[source] = member
        self._votes[member.form] += 1
        self._add_up(source, member)
        if member.parts:
            self.active[source] = member
        if UNLIKE_SIBLINGS in member.parts:
            self._by_routine[source] = member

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

    def report(
        self, source: str, part: str, finding: Finding, time: int, window: int, text: str = ""
    ) -> None:
        """Take note that `source` has this part at `time`, with these figures."""
        state, form, tally, chain = self.state, finding.steps, finding.tally_at(time), self.state.chain
        if source not in self.members:
            state.last_joined = max(state.last_joined, time)
            self.joined.append(source)
        member = self._take(source) or ProblemMember(time, form, finding.last)
        member.form, member.usual, member.parts[part] = form, finding.usual, tally.steps
        member.forgotten = False
        member.odd |= part == UNLIKE_SIBLINGS
        whole = self._add_tally(member, tally, window)
        member.size = max(member.size, size_of(finding, whole, window))
        if part != POOLED:
            member.parts.pop(POOLED, None)
            member.sightings = []
        self._put(source, member)
        if part not in (POOLED, UNLIKE_SIBLINGS):
            member.incident = None if finding.pending else part
            others = [each for each in member.unnamed if each != part and each in member.parts]
            member.unnamed = [*others, part] if finding.rank else others
            if state.reason == POOLED or finding.rank < state.rank:
                self._take_reason(source, finding, text)
        self.add_form(form, finding.rank)
        if self._is_fuller_name(finding):
            state.name, state.example = form, ShownSource(source, finding, text)
        if form == state.name:
            state.counted = tally.steps if finding.reason == state.reason == FLOOD else state.counted
            if self._is_better_example(finding, text):
                state.example = ShownSource(source, finding, text)
        if chain != state.chain:
            self._count_anew()
            if (
                len(self.members) == 1
                and not finding.rank
                and state.first < finding.first <= whole.first <= whole.last
            ):
                # The shorter name had occurred by chance before the fault began.
                state.first, state.spells = whole.first, [(whole.first, whole.last)]
        self._note_peak(whole)

    def sight(self, source: str, finding: Finding, time: int, window: int) -> bool:
        """Add a sighting to the source's pooled part. Returns False if that tells nothing new."""
        member, seen = self.members.get(source), finding.tally_at(time)
        if member and (member.incident or member.unnamed or member.odd or seen.first <= member.last):
            return False
        earlier = member.sightings if member and member.parts.get(POOLED) == seen.steps else []
        sightings = [each for each in (*earlier, (seen.first, seen.total)) if each[0] >= time - window]
        seen.count = sum(probability for _, probability in sightings)
        seen.peak, seen.peak_time, seen.until = seen.count, time, time
        self.report(source, POOLED, finding, time, window)
        self.members[source].sightings = sightings
        return True

    def count_on(self, source: str, tally: Tally, window: int) -> bool:
        """Take a member's tally of a chain that it does not report. Returns whether that is the problem's."""
        state, member = self.state, self.members[source]
        if tally.steps != state.chain or state.reason in SILENCES:
            return False
        earlier = member.tally(tally.steps)
        if earlier is None and tally.since < min(
            (each.since for each in member.tallies), default=tally.until
        ):
            tally = tally.last_window(window)
        self._take(source)
        whole = member.add(tally, state.chain)
        self._put(source, member)
        self._note_peak(whole)
        if whole.total > (earlier.total if earlier else 0.0):
            member.last, state.last = max(member.last, whole.last), max(state.last, whole.last)
        return True

    def end(self, source: str, part: str, finding: Finding, cause: str, time: int, window: int) -> None:
        """An incident has resolved, with these last figures."""
        if (member := self.active.get(source)) and part in member.parts:
            self._take(source)
            self._add_tally(member, finding.tally_at(time), window)
            self._put(source, member)
        self.clear(source, part, cause)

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
        self._take(source)
        del self.members[source], self.figures[source]
        self._table.remove((self.state.id, source))

    def recount(self, window: int) -> None:
        """Leave the sightings that are no longer in the window out of the pooled counts."""
        self.recounted, since = self.state.time, self.state.time - window
        for source, member in list(self.active.items()):
            if member.sightings and member.sightings[0][0] < since:
                self._take(source)
                member.sightings = [each for each in member.sightings if each[0] >= since]
                for tally in member.present():
                    tally.count = sum(probability for _, probability in member.sightings)
                self._put(source, member)

    def note_count(self, period: int) -> None:
        """Add the present figures to the trend, and see whether they are a new peak."""
        state = self.state
        state.add_point(point := TrendPoint(state.time, max(self.count, 0.0), max(self.total, 0.0)), period)
        # Routines are counted only at reviews. In between, the sum is of no one window.
        routines = (each for member in self._by_routine.values() for each in member.present())
        if point.count > state.peak.count + 1e-9 and all(each.until == state.time for each in routines):
            state.peak = point

    def _add_tally(self, member: ProblemMember, tally: Tally, window: int) -> Tally:
        state = self.state
        if tally.first <= tally.last:
            member.last = max(member.last, tally.last)
            state.add_spell(tally.first, tally.last, 0 if state.reason in SILENCES else window)
        return member.add(tally, state.chain)

    def _is_fuller_name(self, finding: Finding) -> bool:
        """A fuller name must keep half of the first one's types, so that a problem stays recognisable.

        Among many sources, one will have a further step by chance. So half of them must report the name.
        """
        state, form = self.state, finding.steps
        is_fuller = len(form.types) > len(state.name.types) and finding.rank <= state.rank
        return is_fuller and form.keeps_half_of(state.forms[0]) and 2 * self._votes[form] >= len(self.members)

    def _is_better_example(self, finding: Finding, text: str) -> bool:
        """The latest occurrences are the best evidence, but those of an alert go before any others."""
        shown = self.state.example
        if finding.rank > self.state.rank:
            return False
        if bool(text) != bool(shown.text):
            return bool(text)
        if finding.examples and shown.finding.examples:
            return finding.examples[-1][-1].time[:19] >= shown.finding.examples[-1][-1].time[:19]
        return bool(finding.examples) or not shown.finding.examples

    def _count_anew(self) -> None:
        """The problem has another chain, so its figures so far are of the wrong one."""
        state = self.state
        self.count = self.total = 0.0
        state.trend, state.peak = [], TrendPoint(state.time, 0.0)
        for source, member in self.members.items():
            self._add_up(source, member)
            for tally in member.tallies:
                self._note_peak(tally)

    def _note_peak(self, tally: Tally) -> None:
        """A source's own peak can have come before it reported."""
        if tally.peak > self.state.peak.count + 1e-9 and counts_for(tally, self.state.chain):
            self.state.peak = TrendPoint(tally.peak_time, tally.peak)

    def _add_up(self, source: str, member: ProblemMember) -> None:
        figures = self.figures[source] = member.figures(self.state.chain)
        self.count, self.total = self.count + figures.count, self.total + figures.total

    def _take_reason(self, source: str, finding: Finding, text: str) -> None:
        """A more telling finding gives the problem its reason. It also renames one that was no chain."""
        state = self.state
        if state.rank:
            state.name, state.whole, state.forms, state.counted = finding.steps, finding.steps, [], None
            state.example = ShownSource(source, finding, text)
            state.whole_source |= finding.is_of_whole_source
            if finding.reason in SILENCES:
                state.first, state.spells = finding.first, [(finding.first, finding.last)]
        if state.rank or not finding.rank:
            state.reason, state.rank = finding.reason, finding.rank
            state.broken_routine = bool(finding.routine)

    def _take(self, source: str) -> ProblemMember | None:
        """Take a member out of the totals, to change it and `_put` it back."""
        member = self.members.get(source)
        if member is not None:
            self._votes[member.form] -= 1
            figures = self.figures[source]
            self.count, self.total = self.count - figures.count, self.total - figures.total
            self.active.pop(source, None)
            self._by_routine.pop(source, None)
        return member

    def _put(self, source: str, member: ProblemMember) -> None:
        self.adopt(source, member)
        self._table.put((self.state.id, source), member)
