"""A source's top episodes, for display: its incidents, its fullest chains, then its commonest pairs."""

from itertools import permutations
from typing import Literal

from pfse.episodes.results import Episode
from stream_app.engine.analysers.alerts.ignore import is_ignored
from stream_app.engine.analysers.alerts.incident import fullness
from stream_app.engine.analysers.alerts.look import Look
from stream_app.engine.analysers.alerts.routine import Routine
from stream_app.engine.result import Highlight

MOST_HIGHLIGHTS = 3


def highlights(
    look: Look, incidents: list[Episode], routine: Routine, ignore: tuple[str, ...]
) -> tuple[Highlight, ...]:
    if not look.frequent and not incidents:
        return ()
    chains, mass = look.chains, look.mass
    fullest = sorted(chains, key=lambda chain: (-fullness(chain)[0], len(chain), -chains[chain], chain))
    commonest = sorted(mass, key=mass.__getitem__, reverse=True)[:MOST_HIGHLIGHTS]
    fillers = [*permutations(commonest, 2), *((name,) for name in commonest)]
    chosen = incidents[:MOST_HIGHLIGHTS]
    for episode in [*fullest, *fillers]:
        if len(chosen) == MOST_HIGHLIGHTS:
            break
        types = set(episode)
        # Two types in common make it another form of one that is shown.
        if (episode in chains or episode in look.frequent) and all(
            len(types.intersection(s)) < min(2, len(types)) for s in chosen
        ):
            chosen.append(episode)

    def status(episode: Episode) -> Literal["incident", "routine", "ignored", "frequent"]:
        if episode in incidents:
            return "incident"
        if is_ignored(episode, ignore):
            return "ignored"
        return "frequent" if routine.usual(episode) is None else "routine"

    look.prepare(chosen)
    return tuple(Highlight(episode, look.count(episode), status(episode)) for episode in chosen)
