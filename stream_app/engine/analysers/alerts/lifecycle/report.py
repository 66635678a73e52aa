"""The `alert.*` records: what was seen, against what chance explains. They never name a cause."""

import math
from typing import Any, cast

from stream_app.engine.analysers.alerts.lifecycle.incident import AlertFigures, Incident, Kind
from stream_app.engine.analysers.alerts.survey import Survey
from stream_app.model.records import KINDS, AlertRecord, AlertResolved, Cause, OccurrenceEvent, timestamp
from stream_app.model.text import Descriptions, chain_text, duration_text, name_text, type_text
from stream_app.settings.values import SECOND


def take_figures(
    survey: Survey, incident: Incident, kind: Kind, start: int, evidence: float, chance_share: float
) -> AlertFigures:
    found = survey.found(incident.chain, start)
    return AlertFigures(
        kind=kind,
        id=survey.window.id(kind, incident.id),
        start=start,
        end=survey.window.end,
        span=survey.span(incident.chain),
        probability=found.probability,
        count=found.expected_count,
        chance=found.expected_count * chance_share,
        p_value=math.exp(-max(evidence, 0.0)),
        probability_error=found.probability_error,
        count_error=found.expected_count_error,
        sightings=incident.sightings,
        gaps=incident.gaps,
    )


def report(source: str, incident: Incident, descriptions: Descriptions) -> AlertRecord:
    """The newest record of a firing incident."""
    figures = _figures(incident)
    summary = f"On {name_text(source)}, {_news(incident, figures, descriptions)}."
    return cast(AlertRecord, KINDS[figures.kind](**_fields(source, incident, figures, summary)))


def report_end(
    source: str, incident: Incident, descriptions: Descriptions, cause: Cause, silent_since: int | None
) -> AlertResolved:
    figures, since = _figures(incident), None if silent_since is None else timestamp(silent_since)
    name = chain_text(incident.chain.episode, incident.chain.together, descriptions)
    if cause == "silent":
        summary = f"{name_text(source)} has been silent since {since}, so nothing more is known of {name}."
    elif cause == "stopped" and incident.routine is not None:
        whole = chain_text(incident.routine.episode, incident.routine.together, descriptions)
        summary = f"On {name_text(source)}, the routine {whole} {_STOPPED[incident.reason]}."
    else:
        ending = _STOPPED[incident.reason] if cause == "stopped" else f"is now {cause}"
        summary = f"On {name_text(source)}, {name} {ending}: it occurred {_times(figures)}."
    return AlertResolved(**_fields(source, incident, figures, summary), cause=cause, silent_since=since)


def about(count: float) -> str:
    if count < 0.1:
        return "fewer than 0.1" if count else "0"
    return f"about {count:,.0f}" if count >= 3 else f"about {count:.1f}"


_STOPPED = {
    "new": "has died down",
    "rate": "is back near its usual rate",
    "missing_step": "is no longer seen to lack a step",
    "slower": "is no longer seen to run slow",
}


def _figures(incident: Incident) -> AlertFigures:
    assert incident.figures is not None
    return incident.figures


def _times(figures: AlertFigures) -> str:
    return f"{about(figures.count)} times in the last {duration_text(figures.end - figures.start)}"


def _news(incident: Incident, figures: AlertFigures, descriptions: Descriptions) -> str:
    chain, routine = incident.chain, incident.routine
    name = chain_text(chain.episode, chain.together, descriptions)
    again = " again" * (figures.kind == "alert.recurred")
    if routine is not None and incident.reason == "missing_step":
        [missing] = set(routine.episode).difference(chain.episode)
        whole = chain_text(routine.episode, routine.together, descriptions)
        return f"the routine {whole} has lost its step {type_text(missing, descriptions)}{again}"
    if incident.reason == "slower":
        now, usual = duration_text(sum(figures.gaps)), duration_text(sum(incident.usual_gaps))
        return f"the routine {name} has slowed down{again}: it takes about {now}, against {usual} usually"
    occurred = "occurred together" if len(chain.steps) == 1 else "occurred"
    against = (
        f"{about(figures.chance)} by chance" if incident.usual is None else f"{about(incident.usual)} usually"
    )
    return f"{name} {'is back: it ' if again else ''}{occurred} {_times(figures)}, against {against}"


def _fields(source: str, incident: Incident, figures: AlertFigures, summary: str) -> dict[str, Any]:
    chain = incident.chain
    return {
        "id": figures.id,
        "source": source,
        "window_start": timestamp(figures.start),
        "window_end": timestamp(figures.end),
        "incident": incident.id,
        "started": timestamp(incident.started),
        "reason": incident.reason,
        "episode": chain.episode,
        "together": chain.together,
        "max_span": None if figures.span is None else figures.span / SECOND,
        "probability": figures.probability,
        "expected_count": figures.count,
        "chance_count": figures.chance,
        "p_value": figures.p_value,
        "occurrences": [
            [OccurrenceEvent(name, timestamp(time), probability) for name, time, probability in sighting]
            for sighting in figures.sightings
        ],
        "typical_gaps": _seconds(chain.steps, figures.gaps),
        "summary": summary,
        "probability_error": figures.probability_error or None,
        "expected_count_error": figures.count_error or None,
        "usual_count": incident.usual,
        "routine": incident.routine and incident.routine.episode,
        "usual_gaps": incident.routine and _seconds(incident.routine.steps, incident.usual_gaps),
    }


def _seconds(steps: tuple[tuple[str, ...], ...], gaps: list[int]) -> list[float]:
    """A gap for each two neighbouring types. That within a step is 0."""
    if len(gaps) != len(steps) - 1:
        return []
    within = [[0.0] * (len(step) - 1) for step in steps]
    return [
        *within[0],
        *(x for gap, ties in zip(gaps, within[1:], strict=True) for x in (gap / SECOND, *ties)),
    ]
