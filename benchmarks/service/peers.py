"""What the service is measured against. Each returns the CPU seconds that it took for a topic's records."""

import asyncio
import time
import uuid
from datetime import datetime
from itertools import count
from pathlib import Path

import msgspec
from aiokafka import AIOKafkaConsumer


class _Event(msgspec.Struct, gc=False):
    source: str
    type: str
    time: str
    probability: float = 1.0
    value: float = 0.0


def count_in_windows(broker: str, topic: str, records: int, folder: Path) -> float:
    """Quix Streams counts each source's events in windows of a minute, exactly once. Start-up is left out."""
    from quixstreams import Application

    name, marks, seen = f"quix-{uuid.uuid4().hex}", [], count(1)
    options = {"auto_offset_reset": "earliest", "processing_guarantee": "exactly-once", "loglevel": None}
    app = Application(broker, consumer_group=name, state_dir=folder / name, **options)

    def event_time(event: dict[str, str], *_: object) -> int:
        return round(datetime.fromisoformat(event["time"]).timestamp() * 1000)

    def note(_: object) -> None:
        if (number := next(seen)) in (1, records):
            marks.append(time.process_time())
        if number == records:
            app.stop()

    events = app.dataframe(app.topic(topic, timestamp_extractor=event_time)).update(note)
    events.tumbling_window(60_000, grace_ms=30_000).count().final().to_topic(app.topic(name))
    app.run()
    return marks[1] - marks[0]


def fetch_and_decode(broker: str, topic: str, events: int) -> float:
    """aiokafka's `getmany`, and msgspec for each record. Nothing is checked or kept."""
    decode = msgspec.json.Decoder(_Event | list[_Event]).decode

    async def run() -> float:
        options = {"auto_offset_reset": "earliest", "isolation_level": "read_committed"}
        async with AIOKafkaConsumer(topic, bootstrap_servers=broker, **options) as consumer:
            seen, started = 0, time.process_time()
            while seen < events:
                for records in (await consumer.getmany(timeout_ms=1000)).values():
                    decoded = [decode(record.value) for record in records]
                    seen += sum(map(len, decoded)) if isinstance(decoded[0], list) else len(decoded)
            return time.process_time() - started

    return asyncio.run(run())
