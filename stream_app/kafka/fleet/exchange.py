"""One partition's part in the fleet stage: it sends its sources' summaries and runs the fleets that it owns.

A fleet is owned by the partition that its name hashes to. Summaries for another partition's fleets go through
the forward topic, in the transaction that holds the alerts behind them.

Each batch also says whether its sender is current or in a backlog. A problem pages only once one of its
active sources is on a current partition, and the owner has read all that was sent to it. So a fault that came
and went in a backlog is published, and pages nobody.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from stream_app.engine.config import EngineConfig
from stream_app.engine.result import StepResult
from stream_app.fleet.problems.reporting import forgotten, status_of
from stream_app.fleet.stage import FleetStage
from stream_app.kafka.fleet.follower import stored
from stream_app.kafka.repartition.messages import MAX_BATCH_BYTES, SummaryBatch
from stream_app.kafka.repartition.placement import home
from stream_app.kafka.task.outbox import Outbox
from stream_app.kafka.topics import Topics
from stream_app.model.problems import ProblemStatus
from stream_app.model.summaries import Summary
from stream_app.settings.values import SECOND

#: How long a problem that is clear waits for more sources: usually, and while a partition is in a backlog.
_LINGER, _LINGER_IN_BACKLOG = 2 * SECOND, 60 * SECOND


class Peers(msgspec.Struct):
    """Whether each partition was current when it last wrote to this one, and what this one last told each."""

    heard: dict[int, bool] = {}
    told: dict[int, bool] = {}


class Exchange:
    def __init__(
        self,
        config: EngineConfig,
        saved: Sequence[bytes],
        peers: Peers,
        topics: Topics,
        partition: int,
        homes: int,
    ) -> None:
        self.stage, self.peers = FleetStage(config, saved), peers
        self._topics, self._partition, self._homes = topics, partition, homes
        self._inbox: list[Summary] = []
        self._outgoing: defaultdict[int, list[bytes]] = defaultdict(list)
        self._orphans: dict[str, ProblemStatus] = {}
        self._dropped: list[str] = []
        self._current = False
        #: Whether the forward topic has been read to its end.
        self.caught_up = False

    @property
    def dirty(self) -> bool:
        news = any(told != self._current for told in self.peers.told.values())
        return (
            news or bool(self._outgoing or self._dropped or self.stage.problems.changed) or self.stage.dirty
        )

    def reconcile(self, statuses: Mapping[str, ProblemStatus]) -> None:
        """Make the status topic agree with the restored state, in case either topic was deleted.

        An open problem that the state does not have is closed, since nothing else would ever close it.
        """
        known = self.stage.problems.by_id
        self.stage.problems.changed.update(key for key in known if statuses.get(key) != status_of(known[key]))
        unknown = (key for key in statuses if key not in known)
        own = (key for key in unknown if self._home(statuses[key].record.fleet) == self._partition)
        self._orphans = {key: statuses[key] for key in own}

    def receive(self, batch: SummaryBatch) -> None:
        self.peers.heard[batch.upstream] = batch.current
        self._inbox += batch.read()

    def route(self, step: StepResult) -> None:
        """Take the step's summaries, for this partition's next step or for its next commit."""
        for summary in step.summaries:
            if (owner := self._home(summary.fleet)) == self._partition:
                self._inbox.append(summary)
            else:
                self._outgoing[owner].append(msgspec.msgpack.encode(summary))
        step.summaries = []

    def step(self, step: StepResult, now: int) -> None:
        """Route the step's summaries, and add to it the records of this partition's fleets."""
        self.route(step)
        summaries, self._inbox = self._inbox, []
        step.records += [forgotten(each) for each in self._orphans.values() if each.state == "open"]
        self._dropped, self._orphans = [*self._dropped, *self._orphans], {}
        settled = self.caught_up and all(self.peers.heard.values())
        step.records += self.stage.step(summaries, now, _LINGER if settled else _LINGER_IN_BACKLOG)

    def set_current(self, current: bool) -> None:
        """Say after each step whether this partition's own sources are current."""
        heard = self.peers.heard
        heard[self._partition] = self._current = current
        if self.caught_up and any(heard.values()):
            self.stage.start_paging(lambda source: heard.get(self._home(source), False))

    def seal(self, outbox: Outbox) -> None:
        names, told = self._topics.names, self.peers.told
        for owner in sorted(self._outgoing.keys() | {n for n in told if told[n] != self._current}):
            for part in _parts(self._outgoing.pop(owner, ())):
                batch = SummaryBatch(self._partition, self._current, part)
                outbox.write(names.forward, owner, None, msgspec.msgpack.encode(batch))
            told[owner] = self._current
        statuses, self._dropped = dict.fromkeys(self._dropped) | self.stage.take_statuses(), []
        for key, status in statuses.items():
            outbox.write(names.status, 0, key.encode(), stored(status))

    def _home(self, name: str) -> int:
        return home(name, self._homes)


def _parts(summaries: Iterable[bytes]) -> Iterator[list[msgspec.Raw]]:
    """In order, as few as fit in a record each, and at least one."""
    part: list[msgspec.Raw] = []
    size = 0
    for summary in summaries:
        if part and size + len(summary) > MAX_BATCH_BYTES:
            yield part
            part, size = [], 0
        part.append(msgspec.Raw(summary))
        size += len(summary)
    yield part
