"""A `Pipeline` inside a Faust agent. Start it with `python faust_agent.py worker --without-web`.

It reads events from the topic plant-events, and publishes the problems that it finds to plant-problems.
"""

import asyncio
import time

import faust
import msgspec

from stream_app import Pipeline

app = faust.App("plant", value_serializer="raw", key_serializer="raw")
events, problems = app.topic("plant-events"), app.topic("plant-problems")

pipeline = Pipeline(window="20m", publish="surprising")
one_at_a_time = asyncio.Lock()


async def run(method, *arguments):
    """Mining blocks, so it runs in a thread. The lock also keeps the records in order."""
    async with one_at_a_time:
        for record in await asyncio.to_thread(method, *arguments):
            if record.kind.startswith("problem."):
                await problems.send(key=record.key.encode(), value=msgspec.json.encode(record))


@app.agent(events)
async def watch(stream):
    async for batch in stream.take(10_000, within=1):
        await run(pipeline.push, batch, time.time())


@app.timer(10)
async def notice_silence():
    await run(pipeline.advance, time.time())


if __name__ == "__main__":
    app.main()
