"""One deployment under test: its topics, its workers, and plain clients to write and read with."""

import asyncio
import json
import os
import signal
import subprocess
import threading
import time
import urllib.request
import uuid
from collections import defaultdict
from contextlib import AbstractContextManager, suppress

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.client import CoordinationType
from aiokafka.errors import KafkaError, for_code
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from prometheus_client.parser import text_string_to_metric_families

from deploy.kafka import free_port
from stream_app.model.records import TOPICS
from tests.support.cli import PFSE

#: A first run compiles kernels, possibly on a busy machine.
PATIENCE = 180


def wait_for(condition, what, patience=PATIENCE):
    """The first true value of `condition()`. A costly one is asked less often, which spares the CPU."""
    deadline = time.monotonic() + patience
    while True:
        asked = time.monotonic()
        if value := condition():
            return value
        assert asked < deadline, f"gave up waiting for {what}"
        time.sleep(min(1, 0.05 + 4 * (time.monotonic() - asked)))


def ask(brokers, call):
    """The result of `await call(client)`, once it has one. A plain client would wait for a frozen broker."""
    from stream_app.kafka.client.connection import open_client

    async def attempt():
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)
        with suppress(KafkaError):
            async with open_client({"bootstrap_servers": brokers}) as client:
                return [await call(client)]

    return wait_for(lambda: asyncio.run(attempt()), "Kafka to answer")[0]


def flags(settings):
    return [part for key, value in settings.items() for part in (f"--{key.replace('_', '-')}", str(value))]


class Endpoint:
    """A worker as seen from outside: its log and its pages."""

    def __init__(self, port, log):
        self.port, self._log = port, log

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        """The body of a page, or None if the answer is not 200."""
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as response:
                return response.read().decode()
        except OSError:
            return None

    def samples(self, name):
        lines = (line for line in (self.get("/metrics") or "").splitlines() if name in line)
        families = text_string_to_metric_families("\n".join(lines))
        return [sample for family in families for sample in family.samples if sample.name == name]

    def metric(self, name):
        return sum(sample.value for sample in self.samples(name))


