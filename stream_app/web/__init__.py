"""What a worker serves over HTTP: the page, /metrics and the health checks. All of it is read-only."""

from importlib.resources import files

import msgspec
from aiohttp import web

from stream_app.telemetry.exporter import CONTENT_TYPE
from stream_app.telemetry.monitor import Monitor
from stream_app.web.snapshot import snapshot

_FILES = {
    "/": ("index.html", "text/html"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/draw.js": ("draw.js", "text/javascript"),
}

# Names come from whoever writes to the topic. The page only ever sets them as text, and Trusted Types
# makes the browser refuse anything else.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def routes(monitor: Monitor) -> list[web.RouteDef]:
    async def state(request: web.Request) -> web.Response:
        body = msgspec.json.encode(snapshot(monitor, request.query.get("source", "")))
        return web.Response(body=body, content_type="application/json", headers=_HEADERS)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=monitor.exposition(), headers={**_HEADERS, "Content-Type": CONTENT_TYPE})

    async def healthy(_: web.Request) -> web.Response:
        if monitor.stalled:
            return web.Response(status=503, text="The processing loop has stalled.\n")
        return web.Response(text="Healthy.\n")

    async def ready(_: web.Request) -> web.Response:
        if not monitor.ready:
            return web.Response(status=503, text="Waiting for the broker, or restoring state.\n")
        return web.Response(text="Ready.\n")

    return [
        *(_static(path, name, content_type) for path, (name, content_type) in _FILES.items()),
        web.get("/state.json", state),
        web.get("/metrics", metrics),
        web.get("/-/healthy", healthy),
        web.get("/-/ready", ready),
    ]


def _static(path: str, name: str, content_type: str) -> web.RouteDef:
    body = (files(__name__) / "static" / name).read_bytes()

    async def serve(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)

    return web.get(path, serve)
