"""A real engine, fleet stage and monitor with no broker, and their routes on loopback."""

import asyncio
import threading
from contextlib import contextmanager

from aiohttp import web

from stream_app.engine.engine import Engine
from stream_app.engine.playback import catch_up
from stream_app.fleet.stage import FleetStage
from stream_app.ingest.tables.dimension import load_dimension
from stream_app.settings import Settings
from stream_app.telemetry.monitor import Monitor
from stream_app.web import routes
from tests.support import faults


class Worker:
    def __init__(self, **settings):
        self.settings = Settings(**faults.SETTINGS | settings)
        self.engine = Engine(self.settings, load_dimension(self.settings))
        self.fleet = FleetStage(self.engine.config)
        self.now = faults.START
        self.monitor = Monitor(self.settings, lambda: self.now)
        self.monitor.assigned(0, {}, 0.0)
        self.monitor.progress(0, 0, True)
        self.monitor.ready = self.monitor.deployment.known = True
        self._loop = None

    def feed(self, *batches):
        for batch in batches:
            self.now = int(batch.time.max())
            step = catch_up(self.engine, self.engine.step(batch, batch.time, self.now), self.now)
            self.report(self.fleet.follow(step))

    def report(self, step):
        self.fleet.start_paging(lambda source: True)
        statuses = self.fleet.take_statuses()

        def tell():
            monitor = self.monitor
            monitor.stepped(0, step, 0.01)
            monitor.deployment.add(step.records)
            monitor.heard_problems({key: each for key, each in (monitor.problems | statuses).items() if each})

        if self._loop:
            self._loop.call_soon_threadsafe(tell)
        else:
            tell()

    @contextmanager
    def serving(self):
        """Yields the port."""
        application = web.Application()
        application.add_routes(routes(self.monitor, self.engine.config.descriptions))
        runner = web.AppRunner(application, shutdown_timeout=0.1)
        self._loop = loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
            asyncio.run_coroutine_threadsafe(web.TCPSite(runner, "127.0.0.1", 0).start(), loop).result()
            yield runner.addresses[0][1]
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
            self._loop = None
