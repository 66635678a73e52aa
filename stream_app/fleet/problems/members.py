"""One source's part in a problem.

A source can belong to a problem in three ways: by an incident, by a routine that its siblings lack, or by
sightings that are too few to alert. Each of these is a *part*. A source is *active* while it has a part, and
*clear* once it has none.

A source counts the forms of the fault that it has found itself. If the problem's chain is not among them, a
form that has all its steps counts for it, though that may miss some occurrences. Other forms do not count.
"""

from typing import NamedTuple

import msgspec

from pfse.steps import Steps
from stream_app.model.findings import SILENCES, Finding
from stream_app.model.tallies import Tally

#: The keys of the parts that are no incident. They are also the `reason` of a problem that has no incident.
UNLIKE_SIBLINGS, POOLED = "unlike_siblings", "pooled"

_MOST_TALLIES = 8

#: Evidence beyond this says nothing more: a p-value of 1e-13 is as good as certain.
_MOST_EVIDENCE = 30.0


class MemberFigures(NamedTuple):
    """What one source adds to the figures of a problem's chain."""

    count: float  # type: ignore[assignment]
    total: float
    size: float
    #: Its usual count, and whether it now reports a form that counts for the chain.
    usual: float
    is_reporting: bool
    #: Whether `count` may be too low, and the time from which `total` is whole, if it is.
    is_low: bool
    whole_since: int | None
    is_silent: bool


class ProblemMember(msgspec.Struct, array_like=True, gc=False):
    """`form` is the chain as this source last reported it, and `last` the time of its last occurrence."""

    joined: int
    form: Steps
    last: int
    #: The count that chance or its past would give in a window.
    usual: float = 0.0
    #: The chain that each of its parts is counted by.
    parts: dict[str, Steps] = {}
    #: Its latest incident, and the time and the probability of each sighting of a pooled part in the window.
    incident: str | None = None
    sightings: list[tuple[int, float]] = []
    #: Whether it has the chain as a routine that its siblings lack.
    odd: bool = False
    #: Its incidents that are no chain so far.
    unnamed: list[str] = []
    #: One for each form that it has had in this problem, the latest last.
    tallies: list[Tally] = []
    #: The highest that `size_of` has given it.
    size: float = 0.0
    forgotten: bool = False

    def add(self, tally: Tally, chain: Steps) -> Tally:
        """Take a report of one form. Returns the tally of that form since the source joined."""
        if earlier := self.tally(tally.steps):
            tally = earlier.followed_by(tally)
        self.tallies = [*(each for each in self.tallies if each is not earlier), tally]
        if len(self.tallies) > _MOST_TALLIES:
            # The oldest goes, unless it is of the problem's own chain.
            del self.tallies[1 if self.tallies[0].steps == chain else 0]
        return tally

    def tally(self, steps: Steps) -> Tally | None:
        return next((each for each in self.tallies if each.steps == steps), None)

    def present(self) -> list[Tally]:
        """The tallies of the forms that it has now."""
        return [each for each in self.tallies if each.steps in self.parts.values()]

    def figures(self, chain: Steps) -> MemberFigures:
        """What it adds to the figures of that chain. Its forms share events, so only one of them counts."""
        own, current, best = self.tally(chain), self.current(chain), self.best(chain)
        reported = [each.count for each in self.present() if counts_for(each, chain)]
        return MemberFigures(
            count=current.count if current else max(reported, default=0.0),
            total=best.total if best else 0.0,
            size=self.size,
            usual=self.usual,
            is_reporting=bool(reported),
            is_low=bool(self.parts) and not (current and current.is_whole),
            whole_since=own.since if own and own.is_whole else None,
            is_silent=self.silent_since() is not None,
        )

    def silent_since(self) -> int | None:
        return next((each.silent_since for each in self.present() if each.silent_since is not None), None)

    def current(self, chain: Steps) -> Tally | None:
        """Its tally of that very chain, if it is active and has counted that as lately as its other forms."""
        own, present = self.tally(chain), self.present()
        if own is None or not present:
            return None
        return own if own in present or own.until >= max(each.until for each in present) else None

    def best(self, chain: Steps) -> Tally | None:
        """The tally that has the most occurrences of that chain, if the source has counted it."""
        counting = (each for each in self.tallies if counts_for(each, chain))
        return max(counting, key=lambda each: (round(each.total, 6), each.steps == chain), default=None)

    def shown(self, chain: Steps) -> list[Tally]:
        """The tallies that people are shown: those of that chain, and of its latest forms."""
        wanted = [self.best(chain), self.tally(chain), *self.present(), self.tally(self.form)]
        return [each for each in self.tallies if any(each is other for other in wanted)] or self.tallies[-1:]


def counts_for(tally: Tally, chain: Steps) -> bool:
    """Whether each occurrence in a tally is one of `chain`. An empty chain stands for all events."""
    return tally.steps.contains(chain) if chain else not tally.steps


def size_of(finding: Finding, tally: Tally, window: int) -> float:
    """How large a fault is on one source, on one scale for all reasons.

    That is the number of events beyond the usual ones or, for a stop, the number that are missing. For
    example, 40 runs of three steps where 10 are usual have a size of 90. A few rare events can mean much, so
    the evidence for a fault counts as its size if that is larger.
    """
    length = tally.last - tally.first if finding.reason in SILENCES else tally.until - tally.since
    difference = tally.total - finding.usual * length / window
    events = (-difference if finding.reason in SILENCES else difference) * max(len(tally.steps.episode), 1)
    return max(events, min(finding.score or 0.0, _MOST_EVIDENCE), 0.0)
