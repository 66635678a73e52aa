"""A real engine and monitor with no broker, and their routes on loopback."""

import asyncio
import threading
from contextlib import contextmanager

from aiohttp import web

from stream_app.engine.engine import Engine
from stream_app.engine.playback import catch_up
from stream_app.settings import Settings
from stream_app.telemetry.monitor import Monitor
from stream_app.web import routes
from tests.support import faults


class Worker:
    def __init__(self, **settings):
        self.settings = Settings(**faults.SETTINGS | settings)
        self.engine = Engine(self.settings)
        self.now = faults.START
        self.monitor = Monitor(self.settings, lambda: self.now)
        self.monitor.assigned(0, {}, 0.0)
        self.monitor.progress(0, 0, True)
        self.monitor.ready = True
        self._loop = None

    def feed(self, *batches):
        for batch in batches:
            self.now = int(batch.time.max())
            step = catch_up(self.engine, self.engine.step(batch, batch.time, self.now), self.now)
            if self._loop:
                self._loop.call_soon_threadsafe(self.monitor.stepped, 0, step, 0.01)
            else:
                self.monitor.stepped(0, step, 0.01)

    @contextmanager
    def serving(self):
        """Yields the port."""
        application = web.Application()
        application.add_routes(routes(self.monitor))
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
