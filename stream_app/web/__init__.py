"""What a worker serves over HTTP: the page, /metrics and the health checks. All of it is read-only."""

from importlib.resources import files

import msgspec
from aiohttp import web

from stream_app.model.text import Descriptions
from stream_app.telemetry.exporter import CONTENT_TYPE
from stream_app.telemetry.monitor import Monitor
from stream_app.web.views import Views

_STATIC = files(__name__) / "static"
_TYPES = {"html": "text/html", "svg": "image/svg+xml", "css": "text/css", "js": "text/javascript"}

_VIEWS = {
    "/state.json": Views.overview,
    "/problem.json": Views.problem,
    "/incident.json": Views.incident,
    "/source.json": Views.source,
    "/drops.json": Views.drops,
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


def routes(monitor: Monitor, descriptions: Descriptions | None = None) -> list[web.RouteDef]:
    async def view(request: web.Request) -> web.Response:
        answer = _VIEWS[request.path](Views(monitor, descriptions or {}, request.query))
        return web.Response(
            body=msgspec.json.encode(answer), content_type="application/json", headers=_HEADERS
        )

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
        _static("/", "index.html"),
        *(_static(f"/{file.name}", file.name) for file in _STATIC.iterdir()),
        *(web.get(path, view) for path in _VIEWS),
        web.get("/metrics", metrics),
        web.get("/-/healthy", healthy),
        web.get("/-/ready", ready),
    ]


def _static(path: str, name: str) -> web.RouteDef:
    body, content_type = (_STATIC / name).read_bytes(), _TYPES.get(name.rpartition(".")[2])

    async def serve(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)

    return web.get(path, serve)
