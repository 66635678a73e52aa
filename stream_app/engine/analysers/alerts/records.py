"""The `alert.*` records: what was seen, against what chance explains. They never name a cause."""

from typing import TypeVar

from stream_app.engine.analysers.window import Window
from stream_app.model.findings import LASTING, RARE, SILENCES, Figures, Finding
from stream_app.model.records import AlertRecord, Cause, timestamp
from stream_app.model.text import Descriptions, about, duration_text, fault_text, name_text
from stream_app.settings.values import SECOND

R = TypeVar("R", bound=AlertRecord)


def alert_record(
    kind: type[R],
    window: Window,
    incident: str,
    started: int,
    finding: Finding,
    text: str,
    cause: Cause | None = None,
) -> R:
    """A record of the incident with that id. Only one that resolves it has a `cause`."""
    figures = figures_of(window, finding)
    silent_since = timestamp(window.newest) if cause == "silent" else None
    record = window.record(
        kind,
        incident,
        incident=incident,
        started=timestamp(started),
        reason=finding.reason,
        episode=finding.steps.episode,
        together=finding.steps.together,
        max_span=None if figures.max_span is None else figures.max_span / SECOND,
        probability=figures.probability,
        expected_count=figures.count,
        chance_count=figures.chance,
        p_value=1.0 if finding.p_value is None else finding.p_value,
        occurrences=finding.examples,
        typical_gaps=finding.gaps,
        summary=text,
        probability_error=figures.probability_error or None,
        expected_count_error=figures.count_error or None,
        usual_count=figures.usual,
        routine=finding.routine and finding.routine.episode,
        usual_gaps=figures.usual_gaps,
        **({"cause": cause, "silent_since": silent_since} if cause else {}),
    )
    record.window_start = timestamp(figures.start)
    return record


def last_words(
    window: Window, finding: Finding, cause: Cause, ending: str | None, names: Descriptions
) -> str:
    """The sentence of `alert.resolved`. `ending` is how the detector says that the finding has stopped."""
    source, name = name_text(window.source), fault_text(finding.steps, finding.reason, names)
    if cause == "forgotten":
        return f"{source} has been forgotten, so {name} is no longer followed."
    if cause == "silent" and finding.reason not in SILENCES:
        return (
            f"{source} has been silent since {timestamp(window.newest)}, so nothing more is known of {name}."
        )
    if cause in ("stopped", "silent"):
        return f"On {source}, {ending or f'{name} has stopped'}."
    if finding.reason in (RARE, *LASTING):
        return f"On {source}, {name} is now {cause}."
    return f"On {source}, {name} is now {cause}: it occurred {count_text(window, finding)}."


def count_text(window: Window, finding: Finding) -> str:
    """A finding's count as in `about 9 times in the last 1h`."""
    figures = figures_of(window, finding)
    return f"{about(figures.count)} times in the last {duration_text(window.end - figures.start)}"


def figures_of(window: Window, finding: Finding) -> Figures:
    """A finding's exact numbers or, if its detector gave none, its count in the window."""
    return finding.figures or Figures(window.start, 1.0, finding.count, finding.usual, finding.usual)
