"""The migration of format version 2, as release 0.2.0 stored it, to the present format.

Version 2 is read as plain lists and dictionaries, so that nothing here changes with the classes that once
wrote it. It had no findings: an incident was a chain with its links, and a chain was `episode` and
`together`.
"""

import math
from collections.abc import Iterable
from statistics import median_low
from typing import Any, cast

import numpy as np

from pfse import Events
from pfse.chains import Chain, LinkCandidate
from pfse.steps import Pair, Steps
from stream_app.engine.analysers.alerts.activity import Activity
from stream_app.engine.analysers.alerts.detectors.base import Look
from stream_app.engine.analysers.alerts.detectors.chains.finding import ChainFinding
from stream_app.engine.analysers.alerts.incidents import Incident, Incidents
from stream_app.engine.analysers.alerts.records import alert_record
from stream_app.engine.analysers.alerts.warm_up import WarmUp
from stream_app.engine.analysers.recent import RecentEvents, chunk_of
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.state.format import Entry
from stream_app.engine.time.beginning import Beginning
from stream_app.model.findings import Figures, Finding, gap_seconds
from stream_app.model.packing import convert, pack, unpack
from stream_app.model.records import KINDS, make_id, occurrence_events
from stream_app.model.tallies import Tally
from stream_app.model.text import name_text
from stream_app.settings.values import LONGEST

_BREAKS = ("missing_step", "slower")
_NO_EVENTS = Events([], [])


def migrate(entries: Iterable[Entry], config: EngineConfig, level: str | None) -> None:
    """Convert, in place, the parts that have changed their format. They were stored under that `level`."""
    # What the fleet stage had been told of each source: its fleet, and its incidents that had recurred.
    told: dict[str, tuple[str | None, list[str]]] = {}
    closed: set[str] = set()
    for entry in entries:
        for name in entry.engine.evicted if entry.engine else ():
            told.pop(name, None)
        for source in entry.engine.sources if entry.engine else ():
            parts = source.analysers
            born = min((each.cursor.born for each in source.timelines), default=0)
            source.beginning = Beginning(born, born, heard=LONGEST)
            if "summaries" in parts:
                *kept, recurred = unpack(parts["summaries"], Any)
                told[source.name], parts["summaries"] = (kept[0], recurred), pack(kept)
            if "alerts" in parts:
                fleet, recurred = told.get(source.name, (None, []))
                alerts = _alerts(
                    unpack(parts["alerts"], Any), source.name, fleet or source.fleet, recurred, config
                )
                if level != config.settings.level:
                    alerts[0]["meaning"] = pack("")
                parts["alerts"] = pack(alerts)
            if "forecasts" in parts:
                saved = unpack(parts["forecasts"], Any)
                parts["forecasts"] = pack(
                    saved | {"logs": {n: _log(**log) for n, log in saved["logs"].items()}}
                )
        if "fleet" in entry.stages:
            entry.stages["fleet"] = pack(_fleets(unpack(entry.stages["fleet"], Any), closed))


def migrate_summary(old: list[Any]) -> list[Any]:
    """A summary in the present format. The forward topic may still hold some that version 2 wrote."""
    tag, *place = old[:4]
    if tag == "links":
        return ["pairs", *old[1:]]
    if tag == "routines":
        return [tag, *place, [_finding(each, "routine") for each in old[4]], [*map(Steps.of, old[5])], old[6]]
    incident, started, reason, recurred, figures, whole, *rest = old[4:]
    return [
        tag,
        *place,
        incident,
        figures[4] if recurred else started,
        _finding(figures, reason, whole),
        *rest,
    ]


def _alerts(
    old: dict[str, Any], source: str, fleet: str, recurred: list[str], config: EngineConfig
) -> list[Any]:
    life = old["life"]
    age = life.get("age", 0)
    warm_up = WarmUp(life.get("warm_ups", []), age, not life.get("young", True), unfollowed=age)
    parts: dict[str, Any] = {"progress": (life["window"], warm_up, life.get("timelines", {}))}
    parts["firing"] = [_incident(each, source, fleet, recurred, config) for each in old.get("firing", ())]
    if "baselines" in old:
        parts["past"] = [_incident(each, source, fleet, recurred, config) for each in old["past"]]
        habits = _habits(old)
        routines = (each for each in old["routines"] if not _pairs(each) <= habits)
        parts["routines"] = [each | {"miss_rates": each.get("lacking", {})} for each in routines]
        parts["chains detector"] = {(a, b): rest for a, b, *rest in old["baselines"] if (a, b) not in habits}
    logs = old.get("chunks", {}) | {line: [None, *chunks] for line, chunks in old.get("logs", {}).items()}
    return [{name: pack(part) for name, part in parts.items()}, logs]


def _habits(old: dict[str, Any]) -> set[Pair]:
    """The links that version 2 took as usual once their fault had come on three days. They alert again."""
    habits = (each for each in (*old.get("firing", ()), *old["past"]) if each.get("days", 1) >= 3)
    links = (LinkCandidate(*link) for each in habits if each["reason"] == "new" for link in each["links"])
    normal = (_pairs(each) for each in old["routines"] if each["from_warm_up"])
    return {pair for link in links for pair in link.orders}.difference(*normal)


def _pairs(routine: dict[str, Any]) -> frozenset[Pair]:
    return Steps(map(tuple, routine["chain"][0])).pair_set()


