"""The life of one source's episodes.

An episode emerges in the first window in which it is frequent. It fades once it has been infrequent for
`keep_for`, so one that hovers at the threshold is published once. A search that ran out of budget
fades nothing that it did not examine.
"""

from collections.abc import Iterable, Set

import msgspec

from pfse import Query
from pfse.episodes.mining import measure
from pfse.episodes.sliding import Slide, SlidingMiner
from stream_app.engine.analysers.window import Window
from stream_app.model.records import Record, figures

Episode = tuple[str, ...]


class SavedEpisodes(msgspec.Struct, omit_defaults=True):
    """What some episodes have become. `fading` gives the end of the first window that each one missed."""

    frequent: list[Episode] = []
    fading: list[tuple[Episode, int]] = []
    gone: list[Episode] = []


class Episodes:
    def __init__(self, query: Query, keep_for: int, saved: Iterable[SavedEpisodes] = ()) -> None:
        """`saved` is what `save` returned, oldest first."""
        since: dict[Episode, int | None] = {}
        for change in saved:
            since |= dict.fromkeys(change.frequent) | dict(change.fading)
            for episode in change.gone:
                since.pop(episode, None)
        self._query = query
        self._keep_for = keep_for
        self._miner = SlidingMiner(query, [episode for episode, time in since.items() if time is None])
        # Oldest first, so that only the front has to be looked at.
        self._fading = {e: time for time, e in sorted((t, e) for e, t in since.items() if t is not None)}
        self._unsaved: set[Episode] | None = None

    @property
    def frequent(self) -> Set[Episode]:
        return self._miner.frequent

    def __len__(self) -> int:
        """How many episodes have emerged and not faded."""
        return len(self._miner.frequent) + len(self._fading)

    def update(self, window: Window) -> tuple[list[Record], Slide]:
        slide = self._miner.update(window.events, window.stable_before)
        emerged = [episode for episode in slide.entered if self._fading.pop(episode, None) is None]
        self._fading |= dict.fromkeys(slide.left, window.end)
        faded = self._fade(window.end, slide.complete_to_length)
        if self._unsaved is not None:
            self._unsaved.update(slide.entered, slide.left, faded)
        measured = measure(window.events, _in_order(emerged), self._query)
        records = [window.record("episode.emerged", found.episode, **figures(found)) for found in measured]
        records += [window.record("episode.faded", e, episode=list(e)) for e in _in_order(faded)]
        return records, slide

    def rewind(self, end: int) -> None:
        self._fading = {episode: min(since, end) for episode, since in self._fading.items()}
        if self._unsaved is not None:
            self._unsaved.update(self._fading)

    def track_changes(self) -> None:
        """From now on `save` can leave out what it has saved before."""
        self._unsaved = set()

    def save(self, whole: bool) -> SavedEpisodes:
        saved = SavedEpisodes()
        for episode in (*self.frequent, *self._fading) if whole or self._unsaved is None else self._unsaved:
            if episode in self._fading:
                saved.fading.append((episode, self._fading[episode]))
            else:
                (saved.frequent if episode in self.frequent else saved.gone).append(episode)
        self.track_changes()
        return saved

    def _fade(self, end: int, examined_length: int | None) -> list[Episode]:
        faded = []
        for episode, since in self._fading.items():
            if end - since < self._keep_for:
                break
            if examined_length is None or len(episode) <= examined_length:
                faded.append(episode)
        for episode in faded:
            del self._fading[episode]
        return faded


def _in_order(episodes: list[Episode]) -> list[Episode]:
    return sorted(episodes, key=lambda episode: (len(episode), episode))
