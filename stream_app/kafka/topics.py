"""The topics: their names, the settings they are created with, and what an existing one must be like."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stream_app.errors import BadInput
from stream_app.kafka.client.admin import (
    TopicConfig,
    add_partitions,
    check_coordinators,
    count_partitions,
    ensure_topics,
    topic_configs,
)
from stream_app.kafka.client.connection import client_options, open_client
from stream_app.kafka.client.failover import Client
from stream_app.kafka.client.interface import TopicPartition
from stream_app.kafka.client.writer import transactional_id
from stream_app.model.records import TOPICS
from stream_app.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

#: No batch that the service writes is larger than this.
LARGEST_BATCH = 1_000_000

_MIB = 2**20
_DAY_MS = 86_400_000

# Managed services forbid or bound all of these but the cleanup policy, and each does so in its own way.
_STAMPED = {"message.timestamp.type": "LogAppendTime"}
_WRITTEN = {**_STAMPED, "max.message.bytes": str(_MIB + 12)}
_SEGMENT = {"segment.bytes": str(64 * _MIB)}
_INPUT = TopicConfig({"cleanup.policy": "delete"}, _STAMPED)
_OUTPUT = TopicConfig({"cleanup.policy": "delete"}, _WRITTEN)
# Its reader deletes what it has committed, so nothing has to expire unread.
_FORWARD = TopicConfig(
    {"cleanup.policy": "delete"}, {**_WRITTEN, **_SEGMENT, "retention.ms": "-1", "retention.bytes": "-1"}
)
# Only closed segments are compacted, so they close early. Tombstones need only outlast a restore.
_STATE = TopicConfig(
    {"cleanup.policy": "compact"},
    {
        **_WRITTEN,
        **_SEGMENT,
        "segment.ms": str(10 * 60_000),
        "min.cleanable.dirty.ratio": "0.3",
        "delete.retention.ms": str(60 * 60_000),
    },
)

#: The least that a topic may keep whose records exist nowhere else until they are read. Some services
#: allow no more than a day.
_LEAST_RETENTION = {"retention.ms": _DAY_MS, "retention.bytes": 1024 * _MIB}


@dataclass(frozen=True, slots=True)
class TopicNames:
    """`outputs` maps the last part of an output topic's name to the whole.

    Every worker reads `status` and `accepted`, of which only partition 0 is used.
    """

    input: str
    state: str
    forward: str
    status: str
    accepted: str
    outputs: Mapping[str, str]

    @classmethod
    def of(cls, settings: KafkaSettings) -> "TopicNames":
        name = settings.name
        outputs = {suffix: f"{name}.{suffix}" for suffix in TOPICS}
        state, forward, status, accepted = (f"{name}.{s}" for s in ("state", "forward", "status", "accepted"))
        names = cls(settings.events_topic, state, forward, status, accepted, outputs)
        if names.input in (*names.written, names.accepted):
            raise BadInput(f"input_topic {names.input} is one of the topics that the service writes")
        return names

    @property
    def written(self) -> list[str]:
        return [self.state, self.forward, self.status, *self.outputs.values()]


class Topics(NamedTuple):
    """The topics as they exist. `counts` has each one's number of partitions."""

    names: TopicNames
    counts: Mapping[str, int]

    @property
    def partitions(self) -> int:
        return self.counts[self.names.input]


async def prepare_input(settings: KafkaSettings) -> int:
    """Create the input topic if it is missing. Returns its number of partitions."""
    topic = TopicNames.of(settings).input
    async with open_client(client_options(settings)) as client:
        return (await ensure_topics(client, settings, {topic: _INPUT}, settings.partitions))[topic]


async def prepare(settings: KafkaSettings) -> Topics:
    """Create the topics and partitions that are missing. Refuse what would lose data or hang."""
    names = TopicNames.of(settings)
    partitions = await prepare_input(settings)
    wanted = {names.state: _STATE, names.forward: _FORWARD} | dict.fromkeys(names.outputs.values(), _OUTPUT)
    shared = dict.fromkeys((names.status, names.accepted), _STATE)
    async with open_client(client_options(settings)) as client:
        existing = await count_partitions(client, [*wanted, *shared])
        # Before anything is created, so that a refusal leaves nothing behind.
        configs = await _check_configs(client, [names.input, *existing], wanted | shared)
        counts = {names.input: partitions, **await ensure_topics(client, settings, wanted, partitions)}
        counts |= await ensure_topics(client, settings, shared, 1)
        if short := [topic for topic in (names.state, names.forward) if counts[topic] < partitions]:
            counts |= await add_partitions(client, short, partitions)
        if created := [topic for topic in wanted | shared if topic not in existing]:
            await _check_configs(client, created, wanted | shared)
        first = TopicPartition(names.input, 0)
        await check_coordinators(client, settings.name, transactional_id(settings.name, first))
    if "compact" in configs.get(names.input, {}).get("cleanup.policy", ""):
        log.warning("Topic %s is compacted, so events that share a key can vanish unread.", names.input)
    return Topics(names, counts)


async def _check_configs(
    client: Client, topics: Sequence[str], wanted: Mapping[str, TopicConfig]
) -> dict[str, dict[str, str]]:
    configs = await topic_configs(client, topics)
    for topic in sorted(configs.keys() & wanted.keys()):
        _check_config(topic, configs[topic], wanted[topic])
    return configs


def _check_config(topic: str, config: Mapping[str, str], wanted: TopicConfig) -> None:
    policy = wanted.required["cleanup.policy"]
    if config.get("cleanup.policy", policy) != policy:
        raise BadInput(
            f"topic {topic} has cleanup.policy={config['cleanup.policy']}, which would lose records. "
            f"Set it to {policy}, or use another name"
        )
    if int(config.get("max.message.bytes", LARGEST_BATCH)) < LARGEST_BATCH:
        raise BadInput(
            f"topic {topic} has max.message.bytes={config['max.message.bytes']}. "
            f"Raise it to {LARGEST_BATCH} or more, or use another name"
        )
    for key, least in _LEAST_RETENTION.items():
        if wanted.tuning.get(key) == "-1" and 0 <= int(config.get(key, -1)) < least:
            raise BadInput(
                f"topic {topic} has {key}={config[key]}, so its records could be deleted unread. "
                f"Set it to -1, or where that is not allowed to {least} or more"
            )
