"""The life of one source's episodes.

An episode emerges in the first window in which it is frequent and, if `publish` says so, also surprising.
It fades once it has been infrequent for `keep_for`, so one that hovers at the threshold is published once.
A search that ran out of budget fades nothing that it did not examine.

Each timeline is mined on its own, but a reader follows the source: an episode emerges with the first timeline
that has it, and fades with the last.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from pfse.episodes.mining import measure
from pfse.episodes.results import in_order
from pfse.episodes.sliding import Slide, SlidingMiner, SurprisingMiner
from stream_app.engine.analysers.base import Analyser, Output
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import SourceView
from stream_app.model.records import Cause, EpisodeEmerged, EpisodeFaded, figures

Episode = tuple[str, ...]


class EpisodeChanges(msgspec.Struct, omit_defaults=True):
    """What some episodes of a timeline have become. `fading` has the end of the first window each missed."""

    frequent: list[Episode] = []
    fading: list[tuple[Episode, int]] = []
    gone: list[Episode] = []
    oldest: int | None = None


class SavedEpisodes(msgspec.Struct):
    timelines: dict[int, EpisodeChanges]


class _Tracker:
    """The episodes of one timeline that have emerged and not faded.

    `oldest` is the time of the last window's first event, if its leaving could change what is frequent.
    `unsaved` has the episodes that changed, or is None if the next save is to hold them all.
    """

    __slots__ = ("cut", "fading", "miner", "oldest", "unsaved")

    def __init__(self, config: EngineConfig, saved: Iterable[EpisodeChanges] = ()) -> None:
        since: dict[Episode, int | None] = {}
        self.oldest: int | None = None
        self.unsaved: set[Episode] | None = None
        for change in saved:
            since |= dict.fromkeys(change.frequent) | dict(change.fading)
            for episode in change.gone:
                since.pop(episode, None)
            self.oldest, self.unsaved = change.oldest, set()
        frequent = [episode for episode, time in since.items() if time is None]
        miner = SurprisingMiner if config.settings.publish == "surprising" else SlidingMiner
        self.miner = miner(config.query, frequent)
        # Oldest first, so that only the front has to be looked at.
        self.fading = {e: time for time, e in sorted((t, e) for e, t in since.items() if t is not None)}
        self.cut = False

    def __contains__(self, episode: Episode) -> bool:
        return episode in self.miner.frequent or episode in self.fading

    def update(self, window: Window, keep_for: int) -> tuple[Slide, list[Episode], list[Episode]]:
        """Returns the search, the episodes that emerged and those that faded."""
        if isinstance(self.miner, SurprisingMiner):
            slide = self.miner.update(window.events, returning=self.fading)
        else:
            coasted = self.miner.coast(window.events) if window.is_unchanged else None
            slide = coasted or self.miner.update(window.events, window.stable_before)
        self.cut = slide.complete_to_length is not None
        self.oldest = None if slide.settled else int(window.events.times[0])
        if not (slide.entered or slide.left or self.fading):
            return slide, [], []
        emerged = [episode for episode in slide.entered if self.fading.pop(episode, None) is None]
        self.fading |= dict.fromkeys(slide.left, window.end)
        faded = []
        for episode, since in self.fading.items():
            if window.end - since < keep_for:
                break
            if slide.complete_to_length is None or len(episode) <= slide.complete_to_length:
                faded.append(episode)
        for episode in faded:
            del self.fading[episode]
        if self.unsaved is not None:
            self.unsaved.update(slide.entered, slide.left, faded)
        return slide, emerged, faded

    def save(self, whole: bool) -> EpisodeChanges:
        saved, frequent = EpisodeChanges(oldest=self.oldest), self.miner.frequent
        for episode in (*frequent, *self.fading) if whole or self.unsaved is None else self.unsaved:
            if episode in self.fading:
                saved.fading.append((episode, self.fading[episode]))
            else:
                (saved.frequent if episode in frequent else saved.gone).append(episode)
        self.unsaved = set()
        return saved


class Episodes(Analyser[SavedEpisodes]):
    __slots__ = ("_config", "_trackers", "_unsaved")

    name = "episodes"
    state_type = SavedEpisodes
    sees_all = True

    def __init__(self, config: EngineConfig, saved: Sequence[SavedEpisodes]) -> None:
        changes: defaultdict[int, list[EpisodeChanges]] = defaultdict(list)
        for part in saved:
            for timeline, change in part.timelines.items():
                changes[timeline].append(change)
        self._config = config
        self._trackers = {timeline: _Tracker(config, parts) for timeline, parts in changes.items()}
        self._unsaved: dict[int, _Tracker] = {}

    def update(self, window: Window, output: Output) -> None:
        config = self._config
        if (tracker := self._trackers.get(window.timeline)) is None:
            tracker = self._trackers[window.timeline] = _Tracker(config)
        if not config.saved:
            tracker.unsaved = None
        oldest = tracker.oldest
        slide, emerged, faded = tracker.update(window, config.keep_for)
        if slide.entered or slide.left or faded or oldest != tracker.oldest:
            self._unsaved[window.timeline] = tracker
        output.frequent, output.complete_to_length = slide.frequent, slide.complete_to_length
        output.candidates, output.pruned, output.work = slide.candidates, slide.pruned, slide.effort
        if emerged and (emerged := self._on_no_other(tracker, emerged)):
            measured = measure(window.events, emerged, config.query)
            output.records += [window.record(EpisodeEmerged, f.episode, **figures(f)) for f in measured]
        if faded and (faded := self._on_no_other(tracker, faded)):
            output.records += [window.record(EpisodeFaded, each, episode=each) for each in faded]

    def due(self, timeline: int) -> int | None:
        """When the oldest event leaves the window, or the first episode fades."""
        if (tracker := self._trackers.get(timeline)) is None:
            return None
        leaves = None if tracker.oldest is None else tracker.oldest + self._config.timing.window + 1
        if not tracker.fading:
            return leaves
        fades = next(iter(tracker.fading.values())) + self._config.keep_for
        return fades if leaves is None else min(leaves, fades)

    def close(self, window: Window, output: Output, cause: Cause) -> None:
        episodes = {
            e for tracker in self._trackers.values() for e in (*tracker.miner.frequent, *tracker.fading)
        }
        output.records += [window.record(EpisodeFaded, (e, cause), episode=e) for e in in_order([*episodes])]

    def rewind(self, timeline: int, end: int) -> None:
        if tracker := self._trackers.get(timeline):
            tracker.fading = {episode: min(since, end) for episode, since in tracker.fading.items()}
            if tracker.unsaved is not None:
                tracker.unsaved.update(tracker.fading)
            self._unsaved[timeline] = tracker

    def drop(self, timeline: int) -> None:
        self._trackers.pop(timeline, None)

    def save(self, whole: bool) -> SavedEpisodes | None:
        trackers, self._unsaved = self._trackers if whole else self._unsaved, {}
        return (
            SavedEpisodes({n: tracker.save(whole) for n, tracker in trackers.items()}) if trackers else None
        )

    def show(self, view: SourceView) -> None:
        for tracker in self._trackers.values():
            if len(tracker.miner.frequent) + len(tracker.fading) > view.episodes:
                view.frequent = (*tracker.miner.frequent, *tracker.fading)
                view.episodes = len(view.frequent)
            view.over_budget |= tracker.cut

    def _on_no_other(self, tracker: _Tracker, episodes: list[Episode]) -> list[Episode]:
        """Those of `episodes` that no other timeline has, shortest first and then by name."""
        for other in self._trackers.values():
            if other is not tracker:
                episodes = [episode for episode in episodes if episode not in other]
        return in_order(episodes)
