"""Asks the cluster about topics and transactions, and creates topics.

aiokafka's admin client would wait for a dead broker, so these requests go through the `Client`.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.client import CoordinationType
from aiokafka.protocol.admin import CreatePartitionsRequest, CreateTopicsRequest, DescribeConfigsRequest
from aiokafka.protocol.metadata import MetadataRequest

from stream_app.errors import Failure
from stream_app.kafka.client.connection import client_options, open_client
from stream_app.kafka.client.failover import Client
from stream_app.kafka.client.interface import TopicPartition
from stream_app.kafka.client.protocol import LeaderRequest
from stream_app.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

#: How long a new cluster gets to create the topics of its coordinators, in seconds.
COORDINATOR_SECONDS = 15

#: For each kind of coordinator: what it does, its topic, and the broker setting for that topic's copies.
_COORDINATORS = {
    CoordinationType.TRANSACTION: (
        "transactions",
        "__transaction_state",
        "transaction.state.log.replication.factor (3 by default) and transaction.state.log.min.isr",
    ),
    CoordinationType.GROUP: (
        "consumer groups",
        "__consumer_offsets",
        "offsets.topic.replication.factor (3 by default)",
    ),
}


class TopicConfig(NamedTuple):
    """A new topic's settings. It must have those that are `required`, and does without refused `tuning`."""

    required: Mapping[str, str]
    tuning: Mapping[str, str]


async def count_partitions(client: Client, topics: Sequence[str]) -> dict[str, int]:
    """The number of partitions of each of `topics` that exists. Asking does not create them."""
    counts = {}
    for code, topic, _, partitions, *_ in (await _metadata(client, topics)).topics:
        if errors.for_code(code) is errors.TopicAuthorizationFailedError:
            raise Failure(f"the broker does not let this client use topic {topic}. Check its ACLs")
        if partitions:
            counts[topic] = len(partitions)
    return counts


async def topic_id(client: Client, topic: str) -> bytes | None:
    """What tells a topic from an earlier one of its name. None if the broker cannot say so now."""
    request = LeaderRequest(TopicPartition(topic, 0))
    code, _, (found, _) = request.read(await client.ask_any(request))
    return None if code else found


async def try_asking(settings: KafkaSettings, ask: Callable[[Client], Awaitable[None]]) -> None:
    """For questions that can wait. If the broker does not answer, it returns with no error."""
    with suppress(errors.KafkaError):
        async with open_client(client_options(settings)) as client:
            await ask(client)


async def topic_configs(client: Client, topics: Sequence[str]) -> dict[str, dict[str, str]]:
    """The settings of those `topics` whose settings this client may read."""
    request = DescribeConfigsRequest([(ConfigResourceType.TOPIC, topic, None) for topic in topics], False)
    configs = {}
    for code, _, _, topic, entries in (await client.ask_any(request)).resources:
        if not code:
            configs[topic] = {key: value for key, value, *_ in entries if value is not None}
        elif errors.for_code(code) is errors.TopicAuthorizationFailedError:
            log.warning("This client may not read the settings of topic %s, so they go unchecked.", topic)
    return configs


async def ensure_topics(
    client: Client, settings: KafkaSettings, wanted: Mapping[str, TopicConfig], partitions: int
) -> dict[str, int]:
    """Create those of the topics that are missing. Returns the number of partitions of each."""
    counts = await count_partitions(client, list(wanted))
    if missing := {topic: config for topic, config in wanted.items() if topic not in counts}:
        await _Creator(client, partitions, settings.replication_factor).create(missing)
        counts |= await _await_partitions(client, list(missing), 1)
        if not settings.replication_factor:
            await _warn_of_one_copy(client, next(iter(missing)))
    return counts


async def add_partitions(client: Client, topics: Sequence[str], partitions: int) -> dict[str, int]:
    """Give each of the topics that many partitions in all. Returns the number that each then has."""
    request = CreatePartitionsRequest([(topic, (partitions, None)) for topic in topics], 30_000, False)
    # Another worker may have come first.
    for topic, cause in (await _ask_controller(client, request, errors.InvalidPartitionsError)).items():
        raise Failure(
            f"the input has {partitions} partitions, and topic {topic} cannot be given as many: {cause}. "
            "Add them yourself, or allow this client the operation Alter on it"
        )
    log.info("Gave %s %d partitions, as many as the input has.", ", ".join(topics), partitions)
    return await _await_partitions(client, topics, partitions)


