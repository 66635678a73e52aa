"""Gives the service the orders of `pfse learn` and `pfse forget`. They wait in the forward topic for it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

import msgspec

from stream_app.engine.state.format import HEAD, unpack_head
from stream_app.errors import BadInput, Failure
from stream_app.kafka.client.admin import count_partitions
from stream_app.kafka.client.cluster import Cluster
from stream_app.kafka.client.connection import client_options, open_client, session
from stream_app.kafka.client.interface import Message, TopicPartition
from stream_app.kafka.client.writer import deliver, open_producer
from stream_app.kafka.repartition.messages import Forget, Learn
from stream_app.kafka.repartition.placement import home
from stream_app.kafka.task.task import read_state
from stream_app.kafka.topics import TopicNames, prepare
from stream_app.model.lessons import disagreement, terms_of
from stream_app.settings import KafkaSettings, Settings

_PATIENCE_SECONDS = 120


async def check_terms(settings: Settings) -> None:
    """Refuse settings under which a history would teach other things than the service counts."""
    state = TopicNames.of(settings).state
    async with session(settings):
        async with open_client(client_options(settings)) as client:
            if not await count_partitions(client, [state]):
                return
        async with Cluster(settings, ()).reader(TopicPartition(state, 0)) as reader:
            head = (await read_state(reader)).get(HEAD)
    terms = head and unpack_head(head).shape.terms
    if terms and (difference := disagreement(terms_of(settings), terms)):
        raise BadInput(f"{difference}. Give `pfse learn` the config that `pfse serve` has")


async def order(settings: KafkaSettings, orders: Iterable[Forget | Learn]) -> None:
    """The service's topics are created if it has yet to run."""
    async with session(settings):
        topics, messages = await prepare(settings), defaultdict(list)
        for each in orders:
            place = TopicPartition(topics.names.forward, home(each.name, topics.partitions))
            messages[place].append(Message(None, msgspec.msgpack.encode(each), []))
        async with open_producer(client_options(settings)) as producer:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await deliver(producer, messages)
            except TimeoutError:
                raise Failure(
                    f"Kafka at {settings.broker} stopped answering. It is safe to try again"
                ) from None
