"""The Faust app: it starts the web server, then the work, and stops them in the other order.

Faust's own consumer, producer, tables and web views stay off. Its agents commit offsets apart from
what they publish, so the work brings its own Kafka clients, or none.
"""

import asyncio
import gc
import logging
import os
from collections.abc import Awaitable, Callable, Iterable

import faust
from aiohttp import web
from mode import Service

from stream_app.errors import Failure
from stream_app.kafka.signals import stop_on_signal
from stream_app.settings import Settings

Work = Callable[[asyncio.Event], Awaitable[None]]

log = logging.getLogger(__name__)
# Services report each start and stop, which is Faust's news and not the product's.
_faust_log = logging.getLogger("faust")


class _App(faust.App):  # type: ignore[misc]
    logger = _faust_log

    class BootStrategy(faust.App.BootStrategy):  # type: ignore[misc]
        enable_kafka = False
        enable_sensors = False

    async def on_first_start(self) -> None:
        """Faust would make a data folder here. All state is in Kafka."""


class _WebServer(Service):  # type: ignore[misc]
    logger = _faust_log

    def __init__(self, settings: Settings, routes: Iterable[web.RouteDef]) -> None:
        super().__init__()
        application = web.Application()
        application.add_routes(routes)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        self._host, self._port = settings.web_host, settings.web_port

    async def on_start(self) -> None:
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, self._host, self._port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise Failure(
                f"cannot serve the page on {self._host}:{self._port}: {cause}. Set web_host or web_port."
            ) from None
        host = f"[{self._host}]" if ":" in self._host else self._host
        log.info("The page is at http://%s:%d/", host, self._runner.addresses[0][1])

    async def on_stop(self) -> None:
        await self._runner.cleanup()


class _Job(Service):  # type: ignore[misc]
    """Runs the work. Stopping waits for it, since cancelling could cut a commit short."""

    logger = _faust_log

    def __init__(self, work: Work, stopping: asyncio.Event) -> None:
        super().__init__()
        self._work, self._stopping = work, stopping
        self.outcome: asyncio.Future[None]

    async def on_start(self) -> None:
        self.outcome = asyncio.ensure_future(self._work(self._stopping))
        self.outcome.add_done_callback(lambda _: self._stopping.set())

    async def on_stop(self) -> None:
        await asyncio.wait([self.outcome])


def run(settings: Settings, routes: Iterable[web.RouteDef], work: Work) -> None:
    """Run `work(stop)` beside the web server until it returns, and raise what it raises.

    SIGTERM or SIGINT sets `stop`. A second signal ends the process at once.
    """
    # A full collection walks all that Numba and Faust have loaded, and holds up every thread meanwhile.
    gc.freeze()
    asyncio.run(_run(settings, routes, work))


async def _run(settings: Settings, routes: Iterable[web.RouteDef], work: Work) -> None:
    # With no environment of its own, Faust would obey variables such as BROKER_URL and APP_DEBUG.
    app = _App(settings.name, env={}, loop=asyncio.get_running_loop())
    app.web_server(_WebServer(settings, routes))
    with stop_on_signal() as stop:
        job = _Job(work, stop)
        app.service(job)
        try:
            await app.start()
            await stop.wait()
        finally:
            await app.stop()
    job.outcome.result()
