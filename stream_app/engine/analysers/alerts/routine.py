"""What a source does all the time, learned from its warm-up.

Learning is more generous than alerting: it takes chains at a loose level, and pairs that are not frequent.
Otherwise a cycle that was just short of surprising during the warm-up would alert in some later hour. Being
generous costs little, because a routine still alerts when its rate rises severalfold.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from pfse import Events
from pfse.episodes.results import Episode
from pfse.episodes.surprise.links import Bar
from pfse.episodes.surprise.scene import LEVEL, LOOSE
from stream_app.engine.analysers.alerts.look import Look, strongest
from stream_app.settings import Settings

#: A routine alerts at this many times its usual count, and is back to normal below `CALM` times.
RISE = 3
CALM = 2

MOST_ROUTINES = 1000

_FAINT_LINK = Bar(mass=2.5, excess=2.0, sigmas=1.3)


class Habit(NamedTuple):
    """`usual` is the expected count in a whole window, and `seen` the end of a recent window that had it."""

    episode: tuple[str, ...]
    usual: float
    seen: int


class Routine:
    def __init__(self, habits: Iterable[Habit] = ()) -> None:
        self.habits: dict[Episode, Habit] = {habit.episode: habit for habit in habits}

    def learn(self, look: Look, warm_up: int) -> None:
        """Take in the part of a window that is within the warm-up."""
        window = look.window
        length, until = window.end - window.start, window.born + warm_up
        events, stop = window.events, int(window.events.times.searchsorted(until))
        if stop < 2 * _FAINT_LINK.mass:
            return
        if stop < len(events):
            columns = events.codes[:stop], events.times[:stop], events.probabilities[:stop]
            part = replace(window, events=Events.from_columns(events.names, *columns))
            look = Look(part, look.frequent, look.complete_to_length, look.query)
        # A rate from the first few minutes is too noisy to be scaled up in full.
        covered = max(min(window.end, until) - max(window.start, window.born), min(length, warm_up) / 2)
        links = look.scene.links(_FAINT_LINK)
        chains = [
            chain
            for chain in strongest({**look.follow(links), **links}, MOST_ROUTINES)
            if look.scene.judge(chain, links).p_value < LOOSE
        ]
        pairs = [pair for chain in chains for pair in combinations(chain, 2) if pair[0] != pair[1]]
        learned = list(dict.fromkeys([*pairs, *chains]))
        look.prepare(learned)
        for episode in learned:
            known = self.habits[episode].usual if episode in self.habits else 0.0
            if (usual := max(known, look.count(episode) * length / covered)) > 0:
                self.habits[episode] = Habit(episode, usual, window.end)
        if len(self.habits) > MOST_ROUTINES:
            # Pairs first, since they stand in for the chains that they make up.
            kept = sorted(self.habits.values(), key=lambda h: (len(h.episode), -h.usual, h.episode))
            self.habits = {habit.episode: habit for habit in kept[:MOST_ROUTINES]}

    def refresh(self, look: Look, forget_after: int) -> None:
        """Note which routines still run, and forget those that have not for too long."""
        end = look.window.end
        # One that is not frequent has to be measured, which can wait until it is halfway to being forgotten.
        doubtful = {
            episode: habit.usual
            for episode, habit in self.habits.items()
            if episode not in look.frequent and end - habit.seen >= forget_after / 2
        }
        look.prepare(doubtful)
        for episode, habit in list(self.habits.items()):
            if episode in look.frequent or (
                episode in doubtful and look.count(episode) >= habit.usual / RISE
            ):
                self.habits[episode] = Habit(episode, habit.usual, end)
            elif end - habit.seen >= forget_after:
                del self.habits[episode]

    def rewind(self, end: int) -> None:
        self.habits = {e: habit._replace(seen=min(habit.seen, end)) for e, habit in self.habits.items()}

    def usual(self, episode: Episode) -> float | None:
        """The usual count of a routine, or of another form of one, which routine pairs hold together."""
        if episode in self.habits:
            return self.habits[episode].usual
        pairs = [pair for pair in combinations(episode, 2) if pair in self.habits]
        joined = {episode[0]}
        for _ in episode:
            joined.update(*(pair for pair in pairs if not joined.isdisjoint(pair)))
        if not pairs or not joined.issuperset(episode):
            return None
        return min(self.habits[pair].usual for pair in pairs)


def warm_up_of(settings: Settings) -> int:
    return settings.window if settings.warm_up is None else settings.warm_up


def has_risen(count: float, usual: float) -> bool:
    """Whether `count` is severalfold `usual`, and more than a small count varies by."""
    if count < RISE * usual:
        return False
    return math.erfc(math.sqrt(count * math.log(count / usual) - count + usual)) / 2 <= LEVEL
