"""`pfse demo`: the service's engine, page and metrics on simulated feeds, with no broker.

The feeds have their own clock. It first runs flat out through the warm-up, then at `--speed`. A machine
that cannot keep up slows that clock down, so no backlog builds.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable

import click

from stream_app import web
from stream_app.cli.options import with_settings
from stream_app.cli.output.feedback import announce_compiling, say
from stream_app.cli.output.text import print_json_lines
from stream_app.cli.service.demo.narration import Narrator
from stream_app.cli.service.demo.scenes import Scene, scenes
from stream_app.engine.result import StepResult
from stream_app.kafka import app
from stream_app.settings import Settings
from stream_app.settings.values import HOUR, MINUTE, SECOND, parse_duration
from stream_app.settings.web import WebSettings
from stream_app.telemetry.monitor import Monitor

#: Seconds between steps, and the most feed time in one.
_TICK = 0.25
_LONGEST_STEP = 5 * MINUTE
_WARM_UP = HOUR

#: A feed with no very dense burst in its first hours. One takes seconds to mine, which would delay the start.
_SEED = 8


class _Demo:
    """Each scene is shown as a partition."""

    def __init__(self, settings: Settings, seed: int, show: Callable[[Scene, StepResult], None]) -> None:
        self._start = self._now = time.time_ns() // HOUR * HOUR - _WARM_UP
        self._scenes = scenes(seed, self._start)
        self._show = show
        self.monitor = Monitor(settings, lambda: self._now)

    async def play(self, stop: asyncio.Event, speed: float, seconds: float) -> None:
        for partition in range(len(self._scenes)):
            self.monitor.assigned(partition, {}, 0)
            self.monitor.progress(partition, 0, True)
        say("Learning what is routine from the feed's first hour.")
        while self._now < self._start + _WARM_UP and not stop.is_set():
            await self._advance(_LONGEST_STEP)
        self.monitor.ready = self.monitor.deployment.known = True
        if not stop.is_set():
            say(f"Playing at {speed:g} times real time. Times are the feed's, in UTC. Ctrl-C stops.")
        began = last = time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), last + _TICK - time.monotonic())
            now = time.monotonic()
            if stop.is_set() or now - began >= seconds:
                return
            await self._advance(int(min((now - last) * speed * SECOND, _LONGEST_STEP)))
            last = now

    async def _advance(self, by: int) -> None:
        self._now += by
        for partition, scene in enumerate(self._scenes):
            began = time.monotonic()
            step = await asyncio.to_thread(scene.advance, self._now)
            self.monitor.stepped(partition, step, time.monotonic() - began)
            self.monitor.deployment.add(step.records)
            problems = {**self.monitor.problems, **scene.pipeline.fleet.take_statuses()}
            self.monitor.heard_problems({key: status for key, status in problems.items() if status})
            self.monitor.beat()
            # A reader that stops reading must not freeze the page.
            await asyncio.to_thread(self._show, scene, step)


def _print_records(_: Scene, step: StepResult) -> None:
    print_json_lines(step.records)


def _duration(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.option(
    "--duration", callback=_duration, metavar="TIME", help="Stop after playing this long, as in 30s."
)
@click.option(
    "--speed", type=click.IntRange(1, 1000), default=300, show_default=True, help="Feed seconds to a second."
)
@click.option("--seed", type=click.IntRange(0), default=_SEED, show_default=True, help="Chooses the feed.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["text", "jsonl"]),
    default="text",
    show_default=True,
    help="The story in a few lines, or every record that the service would publish.",
)
@with_settings(WebSettings)
def command(duration: int | None, speed: int, seed: int, format_: str, settings: Settings) -> None:
    """Watch a simulated plant, in which faults keep being planted, in the terminal and on the live page."""
    announce_compiling()
    # The app logs the page's address.
    logging.basicConfig(format="%(message)s")
    app.log.setLevel(logging.INFO)
    demo = _Demo(settings, seed, Narrator().tell if format_ == "text" else _print_records)
    seconds = math.inf if duration is None else duration / SECOND
    app.run(settings, web.routes(demo.monitor), lambda stop: demo.play(stop, speed, seconds))
