"""The faults. Each returns once it has really happened, and leaves two or three workers at work."""

import time
from functools import partial
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import Any, NamedTuple

from stream_app.engine.state.format import HEAD

COMMIT_POINTS = ("mined", "records_written", "state_written", "all_written", "offsets_written", "committed")


class Scene(NamedTuple):
    kafka: Any
    site: Any
    fleet: Any
    random: Any

    def victim(self):
        """A worker that has sources, at a random moment."""
        time.sleep(self.random.random() / 2)
        busy = self.fleet.until(lambda: [m for m in self.fleet.members if m.metric("pfse_sources")], "work")
        return self.random.choice(busy)


def replace(number, scene):
    scene.fleet.end(scene.victim(), number)
    scene.fleet.add()


def kill_at(point, scene):
    victim = scene.victim()
    victim.order(point, SIGKILL)
    scene.fleet.end(victim)
    assert victim.has_obeyed()
    scene.fleet.add()


def join(scene):
    if len(scene.fleet.members) == 3:
        scene.fleet.end(scene.victim(), SIGTERM)
    scene.fleet.add()


def leave(scene):
    if len(scene.fleet.members) == 2:
        scene.fleet.add()
        scene.fleet.make_progress()
    scene.fleet.end(scene.victim(), SIGTERM)


def zombie(point, scene):
    """Frozen until the others have taken its partitions and moved on, then let go with its old memory."""
    fleet, victim = scene.fleet, scene.victim()
    if point:
        victim.order(point, SIGSTOP)
        fleet.until(victim.has_obeyed, "the worker to freeze")
    else:
        victim.send(SIGSTOP)
    fleet.members.remove(victim)
    fleet.make_progress()
    victim.send(SIGCONT)
    fleet.members.append(victim)


def restart_broker(scene):
    time.sleep(scene.random.random())
    scene.kafka.kill()
    with (scene.site.folder / "kafka.log").open("ab") as log:
        scene.kafka.start(log)


def kill_in_restore(scene):
    doomed = scene.fleet.launch(order=("restoring", SIGKILL))
    scene.fleet.end(doomed)
    assert doomed.has_obeyed()


def restore_compacted(scene):
    """Every worker is killed once the cleaner has really removed records from each busy state partition."""

    def oldest_heads():
        heads = {}
        for record in scene.site.raw("state", isolation="read_uncommitted"):
            if record.key == HEAD:
                heads.setdefault(record.partition, []).append(record.offset)
        return {partition: offsets[0] for partition, offsets in heads.items() if len(offsets) > 1}

    before = scene.fleet.until(oldest_heads, "some state")
    scene.fleet.until(lambda: all(at > before.get(n, -1) for n, at in oldest_heads().items()), "compaction")
    members = list(scene.fleet.members)
    for member in members:
        scene.fleet.end(member, SIGKILL)
    for _ in members:
        scene.fleet.add()


FAULTS = {
    "SIGKILL": partial(replace, SIGKILL),
    **{f"SIGKILL when {point.replace('_', ' ')}": partial(kill_at, point) for point in COMMIT_POINTS},
    "SIGTERM": partial(replace, SIGTERM),
    "join": join,
    "leave": leave,
    "zombie": partial(zombie, None),
    "zombie before its writes": partial(zombie, "mined"),
    "zombie before its commit": partial(zombie, "offsets_written"),
    "broker killed": restart_broker,
    "SIGKILL in restore": kill_in_restore,
    "restore after compaction": restore_compacted,
}