def _incident(
    old: dict[str, Any], source: str, fleet: str, recurred: list[str], config: EngineConfig
) -> Incident[Any]:
    chain, fullest, broken = convert(old["chain"], Chain), convert(old["whole"], Chain), "routine" in old
    finding = ChainFinding.of(
        *(
            "routines" if broken else "chains",
            old["reason"],
            make_id(fullest) if broken else old["id"],
            chain,
            fullest,
        ),
        **{name: old[name] for name in ("links", "first", "last", "pace", "usual_gaps") if name in old},
        routine=fullest.steps if broken else None,
        evidence=old.get("evidence", 0.0),
        usual_count=old.get("usual"),
        usual_excess=old.get("usual_level", 0.0),
        counted=old.get("watched", 0),
        latest=[*map(occurrence_events, old.get("sightings", ()))],
        latest_gaps=old.get("gaps", []),
    )
    finding.count = old.get("count", 0.0)
    kept = {name: old[name] for name in ("id", "timeline", "started", "low_since", "ended") if name in old}
    fired = old["first"] if old["id"] in recurred else old["started"]
    incident = Incident(finding=finding, fleet=fleet, fired=fired, muted=old.get("days") == 0, **kept)
    if figures := old.get("figures"):
        _add_record(incident, figures, source, config)
    incident.recurred = incident.id in recurred
    return incident


def _add_record(
    incident: Incident[ChainFinding], old: dict[str, Any], source: str, config: EngineConfig
) -> None:
    """Version 2 kept the figures of an incident's newest record, and not the record itself."""
    finding = incident.finding
    finding.usual = old["chance"] if finding.usual_count is None else finding.usual_count
    finding.score, finding.gaps = _score(old["p_value"]), gap_seconds(finding.steps, old.get("gaps", []))
    finding.examples = [*map(occurrence_events, old.get("sightings", ()))]
    finding.figures = Figures(
        *(old["start"], old["probability"], old["count"], old["chance"], finding.usual_count, old["span"]),
        *(old.get("probability_error", 0.0), old.get("count_error", 0.0)),
        None if finding.routine is None else gap_seconds(finding.routine, finding.usual_gaps),
    )
    window = Window(source, old["start"], old["end"], _NO_EVENTS, _NO_EVENTS, None, 0, 0, None)
    known = WarmUp(), Activity(config, ()), list[Any](), Incidents([], [])
    look = Look(config, window, False, 0, RecentEvents(0), 0, *known, {}, {})
    incident.recurred = old["kind"] == "alert.recurred"
    [detector] = (
        kind(parameters, None) for kind, parameters in config.detectors if kind.name == finding.detector
    )
    text = f"On {name_text(source)}, {detector.describe(look, incident)}."
    record: Any = alert_record(
        cast(Any, KINDS[old["kind"]]), window, incident.id, incident.started, finding, text
    )
    record.id, record.p_value, incident.record = old["id"], old["p_value"], record


def _log(since: int, events: dict[str, tuple[bytes, bytes]]) -> list[Any]:
    """The log of a forecast's timeline had the times and probabilities of each type apart."""
    if not events:
        return []
    types = [name for name, (times, _) in events.items() for _ in range(len(times) // 8)]
    times, probabilities = (b"".join(column) for column in zip(*events.values(), strict=True))
    log = Events(types, np.frombuffer(times, np.int64), np.frombuffer(probabilities))
    return [chunk_of(log, since, log.times.item(-1) + 1, {})]


def _fleets(old: dict[str, list[Any]], closed: set[str]) -> dict[str, list[Any]]:
    """Each table is a list of keys with their rows, and a row that was removed is None.

    In version 2 a fault could go on in a problem that had `closed`. Its sources are made clear of that
    problem, so that their next summaries open a new one.
    """
    for state in filter(None, (row for _, row in old["problems"])):
        state["name"], state["whole"] = Steps.of(*state["name"]), Steps.of(*state["whole"])
        state["forms"] = [Steps.of(*form) for form in state.get("forms", ())]
        state["watches"] = [(pair, Steps.of(*form), usual) for pair, form, usual in state.get("watches", ())]
        state["example"][1] = _finding(state["example"][1], state["reason"])
        state["trend"], state["broken_routine"] = state.get("levels", []), state["reason"] in _BREAKS
        if state.get("record", {}).get("kind") == "problem.closed":
            closed.add(state["id"])
            state |= {"watches": [], "due": None, "cleared": state.get("cleared", state["time"])}
    for (problem, _), member in (each for each in old["members"] if each[1]):
        member[1], member[5] = Steps.of(*member[1]), member[5][-1] if member[5] else None
        # Version 2 kept only each part's count in the window, so that is the least that the total can be.
        joined, form, last, _, counts = member[:5]
        count = max(counts.values(), default=0.0)
        tally = Tally(
            form, None, joined, last, count, min(joined, last), last, count, count, last, is_whole=False
        )
        member[4] = {} if problem in closed else dict.fromkeys(counts, form)
        member[8:] = [], [tally]
    # A clock keeps its offset. The fleet's age may have come of a wrong date, so its sources tell it anew.
    old["clocks"] = [(fleet, row and [median_low(row[1].values())]) for fleet, row in old["clocks"]]
    for profile in filter(None, (row for _, row in old["profiles"])):
        profile[0] = migrate_summary(profile[0])
    return old


def _finding(old: list[Any], reason: str, whole: Iterable[str] = ()) -> Finding:
    episode, together, count, usual, first, last, examples, gaps, p_value = old
    steps, fuller = Steps.of(episode, together), Steps.of(whole, together) or None
    score, routine = None if p_value is None else _score(p_value), fuller if reason in _BREAKS else None
    return Finding("", reason, "", steps, count, usual, score, first, last, examples, gaps, fuller, routine)


def _score(p_value: float) -> float:
    return -math.log(p_value) if p_value else math.inf
