"""What a worker serves over HTTP: the page, /metrics and the health checks. All of it is read-only."""

from aiohttp import web

from stream_app.telemetry.exporter import CONTENT_TYPE
from stream_app.telemetry.monitor import Monitor


def routes(monitor: Monitor) -> list[web.RouteDef]:
    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=monitor.exposition(), headers={"Content-Type": CONTENT_TYPE})

    async def healthy(_: web.Request) -> web.Response:
        if monitor.stalled:
            return web.Response(status=503, text="The processing loop has stalled.\n")
        return web.Response(text="Healthy.\n")

    async def ready(_: web.Request) -> web.Response:
        if not monitor.ready:
            return web.Response(status=503, text="State is not restored yet.\n")
        return web.Response(text="Ready.\n")

    return [web.get("/metrics", metrics), web.get("/-/healthy", healthy), web.get("/-/ready", ready)]
