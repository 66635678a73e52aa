"""Tokens for OAUTHBEARER logins: from an OIDC provider's client credentials grant, or signed for Amazon MSK.

Every connection logs in for itself, so all share one token until it is near its end.
"""

import asyncio
import base64
import http.client
import ssl
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode

import msgspec
from aiokafka.abc import AbstractTokenProvider
from aiokafka.conn import AIOKafkaConnection, OAuthAuthenticator

from stream_app.errors import Failure, optional_module
from stream_app.kafka.client.interface import LoginRefused

#: The share of its lifetime after which a token is replaced.
_RENEW_AT = 0.8
_HTTP_SECONDS = 4
_MAX_ANSWER_BYTES = 2**20


class _Token(msgspec.Struct):
    """RFC 6749, section 5.1. A provider need not say how many seconds its token lasts."""

    access_token: str
    expires_in: float = 60


class _OAuthError(msgspec.Struct):
    error: str


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """`issue` blocks until it has a new token, or raises a `Failure`."""

    def __init__(self, issue: Callable[[], _Token], extensions: str | None = None) -> None:
        self._issue = issue
        self._extensions = dict(pair.split("=", 1) for pair in extensions.split(",")) if extensions else {}
        self._lock = threading.Lock()
        self._token, self._renew_at, self._expires_at = "", 0.0, 0.0

    async def token(self) -> str:
        return await asyncio.to_thread(self._current)

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def _current(self) -> str:
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                try:
                    token = self._issue()
                except Failure:
                    # The old token bridges a short outage of its provider.
                    if now >= self._expires_at:
                        raise
                    self._renew_at = (time.time() + self._expires_at) / 2
                else:
                    self._token, self._expires_at = token.access_token, now + token.expires_in
                    self._renew_at = now + _RENEW_AT * token.expires_in
            return self._token


class _TokenLogin(OAuthAuthenticator):  # type: ignore[misc]
    """A broker answers a bad token with a challenge (RFC 7628, section 3.2.2), and a good one with nothing.

    aiokafka takes both for a welcome. The broker then answers the next request with an empty result, which
    looks like a cluster with no topics. Acknowledging the challenge makes it refuse the login instead.
    """

    async def step(self, payload: bytes | None) -> Any:
        return (b"\x01", True) if payload else await super().step(payload)


class _Connection(AIOKafkaConnection):  # type: ignore[misc]
    """aiokafka's connection, which notices that its token was refused."""

    def authenticator_oauth(self) -> _TokenLogin:
        return _TokenLogin(sasl_oauth_token_provider=self._sasl_oauth_token_provider)


async def connect(host: str, port: int, **options: Any) -> AIOKafkaConnection:
    connection = _Connection(host, port, **options)
    await connection.connect()
    return connection


@cache
def oidc_tokens(
    url: str, client_id: str, secret: str, scope: str | None, extensions: str | None, ca_file: Path | None
) -> TokenProvider:
    """The provider's certificate may be signed by the system's authorities or by those in `ca_file`."""
    context = ssl.create_default_context()
    if ca_file:
        context.load_verify_locations(ca_file)
    form = urlencode({"grant_type": "client_credentials", **({"scope": scope} if scope else {})}).encode()
    # RFC 6749, section 2.3.1.
    login = base64.b64encode(f"{quote_plus(client_id)}:{quote_plus(secret)}".encode()).decode()

    def issue() -> _Token:
        request = urllib.request.Request(url, form, {"Accept": "application/json"})
        request.add_unredirected_header("Authorization", f"Basic {login}")
        try:
            with urllib.request.urlopen(request, timeout=_HTTP_SECONDS, context=context) as response:
                return msgspec.json.decode(response.read(_MAX_ANSWER_BYTES), type=_Token, strict=False)
        except HTTPError as error:
            raise _refusal(error, client_id) from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise Failure(f"cannot get a token from oauth_token_url: {cause}") from None
        except msgspec.DecodeError:
            raise Failure("the answer from oauth_token_url holds no access_token. Check the URL") from None

    return TokenProvider(issue, extensions)


def _refusal(error: HTTPError, client_id: str) -> Failure:
    cause = f"HTTP {error.code}"
    with error, suppress(OSError, http.client.HTTPException, msgspec.DecodeError):
        cause += f", {msgspec.json.decode(error.read(_MAX_ANSWER_BYTES), type=_OAuthError).error[:100]!r}"
    kind = LoginRefused if error.code in (400, 401, 403) else Failure
    return kind(f"oauth_token_url gave no token to sasl_username {client_id} ({cause})")


@cache
def msk_tokens(region: str) -> TokenProvider:
    """Signed with the AWS credentials that boto3 finds, as in the environment or an instance's role."""
    signer = optional_module("aws_msk_iam_sasl_signer.MSKAuthTokenProvider", "msk", "aws_region")

    def issue() -> _Token:
        try:
            token, expires_ms = signer.generate_auth_token(region)
        except Exception as error:
            # With no credentials, the signer fails with whatever their absence happens to cause.
            raise Failure(
                f"cannot sign in to MSK with this machine's AWS credentials ({type(error).__name__}). "
                "Check AWS_PROFILE, AWS_ACCESS_KEY_ID or the role"
            ) from None
        return _Token(token, expires_ms / 1000 - time.time())

    return TokenProvider(issue)
