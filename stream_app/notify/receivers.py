"""Where notices go. A receiver's URL is a password, so no message here holds any part of it."""

import asyncio
import logging
import os
import ssl
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from urllib.parse import urlsplit

import aiohttp
import msgspec

from stream_app.errors import BadInput, optional_module
from stream_app.notify.notice import Notice
from stream_app.settings import Settings

#: Returns once the notice has been taken, and otherwise raises `Undelivered`.
Receiver = Callable[[Notice], Awaitable[None]]

_TIMEOUT_SECONDS = 15

#: Answers that find fault with one record, and so say nothing of the next.
_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.CONFLICT,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)

#: Apprise hands these services plain text as it is, and they read it as Markdown.
_READ_MARKDOWN = ("Discord", "Guilded", "Mattermost", "Revolt", "Ryver", "Zulip")


class Undelivered(Exception):
    """`refused` says that the receiver is up, and did not like this record."""

    def __init__(self, cause: str, refused: bool = False) -> None:
        super().__init__(cause)
        self.refused = refused


def receiver(url: str, settings: Settings) -> Receiver:
    if url.lower().startswith(("http://", "https://")):
        return Webhook(url, settings).send
    return AppriseService(url, settings).send


def link(notice: Notice, settings: Settings) -> str:
    """The address of the notice's view on the page."""
    host = f"[{settings.web_host}]" if ":" in settings.web_host else settings.web_host
    page = str(settings.page_url or f"http://{host}:{settings.web_port}")
    return f"{page.rstrip('/')}/#{notice.view}"


class Webhook:
    """POSTs the record. With `page_url` set it gains the field `link`, which is otherwise only a header."""

    def __init__(self, url: str, settings: Settings) -> None:
        try:
            parts = urlsplit(url)
            host, _ = parts.hostname, parts.port
        except ValueError:
            raise BadInput("the webhook's URL has a bad host or port") from None
        if not host:
            raise BadInput("the webhook's URL has no host")
        self._url, self._settings = url, settings

    async def send(self, notice: Notice) -> None:
        body, address = notice.record, link(notice, self._settings)
        if self._settings.page_url:
            body = msgspec.json.encode(msgspec.json.decode(body) | {"link": address})
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": notice.id,
            "Link": f'<{address}>; rel="alternate"',
        }
        timeout = aiohttp.ClientTimeout(_TIMEOUT_SECONDS)
        try:
            # A redirect would turn the POST into a GET, whose success says nothing of the record.
            async with (
                aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
                session.post(self._url, data=body, headers=headers, allow_redirects=False) as response,
            ):
                status = response.status
        except TimeoutError:
            raise Undelivered(f"no answer within {_TIMEOUT_SECONDS} s") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Undelivered(_cause(error)) from None
        if not 200 <= status < 300:
            raise Undelivered(f"it answered with status {status}", refused=status in _REFUSALS)


def _cause(error: Exception) -> str:
    """Why a request failed. The error's own text may quote the URL."""
    if isinstance(error, ssl.CertificateError):
        return "its certificate is not trusted"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name is not known"
    if isinstance(error, OSError) and not isinstance(error, ssl.SSLError) and error.errno:
        return os.strerror(error.errno)
    return type(error).__name__


class AppriseService:
    """Sends the summary, the link and the id as text. The title has no names: few services escape one."""

    def __init__(self, url: str, settings: Settings) -> None:
        apprise = optional_module("apprise", "notify", "a URL that is not http(s)")
        # They quote URLs and answers.
        for library in ("apprise", "urllib3"):
            logging.getLogger(library).setLevel(logging.CRITICAL + 1)
        if (service := apprise.Apprise.instantiate(url)) is None:
            raise BadInput(
                "the URL is neither http(s) nor one that Apprise can use, such as slack://A/B/C or "
                "mailtos://user:password@example.com"
            )
        self._apprise, self._settings = apprise.Apprise(service), settings
        self._markdown = service.resolve_format("text") == "markdown"
        self._reads_markdown = not self._markdown and str(service.service_name) in _READ_MARKDOWN

    async def send(self, notice: Notice) -> None:
        from apprise.conversion import convert_between

        summary = notice.summary
        if self._markdown or self._reads_markdown:
            # No escape stops a mention such as @channel, but a space of no width does.
            summary = summary.replace("@", "@\u200b")
        if self._reads_markdown:
            summary = convert_between("text", "markdown", summary)  # type: ignore[no-untyped-call]
        severity = f" ({notice.severity})" if notice.severity in ("info", "critical") else ""
        sent = await asyncio.to_thread(
            self._apprise.notify,
            body=f"{summary}\n{link(notice, self._settings)}\nid {notice.id}",
            title=f"{self._settings.name}: {notice.kind.replace('.', ' ')}{severity}",
            notify_type="success" if notice.closes else "failure" if notice.opens else "warning",
            body_format="text",
            timeout=_TIMEOUT_SECONDS,
        )
        if not sent:
            raise Undelivered("Apprise could not deliver it. To see why, try: apprise -vv -b test URL")
