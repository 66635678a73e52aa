"""Three real brokers with three copies of everything, which a test may kill and freeze."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager

from aiokafka.client import CoordinationType
from aiokafka.protocol.metadata import MetadataRequest

from deploy.kafka import LocalKafka, free_port, new_cluster_id
from tests.support.kafka import QUICK
from tests.support.kafka_site import ask, wait_for

NODES = (1, 2, 3)

THREE_COPIES = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    # A coordinator that has sent a commit marker to a frozen broker waits this long, 30 s by default.
    "request.timeout.ms": 10_000,
    # Leaders go back to a broker soon after it does, so that each keeps some to lose.
    "leader.imbalance.check.interval.seconds": 10,
}

#: Kafka's own times for noticing that a broker is gone. The tests' brokers are quicker.
DEFAULT_TIMES = {"broker.session.timeout.ms": 9000, "broker.heartbeat.interval.ms": 2000}


class ThreeBrokers(AbstractContextManager):
    """Each node is also a controller, so some faults take the active controller too."""

    def __init__(self, folder, properties=None):
        self.folder = folder
        ports, cluster_id = {node: free_port() for node in NODES}, new_cluster_id()
        voters = {"controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{port}" for n, port in ports.items())}
        self.nodes = {
            node: LocalKafka(
                folder / f"kafka-{node}",
                free_port(),
                {"CONTROLLER": ("PLAINTEXT", ports[node])},
                QUICK | THREE_COPIES | voters | {"node.id": node} | (properties or {}),
                cluster_id=cluster_id,
            )
            for node in NODES
        }
        self.address = ",".join(node.address for node in self.nodes.values())

    def __enter__(self):
        try:
            # No node answers until two are up.
            with ThreadPoolExecutor() as pool:
                list(pool.map(self.start, NODES))
            self.heal()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes.values():
            node.kill()

    def start(self, node):
        with (self.folder / f"kafka-{node}.log").open("ab") as log:
            self.nodes[node].start(log)

    @contextmanager
    def killed(self, node):
        self.nodes[node].kill()
        try:
            yield
        finally:
            self.start(node)

    @contextmanager
    def frozen(self, node):
        self.nodes[node].process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.nodes[node].process.send_signal(signal.SIGCONT)

    def wait_until_dropped(self, node):
        wait_for(
            lambda: node not in [each[0] for each in self._metadata([]).brokers], "the broker to be dropped"
        )

    def heal(self):
        """Wait until every broker is back and has caught up, so that the next fault is the only one."""

        def whole():
            found = self._metadata(None)
            partitions = [partition for topic in found.topics for partition in topic[3]]
            return len(found.brokers) == len(NODES) and all(len(p[3]) == len(p[4]) for p in partitions)

        wait_for(whole, "all copies to be in sync")

    def leader(self, topic, partition):
        def known():
            return [p[2] for p in self._metadata([topic]).topics[0][3] if p[1] == partition and p[2] in NODES]

        return wait_for(known, "a leader")[0]

    def coordinator(self, key):
        """Of a transactional id, which has a colon, or of a group."""
        kind = CoordinationType.TRANSACTION if ":" in key else CoordinationType.GROUP
        return ask(self.address, lambda client: client.coordinator_lookup(kind, key))

    def _metadata(self, topics):
        return ask(self.address, lambda client: client.ask_any(MetadataRequest(topics, False)))
