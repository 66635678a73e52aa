"""All that is known of one source from its mined windows: episodes, incidents and plans."""

from collections.abc import Sequence

import msgspec

from stream_app.engine.analysers.alerts import Alerts, SavedAlerts
from stream_app.engine.analysers.episodes import Episodes, SavedEpisodes
from stream_app.engine.analysers.plans.analyser import Plans, SavedPlans
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.model.records import Record


class SavedFindings(msgspec.Struct, omit_defaults=True):
    episodes: SavedEpisodes
    alerts: SavedAlerts
    plans: SavedPlans | None = None


class Findings:
    """`work` and `over_budget` describe the search of the last window."""

    __slots__ = ("_query", "alerts", "episodes", "over_budget", "plans", "work")

    def __init__(self, config: EngineConfig, saved: Sequence[SavedFindings] = ()) -> None:
        """`saved` is what `save` returned, oldest first."""
        settings, last = config.settings, saved[-1] if saved else None
        self._query = config.query
        self.episodes = Episodes(config.query, settings.patience, [part.episodes for part in saved])
        self.alerts = Alerts(settings, last.alerts if last else None)
        self.plans = (
            Plans(settings, config.dimension, last.plans if last else None) if settings.plans else None
        )
        self.work = 0
        self.over_budget = False
        if saved:
            self.episodes.track_changes()

    @property
    def open(self) -> bool:
        """Whether something has yet to fade or resolve, so that even empty windows must be looked at."""
        return len(self.episodes) > 0 or self.alerts.open or (self.plans is not None and self.plans.open)

    def update(self, window: Window) -> list[Record]:
        records, slide = self.episodes.update(window)
        self.work, self.over_budget = slide.work, slide.complete_to_length is not None
        records += self.alerts.update(window, self.episodes.frequent, slide.complete_to_length)
        if records or len(window.events):
            mined = window.record(
                "window.mined",
                None,
                events=len(window.events),
                candidates=slide.candidates,
                pruned=slide.pruned,
                frequent=len(self.episodes.frequent),
            )
            if self.over_budget:
                mined["complete_to_length"] = slide.complete_to_length
            records.append(mined)
        if self._query.method != "optimized":
            for record in records:
                record.update(method=self._query.method, frequency=self._query.frequency)
        return records + self.plans.update(window) if self.plans else records

    def rewind(self, end: int) -> None:
        self.episodes.rewind(end)
        self.alerts.rewind(end)
        if self.plans:
            self.plans.rewind(end)

    def save(self, whole: bool) -> SavedFindings:
        """With `whole` off, the episodes are only those that changed since the last call."""
        return SavedFindings(
            self.episodes.save(whole), self.alerts.save(), self.plans.save() if self.plans else None
        )
