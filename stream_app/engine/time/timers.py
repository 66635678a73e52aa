"""When each source next needs attention, so that a step costs nothing for the sources that need none."""

import heapq


class TimerQueue:
    def __init__(self) -> None:
        self._times: dict[str, int] = {}
        self._heap: list[tuple[int, str]] = []

    def plan(self, name: str, time: int) -> None:
        """Have `name` come up at `time`, or sooner if that was already planned."""
        if name in self._times and self._times[name] <= time:
            return
        self._times[name] = time
        heapq.heappush(self._heap, (time, name))
        if len(self._heap) > 2 * len(self._times) + 64:
            self._heap = sorted((time, name) for name, time in self._times.items())

    def cancel(self, name: str) -> None:
        self._times.pop(name, None)

    def has_due(self, now: int) -> bool:
        """Whether `take_due` may have something to give."""
        return bool(self._heap) and self._heap[0][0] <= now

    def take_due(self, now: int) -> list[str]:
        due = []
        while self.has_due(now):
            time, name = heapq.heappop(self._heap)
            if self._times.get(name) == time:
                del self._times[name]
                due.append(name)
        return due
