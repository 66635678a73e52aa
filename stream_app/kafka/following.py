"""Keeps a worker's picture of the whole deployment up to date from the output topics."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress

from stream_app.errors import Failure
from stream_app.kafka.client.tailing import follow
from stream_app.kafka.topics import TopicNames
from stream_app.model.records import Record, decode_record
from stream_app.settings import Settings
from stream_app.telemetry.deployment import Deployment
from stream_app.telemetry.monitor import Monitor

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5


async def follow_deployment(settings: Settings, monitor: Monitor) -> None:
    """Runs until cancelled. Only the page depends on this, so no failure of it ends the worker."""
    outputs = TopicNames.of(settings).outputs
    topics = [outputs["alerts"], *([outputs["forecasts"]] if settings.forecasts else [])]
    while True:
        try:
            await _read_afresh(settings, topics, monitor)
        except Failure as failure:
            monitor.deployment.known = False
            log.warning("The page cannot follow the other workers' incidents: %s.", failure)
        await asyncio.sleep(_RETRY_SECONDS)


async def _read_afresh(settings: Settings, topics: list[str], monitor: Monitor) -> None:
    deployment = Deployment()

    def caught_up() -> None:
        # Not before, or the page would play the history back.
        deployment.known, monitor.deployment = True, deployment

    await follow(settings, topics, lambda values: deployment.add(_records(values)), caught_up)


def _records(values: list[bytes]) -> Iterator[Record]:
    for value in values:
        with suppress(ValueError, RecursionError):
            yield decode_record(value)
