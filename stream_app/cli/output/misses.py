"""Why a chain did not alert, in words."""

from stream_app.engine.result import Miss
from stream_app.model.records import timestamp
from stream_app.model.text import duration_text
from stream_app.settings import Settings


def why_not(miss: Miss, settings: Settings) -> str:
    """The figures behind the test that a near miss failed."""
    seen = f"{miss.hits:,} times in the {duration_text(miss.end - miss.start)} up to {timestamp(miss.end)}"
    match miss.failed:
        case "frequent":
            return (
                f"it was reported {seen}, but an alert needs {settings.alert_count} probably real ones in "
                f"{duration_text(settings.window)}, or twice as many over a longer time"
            )
        case "surprising":
            return (
                f"it came {seen}, and chance alone gives about {miss.chance:.1f} "
                f"(p-value {miss.p_value:.1g}, too high when so many chains are tested)"
            )
        case "not timers":
            return f"it came {seen}, but its types are steady timers that have drifted into step"
        case "not routine":
            return f"it came {seen}, but about as often before that"
