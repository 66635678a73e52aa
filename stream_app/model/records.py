"""What the engine publishes: JSON objects with a kind and an id that a rerun would give them again."""

import base64
import hashlib
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import msgspec

from pfse import Found

Record = dict[str, Any]

#: The last part of the topic's name, for the first part of a record's kind.
TOPICS = {
    "episode": "episodes",
    "alert": "alerts",
    "window": "metrics",
    "plan": "plans",
    "event": "dead-letter",
}

#: How much of a rejected payload is kept. Escaped as JSON it still fits the broker's default record limit.
KEPT_BYTES = 64 * 1024

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def topic_of(record: Record) -> str:
    return TOPICS[record["kind"].partition(".")[0]]


def make_id(*parts: object) -> str:
    """An id that depends on `parts` alone."""
    return hashlib.blake2b(msgspec.msgpack.encode(parts), digest_size=16).hexdigest()


@lru_cache(maxsize=4096)
def timestamp(nanoseconds: int) -> str:
    """RFC 3339 in UTC, with as many groups of three decimals as the time needs."""
    seconds, rest = divmod(int(nanoseconds), 10**9)
    fraction = f".{rest:09d}".removesuffix("000").removesuffix("000").removesuffix(".000")
    return f"{_EPOCH + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}{fraction}Z"


def figures(found: Found) -> Record:
    """An episode and its numbers as fields. An error is there only for a number that is not exact."""
    errors = {
        "probability_error": found.probability_error,
        "expected_count_error": found.expected_count_error,
    }
    return {
        "episode": list(found.episode),
        "probability": found.probability,
        "expected_count": found.expected_count,
        **{name: error for name, error in errors.items() if error},
    }


def rejected(
    reason: str, detail: str, origin: dict[str, object], original: bytes, source: str | None
) -> Record:
    """An `event.rejected` record. `origin` says where the event came from, and no two events share it."""
    record: Record = {"kind": "event.rejected", "id": make_id("event.rejected", origin)}
    if source is not None:
        record["source"] = source
    record |= {"reason": reason, "detail": detail, "origin": origin}
    kept = original[:KEPT_BYTES]
    try:
        record["original"] = kept.decode()
    except UnicodeDecodeError:
        record["original_base64"] = base64.b64encode(kept).decode()
    if len(original) > KEPT_BYTES:
        record["original_length"] = len(original)
    return record
