"""The service's log: plain lines on stderr, and never more than a few of one kind in a minute."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

#: How many lines from one place in the code are written in one period.
BURST = 10
PERIOD = 60

_LONGEST_LINE = 1000


@dataclass(slots=True)
class _Burst:
    start: float
    lines: int = 0


class RateLimit(logging.Filter):
    """Drops lines past the burst. The first line of a later period says how many were dropped."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._periods: dict[tuple[str, int], _Burst] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        now = self._clock()
        period = self._periods.setdefault((record.pathname, record.lineno), _Burst(now))
        if now - period.start >= PERIOD:
            if period.lines > BURST:
                record.msg = f"{record.msg} ({period.lines - BURST:,} lines like this were left out)"
            period.start, period.lines = now, 0
        period.lines += 1
        return period.lines <= BURST


class _Formatter(logging.Formatter):
    def __init__(self, escape: Callable[[str], str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        self.converter = time.gmtime
        self._escape = escape

    def formatMessage(self, record: logging.LogRecord) -> str:
        return self._escape(super().formatMessage(record)[:_LONGEST_LINE])


def configure(escape: Callable[[str], str]) -> None:
    """Send the log to stderr. `escape` makes users' text harmless to a terminal."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(escape))
    handler.addFilter(RateLimit())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("stream_app").setLevel(logging.INFO)
