"""`pfse send`: a file's events to the input topic."""

import asyncio
from pathlib import Path

import click
import numpy as np

from stream_app.cli.loading import files_argument, load
from stream_app.cli.options import with_settings
from stream_app.cli.output.feedback import progress, say
from stream_app.cli.output.summary import counted
from stream_app.cli.output.text import printable
from stream_app.kafka import logs
from stream_app.kafka.sending import send
from stream_app.kafka.topics import TopicNames
from stream_app.settings import InputSettings, KafkaSettings, PlanSettings, Settings


@click.command()
@files_argument
@with_settings(KafkaSettings, InputSettings, PlanSettings)
def command(files: tuple[Path, ...], settings: Settings) -> None:
    """Produce the events of FILE to the input topic, in time order and keyed by source.

    The whole file is checked before anything is sent. The service reads these records whatever its own
    field mapping.
    """
    logs.configure(printable)
    loaded = load(files, settings)
    batch, rejected = loaded.batch, loaded.rejected
    with progress("Sending", len(batch)) as advance:
        asyncio.run(send(settings, batch.take(np.argsort(batch.time, kind="stable")), advance))
    sources = counted(len(np.unique(batch.source)), "source")
    say(f"Sent {counted(len(batch), 'event')} of {sources} to {TopicNames.of(settings).input}.")
    if rejected:
        say("Left out: " + ", ".join(f"{count:,} {reason}" for reason, count in rejected.most_common()))
