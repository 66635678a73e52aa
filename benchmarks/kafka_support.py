"""What the benchmarks on Kafka share: a broker of their own, and the plant feed in a topic."""

import asyncio
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deploy.kafka import LocalKafka, free_port
from stream_app.kafka.sending import send
from stream_app.model.batch import Batch
from stream_app.settings import KafkaSettings
from tests.support.kafka_site import Site


@contextmanager
def own_broker() -> Iterator[tuple[str, Path]]:
    """The address of a fresh broker, and a scratch folder."""
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "kafka.log").open("wb") as log:
        kafka = LocalKafka(Path(scratch, "kafka"), free_port())
        try:
            kafka.start(log)
            yield kafka.address, Path(scratch)
        finally:
            kafka.kill()


def fill(site: Site, batch: Batch, partitions: int = 4) -> None:
    """One event a record, as `pfse send` writes them."""
    asyncio.run(send(KafkaSettings(**site.settings, partitions=partitions), batch, lambda _: None))
