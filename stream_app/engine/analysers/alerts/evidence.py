"""The `alert.*` records: what was seen, against what chance explains. They never name a cause."""

from pfse.episodes.results import Episode
from pfse.episodes.surprise import Surprise
from stream_app.engine.analysers.alerts.incident import Fields, Incident
from stream_app.engine.analysers.alerts.look import Look
from stream_app.model.records import timestamp
from stream_app.settings.values import SECOND, format_duration

SHOWN = 3


def sightings(look: Look, episode: Episode, most: int = SHOWN) -> Fields:
    """A record's `occurrences`, the latest of the likelier ones with the oldest first, and `typical_gaps`."""
    found, events = look.scene.occurrences(episode), look.scene.events
    if not len(found.weights):
        return {"occurrences": [], "typical_gaps": []}
    likely = found.rows if len(found.rows) <= most else found.rows[found.weights >= found.weights.mean() / 2]
    return {
        "occurrences": [
            [
                {
                    "type": step,
                    "time": timestamp(int(events.times[row])),
                    "probability": float(events.probabilities[row]),
                }
                for step, row in zip(episode, rows, strict=True)
            ]
            for rows in likely[-most:]
        ],
        "typical_gaps": (found.typical_gaps() / SECOND).tolist(),
    }


def about(count: float) -> str:
    if count < 0.1:
        return "fewer than 0.1" if count else "0"
    return f"about {count:,.0f}" if count >= 3 else f"about {count:.1f}"


def report(kind: str, incident: Incident, look: Look, ending: str = "") -> Fields:
    """An alert with the figures of `look`'s window. `ending` says why a resolved incident is over."""
    window, name = look.window, incident.name
    found = look.found(name)
    count, chance, p_value = Surprise.of(found.expected_count, look.verdict(name))
    subject = f"On {window.source}, {' → '.join(name)}"
    times = f"{about(count)} times in the last {format_duration(window.end - window.start)}"
    if ending:
        summary = f"{subject} {ending}: it occurred {times}."
    elif incident.usual is None:
        summary = f"{subject} occurred {times}, against {about(chance)} by chance."
    else:
        summary = f"{subject} occurred {times}, against {about(incident.usual)} usually."
    record: Fields = dict(
        kind=kind,
        id=window.id(kind, incident.id),
        source=window.source,
        window_start=timestamp(window.start),
        window_end=timestamp(window.end),
        incident=incident.id,
        started=timestamp(incident.started),
        reason="new" if incident.usual is None else "rate",
        episode=list(name),
        probability=found.probability,
        expected_count=count,
        chance_count=chance,
        p_value=p_value,
        **(incident.last_seen if ending else sightings(look, name)),
        summary=summary,
    )
    if found.probability_error:
        record["probability_error"] = found.probability_error
    if incident.usual is not None:
        record["usual_count"] = incident.usual
    return record
