"""A real pipeline and monitor with no broker, and their routes on loopback."""

import asyncio
import threading
from contextlib import contextmanager

from aiohttp import web

from stream_app import Pipeline
from stream_app.telemetry.monitor import Monitor
from stream_app.web import routes
from tests.support import faults


class Worker:
    def __init__(self, **settings):
        self.pipeline = Pipeline(**faults.SETTINGS | settings, threads=1)
        self.settings, self.engine = self.pipeline.settings, self.pipeline.engine
        self.now = faults.START
        self.monitor = Monitor(self.settings, lambda: self.now)
        self.monitor.assigned(0, {}, 0.0)
        self.monitor.progress(0, 0, True)
        self.monitor.ready = self.monitor.deployment.known = True
        self._loop = None

    def feed(self, *batches):
        for batch in batches:
            self.now = int(batch.time.max())
            self.report(self.pipeline.step(batch, self.now, batch.time))

    def report(self, step):
        self.pipeline.fleet.start_paging(lambda source: True)
        statuses = self.pipeline.fleet.take_statuses()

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
