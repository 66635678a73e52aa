"""`pfse tail`: the records that the service has committed."""

import asyncio
import logging
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime

import click

from stream_app.cli.options import with_settings
from stream_app.cli.output.text import printable
from stream_app.errors import BadInput
from stream_app.kafka import logs
from stream_app.kafka.client.tailing import tail
from stream_app.kafka.topics import TopicNames
from stream_app.model.kinds import kinds_named
from stream_app.model.records import KINDS, Record, decode_record
from stream_app.model.text import json_without_controls
from stream_app.settings import KafkaSettings, Settings
from stream_app.settings.values import parse_duration


def _moment(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    with suppress(ValueError):
        return time.time_ns() - parse_duration(text)
    with suppress(ValueError, OverflowError):
        return _nanoseconds(text)
    raise click.BadParameter(f"{text!r} is neither a duration such as 2h nor a time such as 2026-03-01T08:00")


@click.command()
@click.argument("kind", required=False)
@click.option(
    "--follow/--no-follow",
    default=None,
    help="Wait for more at the end, or stop. It waits unless --to is given.",
)
@click.option(
    "--source", "sources", metavar="NAME", multiple=True, help="Only about this source. Repeatable."
)
@click.option(
    "--from", "start", callback=_moment, metavar="TIME", help="Only about events from this time on."
)
@click.option("--to", "end", callback=_moment, metavar="TIME", help="Only about events up to this time.")
@click.option(
    "--since",
    callback=_moment,
    metavar="TIME",
    help="Only what was published lately, as in 2h, or from a time on, as in 2026-03-01T08:00 (UTC).",
)
@with_settings(KafkaSettings)
def command(
    kind: str | None,
    follow: bool | None,
    sources: tuple[str, ...],
    start: int | None,
    end: int | None,
    since: int | None,
    settings: Settings,
) -> None:
    """Print committed records, oldest first: a line each on a terminal, and JSON Lines when piped.

    KIND is a topic, such as problems or dead-letter, or one kind of record, such as alert.firing. Without it,
    every output topic is read.
    """
    if start is not None and end is not None and start > end:
        raise BadInput("--from is later than --to")
    logs.configure(printable)
    outputs, out = TopicNames.of(settings).outputs, sys.stdout.buffer
    topics = list(outputs.values()) if kind is None else [outputs[KINDS[kinds_named(kind)[0]].topic]]
    readable = sys.stdout.isatty()

    def show(values: list[bytes]) -> None:
        for value in values:
            record = _parse(value)
            if (
                record
                and (kind not in KINDS or record.kind == kind)
                and _is_about(record, sources, start, end)
            ):
                out.write((describe(record).encode() if readable else json_without_controls(value)) + b"\n")
        out.flush()

    with suppress(KeyboardInterrupt):
        asyncio.run(tail(settings, topics, end is None if follow is None else follow, show, since))


def _is_about(record: Record, sources: tuple[str, ...], start: int | None, end: int | None) -> bool:
    """An alert or a problem is about all the time since it began, and other records about a window's end."""
    own = [getattr(record, name, None) for name in ("source", "example_source")] + getattr(
        record, "sources", []
    )
    if sources and not any(name in sources for name in own):
        return False
    if start is None and end is None:
        return True
    if not (last := getattr(record, "window_end", None)):
        return False
    first = getattr(record, "first_occurrence", None) or getattr(record, "started", last)
    return (start is None or start <= _nanoseconds(last)) and (end is None or _nanoseconds(first) <= end)


def _nanoseconds(text: str) -> int:
    moment = datetime.fromisoformat(text)
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 10**6) * 1000


def describe(record: Record) -> str:
    """A record as one line for people."""
    end, source = getattr(record, "window_end", "-"), record.key or "-"
    return printable(f"{end:<20}  {record.kind:<15}  {source}  {record.describe()}")


def _parse(value: bytes) -> Record | None:
    """None for what another program has written to an output topic."""
    with suppress(ValueError, RecursionError):
        return decode_record(value)
    logging.getLogger(__name__).warning("Skipped a record that the service did not write.")
    return None
