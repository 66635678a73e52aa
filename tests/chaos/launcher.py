"""`pfse serve` with crash points patched in. Workers are forked from a process that has imported this.

A worker looks for a file of orders at each point. If that names the point, it sends itself the signal.
"""

import os
import signal
from itertools import islice
from pathlib import Path

from aiokafka import AIOKafkaProducer

import stream_app.kafka.app
import stream_app.kafka.worker
import stream_app.web  # noqa: F401
from pfse.synthetic import plant
from stream_app import Pipeline
from stream_app.cli.main import main
from stream_app.kafka.client import reader, writer
from stream_app.model.batch import Batch, concatenate
from tests.chaos.campaign import ENGINE


def serve(arguments, log, orders, transactions):
    with Path(log).open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if not transactions:
        _take_out_transactions()
    _place_crash_points(Path(orders))
    main(["serve", *arguments], prog_name="pfse")


def _place_crash_points(orders):
    deliver, commit, fetch = writer.deliver, AIOKafkaProducer.commit_transaction, reader.PartitionReader.fetch
    publishing = set()

    def ordered(point):
        return orders.exists() and orders.read_text().startswith(f"{point} ")

    def reach(point):
        if ordered(point):
            name = orders.read_text().split()[1]
            orders.unlink()
            os.kill(os.getpid(), signal.Signals[name])

    async def deliver_with_points(producer, messages):
        # Only a commit that publishes something can show a loss or a repeat.
        publishing.discard(producer)
        if not any(place.topic.endswith(".metrics") for place in messages):
            return await deliver(producer, messages)
        publishing.add(producer)
        reach("mined")
        for point, state in (("records_written", False), ("state_written", True)):
            if ordered(point):
                half = {p: some for p, some in messages.items() if p.topic.endswith(".state") == state}
                await deliver(producer, half)
                reach(point)
                messages = {p: some for p, some in messages.items() if p not in half}
        await deliver(producer, messages)
        return reach("all_written")

    async def commit_with_points(producer):
        if producer in publishing:
            reach("offsets_written")
        await commit(producer)
        if producer in publishing:
            reach("committed")

    async def fetch_with_point(self, *arguments):
        fetched = await fetch(self, *arguments)
        if self.place.topic.endswith(".state"):
            reach("restoring")
        return fetched

    writer.deliver = deliver_with_points
    AIOKafkaProducer.commit_transaction = commit_with_points
    reader.PartitionReader.fetch = fetch_with_point


def _take_out_transactions():
    open_producer = writer.open_producer

    async def nothing(*_):
        pass

    writer.open_producer = lambda options: open_producer(options | {"transactional_id": None})
    for method in ("begin_transaction", "send_offsets_to_transaction", "commit_transaction"):
        setattr(AIOKafkaProducer, method, nothing)


def _load_kernels():
    """Once here, instead of once in every worker."""
    feed = concatenate([Batch.of(hour) for hour in islice(plant.endless(0, sources=1), 2)])
    for _ in Pipeline(**ENGINE | {"threads": 1}).replay(feed):
        pass


_load_kernels()
