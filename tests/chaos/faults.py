"""The faults. Each returns once it has really happened, and leaves two or three workers at work."""

import time
from functools import partial
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import Any, NamedTuple

from aiokafka.admin import NewPartitions

from stream_app.engine.state.format import HEAD
from stream_app.kafka.client.interface import TopicPartition
from stream_app.kafka.client.writer import transactional_id

COMMIT_POINTS = ("mined", "records_written", "state_written", "all_written", "offsets_written", "committed")

#: The input begins with the first number of partitions, and never has more than the second.
PARTITIONS, MOST_PARTITIONS = 4, 8


class Stage(NamedTuple):
    """`outages` has, for killed and for frozen brokers, the seconds until all partitions committed again."""

    kafka: Any
    site: Any
    fleet: Any
    feeder: Any
    mixers: Any
    random: Any
    outages: Any

    def victim(self):
        """A worker that has sources, at a random moment."""
        time.sleep(self.random.random() / 2)
        busy = self.fleet.until(lambda: [m for m in self.fleet.members if m.metric("pfse_sources")], "work")
        return self.random.choice(busy)


def replace(number, stage):
    stage.fleet.end(stage.victim(), number)
    stage.fleet.add()


def replace_all(number, stage):
    members = list(stage.fleet.members)
    for member in members:
        member.send(number)
    for member in members:
        stage.fleet.await_end(member, number)
    for _ in members:
        stage.fleet.add()


def kill_at(point, stage):
    victim = stage.victim()
    victim.order(point, SIGKILL)
    stage.fleet.end(victim)
    assert victim.has_obeyed()
    stage.fleet.add()


def join(stage):
    if len(stage.fleet.members) == 3:
        stage.fleet.end(stage.victim(), SIGTERM)
    stage.fleet.add()


def leave(stage):
    if len(stage.fleet.members) == 2:
        stage.fleet.add()
        stage.fleet.make_progress()
    stage.fleet.end(stage.victim(), SIGTERM)


def zombie(point, stage):
    """Frozen until the others have taken its partitions and moved on, then let go with its old memory."""
    fleet, victim = stage.fleet, stage.victim()
    if point:
        victim.order(point, SIGSTOP)
        fleet.until(victim.has_obeyed, "the worker to freeze")
    else:
        victim.send(SIGSTOP)
    fleet.members.remove(victim)
    fleet.make_progress()
    victim.send(SIGCONT)
    fleet.members.append(victim)


def leader(stage):
    """The leader of a partition that the workers read or write."""
    suffix = stage.random.choice(["events", "state", "metrics"])
    partitions = PARTITIONS if suffix == "metrics" else stage.fleet.partitions
    return stage.kafka.leader(f"{stage.site.name}.{suffix}", stage.random.randrange(partitions))


def coordinator(stage):
    """The coordinator of the group, or of a partition's transactions."""
    place = TopicPartition(stage.site.input, stage.random.randrange(stage.fleet.partitions))
    return stage.kafka.coordinator(
        stage.random.choice([stage.site.name, transactional_id(stage.site.name, place)])
    )


def lose_broker(choose, how, stage):
    """The broker stays away until the cluster has dropped it and every partition has then committed."""
    node = choose(stage)
    time.sleep(stage.random.random())
    with getattr(stage.kafka, how)(node):
        struck = time.monotonic()
        stage.kafka.wait_until_dropped(node)
        stage.fleet.wait_for_commits()
        stage.outages[how].append(time.monotonic() - struck)
        print(
            f"Broker {node} was {how}. All partitions committed {stage.outages[how][-1]:.1f} s later.",
            flush=True,
        )
    stage.kafka.heal()


def kill_in_restore(stage):
    doomed = stage.fleet.launch(order=("restoring", SIGKILL))
    stage.fleet.end(doomed)
    assert doomed.has_obeyed()


def restore_compacted(stage):
    """Every worker is killed once the cleaner has really removed records from each busy state partition."""

    def oldest_heads():
        heads = {}
        for record in stage.site.raw("state", isolation="read_uncommitted"):
            if record.key == HEAD:
                heads.setdefault(record.partition, []).append(record.offset)
        return {partition: offsets[0] for partition, offsets in heads.items() if len(offsets) > 1}

    before = stage.fleet.until(oldest_heads, "some state")
    stage.fleet.until(lambda: all(at > before.get(n, -1) for n, at in oldest_heads().items()), "compaction")
    replace_all(SIGKILL, stage)


def add_partition(stage):
    """The feeder writes to it at once, before the workers can have heard of it."""
    partitions = stage.feeder.partitions + 1
    assert partitions <= MOST_PARTITIONS, "the run is too long"
    stage.site.admin(lambda client: client.create_partitions({stage.site.input: NewPartitions(partitions)}))
    stage.feeder.partitions = partitions


def change_settings(stage):
    """Workers restart all together, or one by one. Then a source can go to and fro between two settings."""
    fleet, eras = stage.fleet, stage.mixers.eras
    stage.mixers.change()
    if stage.random.random() < 0.5:
        replace_all(SIGTERM, stage)
    else:
        for member in list(fleet.members):
            fleet.settle()
            fleet.end(member, SIGTERM)
            fleet.add()
    eras[-2].until = stage.feeder.newest


FAULTS = {
    "SIGKILL": partial(replace, SIGKILL),
    **{f"SIGKILL when {point.replace('_', ' ')}": partial(kill_at, point) for point in COMMIT_POINTS},
    "SIGTERM": partial(replace, SIGTERM),
    "join": join,
    "leave": leave,
    "zombie": partial(zombie, None),
    "zombie before its writes": partial(zombie, "mined"),
    "zombie before its commit": partial(zombie, "offsets_written"),
    **{
        f"{choose.__name__} {how}": partial(lose_broker, choose, how)
        for choose in (leader, coordinator)
        for how in ("killed", "frozen")
    },
    "SIGKILL in restore": kill_in_restore,
    "restore after compaction": restore_compacted,
    "partitions added": add_partition,
    "settings changed": change_settings,
}
