"""Asks the cluster about topics, and creates them."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from aiokafka import AIOKafkaClient, errors
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest
from aiokafka.protocol.metadata import MetadataRequest

from stream_app.errors import Failure
from stream_app.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)


async def count_partitions(client: AIOKafkaClient, topics: Sequence[str]) -> dict[str, int]:
    """The number of partitions of each of `topics` that exists. Asking does not create them."""
    request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
    counts = {}
    for code, topic, _, partitions, *_ in (await _ask(client, request)).topics:
        if errors.for_code(code) is errors.TopicAuthorizationFailedError:
            raise Failure(f"the broker does not let this client use topic {topic}. Check its ACLs")
        if partitions:
            counts[topic] = len(partitions)
    return counts


async def ensure_topics(
    client: AIOKafkaClient, settings: KafkaSettings, wanted: Mapping[str, Mapping[str, str]], partitions: int
) -> dict[str, int]:
    counts = await count_partitions(client, list(wanted))
    if missing := {topic: config for topic, config in wanted.items() if topic not in counts}:
        await _create(client, missing, partitions, settings.replication_factor)
        # Brokers learn of a new topic a moment after the controller.
        for _ in range(300):
            if len(counts := await count_partitions(client, list(wanted))) == len(wanted):
                break
            await asyncio.sleep(0.1)
        else:
            raise Failure(f"the broker created {', '.join(missing)} but does not list them all")
        if not settings.replication_factor:
            await _warn_of_one_copy(client, next(iter(missing)))
    return counts


async def _create(
    client: AIOKafkaClient, configs: Mapping[str, Mapping[str, str]], partitions: int, copies: int | None
) -> None:
    topics: list[tuple[object, ...]] = [
        (topic, partitions, copies or -1, [], list(config.items())) for topic, config in configs.items()
    ]
    controller = client.cluster.controller
    response = await _ask(
        client, CreateTopicsRequest(topics, 30_000, False), controller and controller.nodeId
    )
    created = []
    for topic, code, message in response.topic_errors:
        if not code:
            created.append(topic)
        elif errors.for_code(code) is not errors.TopicAlreadyExistsError:
            raise Failure(f"cannot create topic {topic}: {message or errors.for_code(code).__name__}")
    if created:
        log.info("Created %s, with %d partitions.", ", ".join(created), partitions)


async def _warn_of_one_copy(client: AIOKafkaClient, topic: str) -> None:
    metadata = await _ask(client, MetadataRequest([topic], allow_auto_topic_creation=False))
    copies = {len(partition[3]) for described in metadata.topics for partition in described[3]}
    if len(metadata.brokers) > 1 and copies == {1}:
        log.warning(
            "The broker's default gave the new topics one copy each, so losing one broker loses data. "
            "Delete them and set replication_factor."
        )


async def topic_configs(client: AIOKafkaClient, topics: Sequence[str]) -> dict[str, dict[str, str]]:
    keys = ["cleanup.policy", "max.message.bytes"]
    request = DescribeConfigsRequest([(ConfigResourceType.TOPIC, topic, keys) for topic in topics], False)
    configs = {}
    for code, _, _, topic, entries in (await _ask(client, request)).resources:
        if not code:
            configs[topic] = {key: value for key, value, *_ in entries}
        elif errors.for_code(code) is errors.TopicAuthorizationFailedError:
            log.warning("This client may not read the settings of topic %s, so they go unchecked.", topic)
    return configs


async def _ask(client: AIOKafkaClient, request: object, node: int | None = None) -> Any:
    node = client.get_random_node() if node is None else node
    if not await client.ready(node):
        broker = client.cluster.broker_metadata(node)
        raise Failure(
            f"the broker says that it is at {broker.host}:{broker.port}, which cannot be reached from here. "
            "Check its advertised.listeners"
        )
    return await client.send(node, request)
