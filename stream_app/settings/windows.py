"""Settings of windows, clocks and the limits on what is buffered."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from stream_app.settings.values import Duration, Group, PositiveDuration, format_duration, spelled


class WindowSettings(Group):
    """Windows"""

    window: PositiveDuration = spelled("1h", "How far back the service looks when it counts.")
    every: PositiveDuration = spelled(
        "1m", "How often the window moves on. With 5m, windows end at 10:00, 10:05 and so on."
    )
    lateness: Duration = spelled("30s", "How long after its end a window waits for delayed events.")
    keep_for: Duration | None = Field(
        None, description="How long an episode stays infrequent before it fades. Default: half of window."
    )
    forget_after: PositiveDuration = spelled(
        "7d", "After this much silence a source's events are dropped. Its routines are kept."
    )
    max_window_events: PositiveInt = Field(1_000_000, description="The most events of a source in a window.")
    max_window_types: PositiveInt = Field(2_000, description="The most types of a source in a window.")
    max_sources: PositiveInt = Field(100_000, description="The most sources in a worker.")

    @model_validator(mode="after")
    def _windows_cover_all_time(self) -> Self:
        if self.every > self.window:
            raise ValueError(
                f"every ({format_duration(self.every)}) is longer than window "
                f"({format_duration(self.window)}), so some events would be in no window"
            )
        return self
