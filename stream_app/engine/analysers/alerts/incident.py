"""One fault of one source: the surprising episodes that rest on the same events, named by the fullest one.

The fullest form has the most types. It must also keep up with the count of the name that it replaces if it:
- only repeats a step, so that a faint reading before a real one does not make A → B into A → A → B;
- drops a step or adds a routine's, so that a cycle that falls in step with the fault for a while is left out.
"""

import math
from itertools import combinations, pairwise
from typing import Any

import msgspec

from pfse.episodes.results import Episode
from pfse.episodes.surprise.occurrences import shared
from stream_app.engine.analysers.alerts.ignore import is_part
from stream_app.engine.analysers.alerts.look import Look
from stream_app.engine.analysers.alerts.routine import CALM, Routine

#: A record, or some of its fields.
Fields = dict[str, Any]

MOST_FORMS = 64

#: Above this p-value an episode gives no reason to keep an incident open.
DOUBTFUL = 1e-3


def fullness(episode: Episode) -> tuple[int, int]:
    return len(set(episode)), len(episode)


class Incident(msgspec.Struct, omit_defaults=True):
    """`forms` are the episodes that have joined it, less those that are part of another.

    `usual` is set while it is a routine that has risen. `peak` is the highest count noted under this name.
    `record` is the newest that was published, and `last_seen` has the occurrences from when it fell low.
    """

    id: str
    started: int
    name: tuple[str, ...]
    forms: list[tuple[str, ...]]
    usual: float | None = None
    peak: float = 0.0
    low_since: int | None = None
    record: Fields = {}
    last_seen: Fields = {}

    def covers(self, episode: Episode) -> bool:
        """Whether `episode` is a piece of what has joined already, and could not be a fuller name."""
        if any(is_part(episode, form) for form in self.forms):
            return True
        links = {pair for form in self.forms for pair in combinations(form, 2)}
        return fullness(episode) <= fullness(self.name) and links.issuperset(pairwise(episode))

    def overlap(self, look: Look, episode: Episode) -> float:
        """How far `episode` rests on this incident's events, from 0 to 1."""
        scene, types = look.scene, set(episode)
        related = (form for form in self.forms if not types.isdisjoint(form))
        return max((shared(scene.occurrences(episode), scene.occurrences(f)) for f in related), default=0.0)

    def coincides(self, look: Look, episode: Episode) -> bool:
        return any(look.scene.coincide(episode, form) for form in self.forms)

    def join(self, look: Look, episode: Episode, routine: Routine) -> bool:
        """Returns whether `episode` has become the name."""
        (types, steps), (own_types, own_steps) = fullness(episode), fullness(self.name)
        if types <= own_types:
            share = math.inf if types < own_types else 0.5 if steps > own_steps else 2.5
        elif not is_part(self.name, episode):
            share = 0.7
        else:
            added = set(episode).difference(self.name)
            share = 0.0 if all(map(added.isdisjoint, routine.habits)) else 0.5
        fuller = look.count(episode) >= share * look.count(self.name)
        if fuller:
            self.name, self.peak, self.low_since = episode, 0.0, None
        if fuller or len(self.forms) < MOST_FORMS:
            self.forms = [episode, *(form for form in self.forms if not is_part(form, episode))][:MOST_FORMS]
        return fuller

    def is_low(self, look: Look, closely: bool) -> bool:
        """Whether the count is below half of `min_count`, or a risen routine is calm again.

        On common types chance alone keeps a count above that. So, looking `closely`, it is also low when it
        has fallen and chance explains what is left.
        """
        frequent = look.is_frequent(self.name)
        if frequent and self.usual is None and not closely:
            return False
        count = look.count(self.name)
        self.peak = max(self.peak, count)
        if count < CALM * (self.usual or 0) or (count < look.query.min_count / 2 and not frequent):
            return True
        if not closely or count > 0.85 * self.peak:
            return False
        verdict = look.verdict(self.name)
        return verdict.p_value > DOUBTFUL and verdict.share >= 0.5
