"""Ends tasks that use aiokafka, which now and then swallows a cancellation and carries on."""

import asyncio
from typing import Any

#: Long enough for a task to close its connections, even to a broker that does not answer.
_REPEAT_SECONDS = 3


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Cancel the tasks until they have ended. What they raise is dropped."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=_REPEAT_SECONDS)
    await asyncio.gather(*tasks, return_exceptions=True)
