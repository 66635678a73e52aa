"""What the sources of a fleet have learned as routine, compared with each other.

A chain that siblings have as a routine is normal, though it is new on one source. A routine is *odd* if
few sources have it, while the sources that are otherwise alike have no routines of their own. Of 20 machines
that run one cycle, the one that also repeats A → B was probably faulty from its first event. If each of the
20 has such a chain of its own, they are just different machines.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

import msgspec

from pfse.steps import Pair, Steps
from stream_app.engine.saving import TrackedTable
from stream_app.model.findings import Finding
from stream_app.model.summaries import IncidentSummary, RoutineSummary

#: It takes this many alike siblings to call a routine odd. No more than `_SAMPLE` are looked at.
_ALIKE, _SAMPLE = 2, 32

#: A routine is odd only if at most one source in `_FEW` has it. A sibling counts as ordinary only if it has
#: no routine that at most one in `_MINORITY` has.
_FEW, _MINORITY = 10, 5

#: A source keeps its siblings' pace while it runs a routine at most this many times as often.
_SAME_PACE = 1.5


class Profile(msgspec.Struct, array_like=True, gc=False):
    """A source's routines, as they were when they last changed. `odd` ones have been part of a problem.

    It is `settled` from its second summary on. By then its siblings have sent their first.
    """

    summary: RoutineSummary
    settled: bool = False
    odd: list[tuple[str, ...]] = []

    def forms(self) -> list[Steps]:
        first = (each.steps for each in self.summary.from_warm_up)
        return [*first, *self.summary.later]

    def types(self) -> set[str]:
        return {name for form in self.forms() for name in form.episode}

    def pair_set(self) -> set[Pair]:
        return {pair for form in self.forms() for pair in form.pair_set()}

    def traits(self) -> set[Pair]:
        """What sources are grouped by: the pairs of their routines, and their commonest other type.

        That type is written as a pair too, whose first name is empty.
        """
        return self.pair_set() | ({("", self.summary.background)} if self.summary.background else set())

    def has_routine(self, pairs: frozenset[Pair]) -> bool:
        """Whether one routine that is not odd has all these pairs."""
        return any(pairs <= form.pair_set() and form.episode not in self.odd for form in self.forms())


class Siblings:
    """`table` is keyed by fleet and source. Past `capacity`, the profile that changed longest ago goes."""

    def __init__(self, table: TrackedTable[tuple[str, str], Profile], capacity: int) -> None:
        self._table, self._capacity = table, capacity
        self._holders: defaultdict[tuple[str, Pair], dict[str, Profile]] = defaultdict(dict)
        self._sizes: Counter[str] = Counter()
        for profile in table.rows.values():
            self._index(profile)

    def note(self, summary: RoutineSummary) -> list[tuple[str, Finding]]:
        """Take in a source's routines. Returns those that now look odd, each with its source."""
        key, profile = (summary.fleet, summary.source), Profile(summary)
        if old := self._table.rows.get(key):
            profile.settled = True
            profile.odd = [form.episode for form in profile.forms() if form.episode in old.odd]
        if not (old and old.settled and old.forms() == profile.forms()):
            if old:
                self._drop(key)
            if not profile.traits():
                return []
            while len(self._table.rows) >= self._capacity:
                self._drop(next(iter(self._table.rows)))
            self._table.put(key, profile)
            self._index(profile)
        # With this source, a small group may now be large enough to tell that another member is odd.
        group = self._group(profile) if old and not old.settled else {}
        suspects = list(group.values()) if 0 < len(group) <= _SAMPLE else [profile]
        return [(p.summary.source, odd) for p in suspects if p.settled for odd in self._odd_routines(p)]

    def forget(self, fleet: str, source: str) -> None:
        if (fleet, source) in self._table.rows:
            self._drop((fleet, source))

    def mark_odd(self, fleet: str, source: str, episode: tuple[str, ...], odd: bool = True) -> None:
        """A routine that is marked is not reported again, and excuses no other source."""
        if profile := self._table.rows.get((fleet, source)):
            profile.odd = [other for other in profile.odd if other != episode] + ([episode] if odd else [])
            self._table.put((fleet, source), profile)

    def excuse(self, summary: IncidentSummary) -> bool:
        """Whether an incident only makes its source do what its siblings do as a routine."""
        fleet, source, finding = summary.fleet, summary.source, summary.finding
        form = finding.steps
        if finding.reason == "new":
            return self.is_routine(fleet, source, form)
        theirs = (each for _, each in self._first_routines(fleet, source, form))
        if finding.reason == "rate":
            return self._suffice(fleet, source, (r for r in theirs if _SAME_PACE * r.count >= finding.count))
        if finding.reason == "missing_step":
            return self._suffice(
                fleet, source, (r for r in theirs if r.steps.episode == finding.steps.episode)
            )
        return False

    def is_routine(self, fleet: str, source: str | None, form: Steps) -> bool:
        """Whether enough siblings have all of the chain in a routine.

        One is enough if it has had the chain from the start and shares another routine with the source, as
        when machines take turns at several recipes.
        """
        pairs = form.pair_set()
        holders = (p for p in self._candidates(fleet, source, form) if p.has_routine(pairs))
        if self._suffice(fleet, source, holders):
            return True
        own = self._table.rows.get((fleet, source)) if source else None
        return own is not None and any(
            own.pair_set() & p.pair_set() for p, _ in self._first_routines(fleet, source, form)
        )

    def _suffice(self, fleet: str, source: str | None, siblings: Iterable[object]) -> bool:
        """Whether there are enough `siblings` to excuse a source: two, or one in a fleet of up to three."""
        others = self._sizes[fleet] - ((fleet, source) in self._table.rows)
        return len(list(islice(siblings, 2))) >= (2 if others > 2 else 1)

    def _candidates(self, fleet: str, source: str | None, form: Steps) -> Iterator[Profile]:
        """The siblings that have the chain's rarest pair."""
        holders = min((self._holders.get((fleet, pair), {}) for pair in sorted(form.pair_set())), key=len)
        return (profile for name, profile in holders.items() if name != source)

    def _first_routines(
        self, fleet: str, source: str | None, form: Steps
    ) -> Iterator[tuple[Profile, Finding]]:
        """Siblings that have had the chain since their warm-up, each with the routine that holds it."""
        pairs = form.pair_set()
        for profile in islice(self._candidates(fleet, source, form), _SAMPLE):
            for each in profile.summary.from_warm_up:
                if each.steps.episode not in profile.odd and pairs <= each.steps.pair_set():
                    yield profile, each
                    break

    def _odd_routines(self, profile: Profile) -> list[Finding]:
        """The routines from its warm-up that few in its group have, if most others there are like it.

        Another source is like it if that source has no routine of a minority, and mostly has types that this
        one has too. Where the machines all differ, none is odd.
        """
        group = self._group(profile)
        few, minority = max(1, len(group) // _FEW), max(1, len(group) // _MINORITY)
        if len(group) <= _ALIKE or not (own := self._own(profile, few)):
            return []
        others = (peer for name, peer in group.items() if name != profile.summary.source)
        types, sample, alike = profile.types(), list(islice(others, _SAMPLE)), 0
        for peer in sample:
            theirs = peer.types()
            alike += not self._own(peer, minority) and 3 * len(theirs & types) >= 2 * len(theirs)
        if alike < _ALIKE or 3 * alike < 2 * len(sample):
            return []
        return [f for f in profile.summary.from_warm_up if f.steps.episode in own.difference(profile.odd)]

    def _group(self, profile: Profile) -> dict[str, Profile]:
        """The sources to compare it with. They share its most widespread pair, or else its background."""
        fleet, background = profile.summary.fleet, profile.summary.background
        pairs = sorted(profile.pair_set())
        group = max((self._holders.get((fleet, pair), {}) for pair in pairs), key=len, default={})
        return group if len(group) > _ALIKE else self._holders.get((fleet, ("", background or "")), {})

    def _own(self, profile: Profile, most: int) -> set[tuple[str, ...]]:
        """Its routines that have a pair of neighbouring steps which no more than `most` sources have."""
        fleet = profile.summary.fleet
        return {
            form.episode
            for form in profile.forms()
            for pair in pairwise(form.episode)
            if 0 < len(self._holders.get((fleet, pair), ())) <= most
        }

    def _index(self, profile: Profile) -> None:
        fleet, source = profile.summary.fleet, profile.summary.source
        self._sizes[fleet] += 1
        for trait in profile.traits():
            self._holders[fleet, trait][source] = profile

    def _drop(self, key: tuple[str, str]) -> None:
        (fleet, source), profile = key, self._table.rows[key]
        self._table.remove(key)
        self._sizes[fleet] -= 1
        if not self._sizes[fleet]:
            del self._sizes[fleet]
        for trait in profile.traits():
            del self._holders[fleet, trait][source]
            if not self._holders[fleet, trait]:
                del self._holders[fleet, trait]
