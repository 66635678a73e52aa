"""The page's views as JSON. Each begins with the same header, which says how far it can be trusted."""

import time
from collections.abc import Callable, Mapping
from datetime import datetime

from pfse.steps import Steps
from stream_app.engine.analysers.forecasts.rules import WatchedRule, watch
from stream_app.engine.result import ForecastScore
from stream_app.model.problems import ProblemStatus, rank
from stream_app.model.records import timestamp
from stream_app.model.text import Descriptions, chain_text, duration_text
from stream_app.telemetry.monitor import HARMLESS, Monitor
from stream_app.telemetry.rates import POINTS, WIDTH
from stream_app.web.health import concerns
from stream_app.web.items import Items, by_activity
from stream_app.web.paging import Json, Pager, by_likeness, by_name
from stream_app.web.snapshot import Snapshot

#: How many cards, rows and one-line entries make a page.
_CARDS, _ROWS, _LINES = 10, 20, 60


class Views:
    """Answers one request. `query` has its parameters."""

    def __init__(self, monitor: Monitor, descriptions: Descriptions, query: Mapping[str, str]) -> None:
        self._monitor, self._descriptions, self._query = monitor, descriptions, query
        self._snapshot = Snapshot(monitor)
        self._items, self._pager = Items(self._snapshot, descriptions), Pager(query)

    def overview(self) -> Json:
        """`source` keeps what concerns the sources whose name holds it, in any letter case.

        With `sort=busiest`, the sources with the most events come first.
        """
        monitor, snapshot, items, add = self._monitor, self._snapshot, self._items, self._pager.add
        held, search = monitor.partitions.values(), self._query.get("source", "").casefold()

        def wanted(name: str) -> bool:
            return not search or search in name.casefold()

        def order(name: str) -> tuple[object, ...]:
            if self._query.get("sort") == "busiest":
                return -view.buffered if (view := snapshot.view(name)) else 0, name
            return by_likeness(name, search) if search else name not in snapshot.troubled, by_name(name)

        self._add_findings(wanted, lambda name: by_likeness(name, search) if search else ())
        add("sources", list(filter(wanted, snapshot.sources())), _ROWS, order, items.source)
        self._add_patterns([source["name"] for source in self._pager.answer["sources"]])
        add("accepted", monitor.acceptances, _CARDS, lambda each: -each.since, items.acceptance)
        self._add_scores()
        return self._answer(
            "overview",
            search=search,
            lag=sum(each.lag for each in held),
            read=monitor.counts.read,
            dropped=self._dropped(),
            rates={"seconds": WIDTH, "most": POINTS, "points": monitor.rates.points(time.monotonic())},
            firing_count=len(snapshot.firing),
            source_count=sum(len(each.views) for each in held),
            buffered=sum(each.buffered for each in held),
        )

    def problem(self) -> Json:
        if (status := self._monitor.problems.get(self._query.get("id", ""))) is None:
            return self._answer("problem", problem=None)
        self._pager.add("parts", status.sources, _ROWS, by_activity, self._items.part)
        forms = [self._items.steps(Steps.of(form)) for form in status.forms if form != status.record.episode]
        return self._answer("problem", problem=self._items.problem(status), forms=forms)

    def incident(self) -> Json:
        key = self._query.get("id", "")
        record = self._snapshot.firing.get(key) or self._monitor.deployment.resolved.get(key)
        status = self._snapshot.problem_of.get(key)
        return self._answer(
            "incident",
            incident=record and self._items.incident(record),
            problem=status and self._items.problem(status),
        )

    def source(self) -> Json:
        """`type` keeps the episodes with a type whose name or description holds it."""
        name, items, add = self._query.get("name", ""), self._items, self._pager.add
        view, part = self._snapshot.view(name), self._query.get("type", "").casefold()
        self._add_findings(name.__eq__, lambda _: ())
        self._add_patterns([name])
        signals = [*view.signals()] if view else []
        add("signals", signals, _ROWS, lambda each: (not each.excursion, by_name(each.name)), items.signal)
        add("routines", view.routines if view else (), _ROWS, lambda each: each.steps.episode, items.routine)
        episodes = view.frequent if view else ()
        if part:
            episodes = tuple(
                e for e in episodes if part in chain_text(Steps.of(e), self._descriptions).casefold()
            )
        add(
            "episodes",
            episodes,
            _LINES,
            lambda e: (-len(e), e),
            lambda e: {"steps": items.steps(Steps.of(e))},
        )
        counts, latest = self._monitor.intake.by_source.get(name, ({}, None))
        drops = [items.drop(latest)] if latest else []
        return self._answer("source", source=items.source(name), dropped=counts, drops=drops)

    def drops(self) -> Json:
        intake, add = self._monitor.intake, self._pager.add
        examples = [drop for some in intake.examples.values() for drop in some]
        add("drops", examples, _ROWS, lambda drop: -drop.time, self._items.drop)
        losers = [{"name": name, "dropped": counts} for name, (counts, _) in intake.by_source.items()]
        add("losers", losers, _CARDS, lambda each: -sum(each["dropped"].values()), dict)  # type: ignore[attr-defined]
        return self._answer("drops", dropped=self._dropped())

    def _add_findings(self, wanted: Callable[[str], bool], likeness: Callable[[str], object]) -> None:
        """The problems, incidents and forecasts of the `wanted` sources. Incidents go by `likeness` first."""
        snapshot, deployment, items, add = (
            self._snapshot,
            self._monitor.deployment,
            self._items,
            self._pager.add,
        )
        problems = [s for s in self._monitor.problems.values() if any(map(wanted, snapshot.sources_of(s)))]
        add("problems", [s for s in problems if s.state == "open"], _ROWS, _worst_first, items.problem)
        closed = [status for status in problems if status.state != "open"]
        add("closed", closed, _CARDS, lambda s: (-s.last_occurrence, s.record.problem), items.problem)
        firing = [r for r in snapshot.firing.values() if wanted(r.source)]
        add(
            "firing",
            firing,
            _ROWS,
            lambda r: (likeness(r.source), _newest(r.started), by_name(r.source)),
            items.incident,
        )
        resolved = [
            r for r in deployment.resolved.values() if wanted(r.source) and r.incident not in snapshot.firing
        ]
        add("resolved", resolved, _CARDS, lambda r: (_newest(r.window_end), r.incident), items.incident)
        raised = [r for r in snapshot.forecasts if wanted(r.source)]
        add("forecasts", raised, _CARDS, lambda r: (r.due, r.forecast), items.forecast)
        ended = [r for r in deployment.closed.values() if wanted(r.source)]
        add("outcomes", ended, _CARDS, lambda r: (_newest(r.closed_at), r.forecast), items.forecast)

    def _add_scores(self) -> None:
        """Every rule that is watched, also one that has raised no forecast yet."""
        settings, scores = self._monitor.settings, self._monitor.forecast_scores()

        def show(rule: WatchedRule) -> Json:
            return self._items.score(rule, scores.get(rule.label, ForecastScore()))

        rules = watch(settings.forecast_rules, settings.window)[0].values()
        self._pager.add("scores", rules, _CARDS, lambda e: (e.saved.target, e.saved.episode, e.within), show)

    def _add_patterns(self, sources: list[str]) -> None:
        patterns = [record for view in map(self._snapshot.view, sources) if view for record in view.patterns]
        self._pager.add("patterns", patterns, _ROWS, lambda r: (-r.plans, -r.support), self._items.pattern)

    def _dropped(self) -> dict[str, int]:
        monitor = self._monitor
        dropped = {
            r: count for r, count in monitor.counts.rejected.most_common() if count and r not in HARMLESS
        }
        return dropped | ({"expired": monitor.lost} if monitor.lost else {})

    def _answer(self, view: str, **fields: object) -> Json:
        monitor, found = self._monitor, concerns(self._monitor)
        return {
            "view": view,
            "name": monitor.settings.name,
            "status": found[0].status,
            "concerns": [concern._asdict() for concern in found],
            "now": timestamp(monitor.clock()),
            "window": duration_text(monitor.settings.window),
            "partitions": sorted(n for n in monitor.partitions if n < (monitor.partition_count or n + 1)),
            "partition_count": monitor.partition_count,
            "problem_count": sum(status.state == "open" for status in monitor.problems.values()),
            "problems_listed": all(
                each.source_count <= len(each.sources) + len(each.more_sources)
                for each in monitor.problems.values()
            ),
            "problems_known": monitor.problems_heard is not None,
            **fields,
            **self._pager.answer,
        }


def _worst_first(status: ProblemStatus) -> tuple[object, ...]:
    return rank(status.record, status.score), by_name(status.record.sources[0]), status.record.problem


def _newest(time: str) -> float:
    return -datetime.fromisoformat(time).timestamp()