async def _await_partitions(client: Client, topics: Sequence[str], least: int) -> dict[str, int]:
    """Brokers learn of new partitions a moment after the controller."""
    for _ in range(300):
        counts = await count_partitions(client, topics)
        if all(counts.get(topic, 0) >= least for topic in topics):
            return counts
        await asyncio.sleep(0.1)
    raise Failure(f"the broker created partitions of {', '.join(topics)} but does not list them all")


async def _ask_controller(client: Client, request: object, harmless: type) -> dict[str, str]:
    """Ask to change some topics. Returns the cause for each that is refused, unless it is `harmless`."""
    answers = (await client.ask_any(request)).topic_errors
    if any(errors.for_code(code) is errors.NotControllerError for _, code, _ in answers):
        # A cluster on ZooKeeper does not pass the request on to its controller.
        controller = (await _metadata(client, [])).controller_id
        answers = (await client.send(controller, request)).topic_errors
    return {
        topic: message or errors.for_code(code).__name__
        for topic, code, message in answers
        if code and errors.for_code(code) is not harmless
    }


async def check_coordinators(client: Client, group: str, transactional_id: str) -> None:
    """Fail if the cluster cannot run transactions or groups. aiokafka would wait for ever, in silence."""
    deadline = time.monotonic() + COORDINATOR_SECONDS
    for kind, key in ((CoordinationType.TRANSACTION, transactional_id), (CoordinationType.GROUP, group)):
        while not await _has_coordinator(client, kind, key):
            if time.monotonic() > deadline:
                job, topic, setting = _COORDINATORS[kind]
                metadata = await _metadata(client, [topic])
                if metadata.topics[0][3]:
                    break  # The topic exists, so this is an outage, which is waited for.
                raise Failure(
                    f"the cluster cannot run {job}: it has not created {topic}. Set its {setting} to no "
                    f"more than its number of brokers, which is {len(metadata.brokers)}"
                )
            await asyncio.sleep(0.2)


async def _has_coordinator(client: Client, kind: int, key: str) -> bool:
    try:
        await client.coordinator_lookup(kind, key)
    except errors.KafkaError as error:
        # Other errors, such as a missing ACL, are named where they stop the work.
        return not isinstance(error, errors.CoordinatorNotAvailableError)
    return True


class _Creator:
    def __init__(self, client: Client, partitions: int, copies: int | None) -> None:
        self._client, self._partitions, self._copies = client, partitions, copies or -1

    async def create(self, wanted: Mapping[str, TopicConfig]) -> None:
        full = {topic: {**config.required, **config.tuning} for topic, config in wanted.items()}
        if refused := await self._try(full):
            allowed = {topic: await self._allowed(topic, wanted[topic]) for topic in refused}
            for topic, cause in (await self._try(allowed)).items():
                raise Failure(f"cannot create topic {topic}: {cause}")
            for topic, config in allowed.items():
                if left_out := [f"{key}={value}" for key, value in full[topic].items() if key not in config]:
                    log.info(
                        "Topic %s does without %s, which the broker refuses.", topic, ", ".join(left_out)
                    )
        log.info("Created %s, with %d partitions.", ", ".join(wanted), self._partitions)

    async def _allowed(self, topic: str, config: TopicConfig) -> dict[str, str]:
        """The required settings, and the tuning that passes a trial. Refusals have no common wording."""
        allowed = dict(config.required)
        for key, value in config.tuning.items():
            if not await self._try({topic: allowed | {key: value}}, validate_only=True):
                allowed[key] = value
        return allowed

    async def _try(
        self, configs: Mapping[str, dict[str, str]], validate_only: bool = False
    ) -> dict[str, str]:
        """Ask for the topics. Returns the cause for each that is refused."""
        topics: list[tuple[object, ...]] = [
            (topic, self._partitions, self._copies, [], list(config.items()))
            for topic, config in configs.items()
        ]
        request = CreateTopicsRequest(topics, 30_000, validate_only)
        return await _ask_controller(self._client, request, errors.TopicAlreadyExistsError)


async def _warn_of_one_copy(client: Client, topic: str) -> None:
    metadata = await _metadata(client, [topic])
    copies = {len(partition[3]) for described in metadata.topics for partition in described[3]}
    if len(metadata.brokers) > 1 and copies == {1}:
        log.warning(
            "The broker's default gave the new topics one copy each, so losing one broker loses data. "
            "Delete them and set replication_factor."
        )


async def _metadata(client: Client, topics: Sequence[str]) -> Any:
    return await client.ask_any(MetadataRequest(list(topics), allow_auto_topic_creation=False))