class Process(Endpoint):
    """`pfse serve` in a process of its own."""

    def __init__(self, command, log, env):
        super().__init__(free_port(), log)
        with log.open("wb") as file:
            self.popen = subprocess.Popen(
                [*command, "--web-port", str(self.port)], stdout=file, stderr=file, env=os.environ | env
            )

    def until(self, condition, what):
        def check():
            assert self.popen.poll() is None, f"the worker ended:\n{self.log}"
            return condition()

        return wait_for(check, what)

    def ready(self):
        self.until(lambda: self.get("/-/ready") is not None, "the worker to be ready")
        return self

    def stop(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        return self.popen.wait(PATIENCE)


class Thread:
    """The same worker in a thread, without the web server. It starts in a tenth of the time."""

    def __init__(self, settings, serve):
        from stream_app.ingest.tables.dimension import load_dimension
        from stream_app.telemetry.monitor import Monitor

        self.monitor, self.failure = Monitor(settings), None
        self._stopping = threading.Event()

        async def run():
            stop = asyncio.Event()
            work = asyncio.create_task(serve(settings, load_dimension(settings), self.monitor, stop))
            while not (await asyncio.wait([work], timeout=0.05))[0]:
                if self._stopping.is_set():
                    stop.set()
            self.failure = work.exception()

        self._thread = threading.Thread(target=lambda: asyncio.run(run()), daemon=True)
        self._thread.start()

    def until(self, condition, what):
        def check():
            assert self._thread.is_alive(), f"the worker ended: {self.failure!r}"
            return condition()

        return wait_for(check, what)

    def ready(self):
        self.until(lambda: self.monitor.ready, "the worker to be ready")
        return self

    def has_read(self, events):
        """Wait until that many events are committed as accepted, merged or rejected, and no more."""
        self.until(lambda: self.monitor.counts.read >= events, f"{events} events to be read")
        assert self.monitor.counts.read == events
        return self.monitor.counts

    def failed(self):
        self._thread.join(PATIENCE)
        return self.failure

    def stop(self):
        self._stopping.set()
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive()


class Site(AbstractContextManager):
    def __init__(self, broker, folder):
        self.broker, self.folder = broker, folder
        self.name = f"t{uuid.uuid4().hex[:10]}"
        self.input = f"{self.name}.events"
        self.settings = {"broker": broker, "name": self.name}
        self._processes, self._threads = [], []

    def __exit__(self, *_):
        for process in self._processes:
            process.popen.kill()
            process.popen.wait()
        for thread in self._threads:
            thread.stop()

    def serve(self, command=(*PFSE, "serve"), env=None, **settings):
        log = self.folder / f"{self.name}-{len(self._processes)}.log"
        self._processes.append(Process([*command, *flags(self.settings | settings)], log, env or {}))
        return self._processes[-1]

    def worker(self, **settings):
        from stream_app.settings import Settings

        self._threads.append(Thread(Settings(**self.settings | settings), self._serve))
        return self._threads[-1]

    async def _serve(self, *arguments):
        from stream_app.kafka.worker import serve

        await serve(*arguments)

    def admin(self, call):
        """The result of `await call(client)`."""

        async def run():
            client = AIOKafkaAdminClient(bootstrap_servers=self.broker)
            await client.start()
            try:
                return await call(client)
            finally:
                await client.close()

        return asyncio.run(run())

    def create(self, suffix="events", partitions=4, config=None):
        """With a copy on each of the site's brokers."""
        topic = NewTopic(
            f"{self.name}.{suffix}", partitions, self.broker.count(",") + 1, topic_configs=config
        )
        self.admin(lambda client: client.create_topics([topic]))
        wait_for(lambda: topic.name in self.admin(lambda client: client.list_topics()), "the topic")

    def offsets(self):
        """The group's committed offset in each partition, as a lag tool sees them."""

        async def fetch(client):
            node = await client.coordinator_lookup(CoordinationType.GROUP, self.name)
            response = await client.send(node, OffsetFetchRequest(self.name, None))
            if response.error_code:
                raise for_code(response.error_code)
            return {partition: offset for _, some in response.topics for partition, offset, *_ in some}

        return ask(self.broker, fetch)

    def produce(self, messages, topic=None, **options):
        """Each message is a dict of the arguments of aiokafka's `send`."""

        async def run():
            async with AIOKafkaProducer(bootstrap_servers=self.broker, **options) as producer:
                await asyncio.gather(*[await producer.send(topic or self.input, **each) for each in messages])

        asyncio.run(run())

    def raw(self, *suffixes, isolation="read_committed"):
        """Every record that a plain consumer sees now in those topics."""

        async def run():
            async with AIOKafkaConsumer(
                bootstrap_servers=self.broker,
                isolation_level=isolation,
                auto_offset_reset="earliest",
                fetch_max_wait_ms=20,
            ) as consumer:
                request = MetadataRequest([f"{self.name}.{suffix}" for suffix in suffixes], False)
                topics = (await consumer._client.send(consumer._client.get_random_node(), request)).topics
                places = [TopicPartition(topic[1], each[1]) for topic in topics for each in topic[3]]
                if not places:
                    return []
                consumer.assign(places)
                ends, found = await consumer.end_offsets(places), []
                while any([await consumer.position(place) < ends[place] for place in places]):
                    for some in (await consumer.getmany(timeout_ms=20)).values():
                        found += some
                return found

        return asyncio.run(run())

    def records(self, *suffixes):
        return [json.loads(record.value) for record in self.raw(*suffixes or TOPICS)]


def by_source(records):
    """What must not depend on how events were processed: each source's records in each topic, in order."""
    grouped = defaultdict(list)
    for record in records:
        grouped[record.get("source"), record["kind"].partition(".")[0]].append(record)
    return dict(grouped)


def alike(one, other):
    """Equal, with numbers that agree to 1e-9."""
    if isinstance(one, float) or isinstance(other, float):
        return None not in (one, other) and abs(one - other) <= 1e-9 * max(1, abs(one))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(alike(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(alike, one, other))
    return one == other
