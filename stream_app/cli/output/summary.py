"""What a file command says on stderr when it is done."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from stream_app.cli.output.text import listed
from stream_app.engine.result import EventCounts, StepResult
from stream_app.model.records import AlertFiring, WindowMined
from stream_app.settings.values import DAY, SECOND


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_events(counts: EventCounts) -> list[str]:
    line = (
        f"Events: {counts.read:,} read, {counts.accepted:,} accepted, {counts.merged:,} merged, "
        f"{counts.rejected.total():,} rejected"
    )
    if reasons := ", ".join(f"{count:,} {reason}" for reason, count in counts.rejected.most_common()):
        line += f" ({reasons})"
    if not counts.accepted:
        return [line]
    tied = f"Tied times: {counts.tied / counts.accepted:.1%} of events"
    return [line, tied + " (equal times give no order)" * (counts.tied > 0)]


@dataclass(slots=True)
class Backtest:
    """What the service would have done with a file. Its length is that of the first timelines."""

    every: int
    counts: EventCounts = field(default_factory=EventCounts)
    kinds: Counter[str] = field(default_factory=Counter)
    firings: Counter[str] = field(default_factory=Counter)
    timelines: Counter[str] = field(default_factory=Counter)
    cut_windows: int = 0
    advice: str = ""
    first_end: str = ""
    last_end: str = ""

    def add(self, step: StepResult) -> None:
        self.counts.add(step.counts)
        self.timelines.update(step.timelines)
        self.kinds.update(record.kind for record in step.records)
        self.firings.update(record.source for record in step.records if isinstance(record, AlertFiring))
        windows = [record for record in step.records if isinstance(record, WindowMined)]
        self.cut_windows += sum(window.complete_to_length is not None for window in windows)
        self.advice = next((window.advice for window in windows if window.advice), self.advice)
        if ends := [window.window_end for window in windows if not window.timeline]:
            self.first_end = min(self.first_end or ends[0], *ends)
            self.last_end = max(self.last_end, *ends)

    def describe(self) -> list[str]:
        kinds, fired = self.kinds, self.firings.total()
        windows = f"Windows: {kinds['window.mined']:,} mined"
        if self.cut_windows:
            windows += f", {self.cut_windows:,} cut short by window_budget" + f" ({self.advice})" * bool(
                self.advice
            )
        alerts = f"Alerts: {fired:,} fired, {kinds['alert.updated']:,} updated, "
        alerts += f"{kinds['alert.resolved']:,} resolved"
        if self.last_end:
            length = datetime.fromisoformat(self.last_end) - datetime.fromisoformat(self.first_end)
            days = (length.total_seconds() * SECOND + self.every) / DAY
            period = f"{days:,.1f} days" if days >= 2 else f"{24 * days:.1f} hours"
            alerts += f"; {fired / days:,.1f} a day over {period}"
        episodes = f"Episodes: {kinds['episode.emerged']:,} emerged, {kinds['episode.faded']:,} faded"
        lines = [*describe_events(self.counts), windows, episodes, alerts]
        if self.timelines:
            lines.append(f"A wrong clock, two clocks or a backlog, mined apart: {listed(self.timelines)}")
        if noisiest := sorted(self.firings.items(), key=lambda pair: (-pair[1], pair[0]))[:5]:
            lines.append(
                "Noisiest sources: " + ", ".join(f"{source} ({count})" for source, count in noisiest)
            )
        return lines
