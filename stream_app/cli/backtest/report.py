"""The backtest as one page that needs no other file and asks no server for anything.

All text is in the markup, so it can be read where scripts are off, as in a mail program's preview. The one
script draws the occurrences with the live page's code, and the page's own policy lets no other run.
"""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from statistics import median

import jinja2
import msgspec
import numpy as np

from stream_app.cli.backtest.profile import FeedProfile
from stream_app.cli.backtest.summary import why_nothing_came_near
from stream_app.cli.backtest.tally import Backtest
from stream_app.cli.output.summary import counted
from stream_app.cli.output.text import printable
from stream_app.engine.result import RoutineView
from stream_app.model.findings import SILENCES
from stream_app.model.records import ProblemRecord, nanoseconds, timestamp
from stream_app.model.text import Descriptions, chain_text, duration_text, episode_text, listed, type_text
from stream_app.settings import Settings
from stream_app.settings.values import DAY, HOUR, MINUTE, SECOND, format_duration

_BARS = 120
_TICKS = 6
_THINNEST = 0.4
_STEPS = [
    *(n * unit for unit in (SECOND, MINUTE) for n in (1, 5, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 7, 14, 30, 61, 122, 365, 3650, 36500)),
]


class Axis:
    """Places times from 0 to 100 across the page."""

    def __init__(self, start: int, end: int) -> None:
        self.start, self.end = start, max(end, start + SECOND)

    def place(self, time: int | str) -> float:
        at = nanoseconds(time) if isinstance(time, str) else time
        return round(min(max(100 * (at - self.start) / (self.end - self.start), 0), 100), 2)

    def bar(self, start: int | str, end: int | str) -> dict[str, str]:
        """The attributes of a rectangle from `start` to `end`, wide enough to be seen."""
        left = min(self.place(start), 100 - _THINNEST)
        return {"x": f"{left}%", "width": f"{max(self.place(end) - left, _THINNEST):.2f}%"}

    def ticks(self) -> list[tuple[float, str]]:
        step = next(step for step in _STEPS if step * _TICKS >= self.end - self.start)
        shown = slice(10) if step >= DAY else slice(5, 16) if step >= MINUTE else slice(11, 19)
        times = range(-(-self.start // step) * step, self.end, step)
        return [(self.place(time), _clock(time)[shown]) for time in times if 4 < self.place(time) < 96]


def render(name: str, backtest: Backtest, profile: FeedProfile, descriptions: Descriptions) -> str:
    """The page for the input called `name`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "chain": lambda each: printable(episode_text(each.steps, getattr(each, "reason", ""), descriptions)),
        "type": lambda name: printable(type_text(name, descriptions)),
        "number": lambda value: f"{value:,.1f}" if isinstance(value, float) else f"{value:,}",
        "percent": lambda share: "–" if share is None else f"{share:.0%}",
        "seconds": lambda seconds: duration_text(seconds * SECOND),
        "drawing": lambda record: _drawing(record, descriptions),
        "clock": _clock,
        "counted": counted,
        "listed": listed,
        "printable": printable,
    }
    start, end = profile.extent()
    axis = Axis(start, end)
    heights = np.histogram((profile.times - float(start)), _BARS, (0, axis.end - start))[0]
    shared, own = files("stream_app") / "web" / "static", files(__package__) / "page"
    script = "".join(file.read_text("utf-8") for file in (shared / "draw.js", own / "report.js"))
    rules = backtest.settings.forecast_rules
    return environment.get_template("report.html").render(
        name=name,
        silences=SILENCES,
        backtest=backtest,
        profile=profile,
        axis=axis,
        length=duration_text(end - start),
        bars=(heights / max(heights.max(), 1)).round(3).tolist(),
        bar_length=duration_text((axis.end - start) / _BARS),
        most_in_bar=int(heights.max()),
        findings=list(profile.findings(backtest)),
        bare_codes=not descriptions and all(map(str.isdecimal, profile.types)),
        misses=backtest.nearest_misses(),
        nothing_near=why_nothing_came_near(backtest, descriptions),
        routines=_routines(backtest),
        rules=[(r, *backtest.forecast_scores[chain_text(r.steps), r.target]) for r in rules],
        settings=_settings(backtest.settings),
        style="".join(file.read_text("utf-8") for file in (shared / "page.css", own / "report.css")),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _clock(time: int | str) -> str:
    return (time if isinstance(time, str) else timestamp(time))[:19].replace("T", " ")


def _drawing(record: ProblemRecord, descriptions: Descriptions) -> str:
    """What `timeLines` in draw.js takes, as JSON."""
    episode = [type_text(name, descriptions) for name in record.episode]
    return msgspec.json.encode({"episode": episode, "occurrences": record.occurrences}).decode()


def _routines(backtest: Backtest) -> list[tuple[RoutineView, Sequence[str], float]]:
    """Each routine with its sources and its median count in a window, the most widespread first."""
    found = defaultdict(list)
    for source, view in sorted(backtest.views.items()):
        for routine in view.routines:
            found[routine.steps].append((routine, source))
    rows = [
        (each[0][0], [s for _, s in each], float(median(r.usual for r, _ in each))) for each in found.values()
    ]
    return sorted(rows, key=lambda row: (-len(row[1]), -row[2]))


def _settings(settings: Settings) -> dict[str, str]:
    """Those that decide what alerts. They are chosen by name, so a password can never reach a mailed page."""
    warm_up = settings.window if settings.warm_up is None else settings.warm_up
    lengths = {
        "window": settings.window,
        "every": settings.every,
        "max_span": settings.max_span,
        "warm_up": warm_up,
    }
    others = ("alert_count", "min_probability", "level")
    return {
        **{name: format_duration(length) for name, length in lengths.items() if length is not None},
        **({"debounce": format_duration(settings.debounce)} if settings.debounce else {}),
        **{name: str(value) for name in others if (value := getattr(settings, name)) is not None},
        **({"ignore": ", ".join(settings.ignore)} if settings.ignore else {}),
    }
