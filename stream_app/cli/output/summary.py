"""What a command says on stderr when it is done."""

import difflib
from collections.abc import Iterable

from stream_app.engine.result import EventCounts


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_events(counts: EventCounts) -> list[str]:
    line = (
        f"Events: {counts.read:,} read, {counts.accepted:,} accepted, {counts.merged:,} merged, "
        f"{counts.rejected.total():,} rejected"
    )
    if reasons := ", ".join(f"{count:,} {reason}" for reason, count in counts.rejected.most_common()):
        line += f" ({reasons})"
    if counts.readings:
        gave = counted(counts.from_readings, "event")
        return [line, f"Readings: {counts.readings:,} of those accepted, which gave {gave}"]
    if not counts.accepted:
        return [line]
    tied = f"Tied times: {counts.tied / counts.accepted:.1%} of events"
    return [line, tied + (" (equal times give no order)" if counts.tied > 0 else "")]


def spelling_hint(name: str, known: Iterable[str]) -> str:
    """What to say of a name that is not among the `known` ones."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"Did you mean {close[0]}?" if close else "Check the spelling."
