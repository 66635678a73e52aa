"""Runs jobs on threads under one work budget.

Whether the budget runs out depends only on the sum of the jobs' work, never on their order or on the number
of threads. The calling thread only waits, so it can report progress and take Ctrl-C while a kernel runs.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Self, TypeVar

from pfse.arrays import Ints
from pfse.episodes.core.workspace import LIMIT, SPENT, UNLIMITED, make_meter

T = TypeVar("T")
R = TypeVar("R")

_REPORT_SECONDS = 0.1


class WorkerPool:
    """With no threads, jobs run on the caller's, which suits those too short to be worth handing over."""

    def __init__(self, threads: int, budget: int | None) -> None:
        self.spent = 0
        self._budget = UNLIMITED if budget is None else budget
        self._threads = threads
        self._executor = ThreadPoolExecutor(threads, "pfse-search") if threads else None
        self._running: dict[int, Ints] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._budget = -1
            for meter in self._running.values():
                meter[LIMIT] = -1
        if self._executor:
            self._executor.shutdown()

    def run(
        self, work: Callable[[T, Ints], R], jobs: Sequence[T], report: Callable[[int], None]
    ) -> list[R] | None:
        """`work(job, meter)` for each job, or None if the budget ran out. `report` is told the jobs done."""
        results: dict[int, R] = {}
        waiting = iter(enumerate(jobs))

        def drain() -> None:
            while True:
                with self._lock:
                    number, job = next(waiting, (-1, jobs[0]))
                    if number < 0 or self.spent > self._budget:
                        return
                    meter = self._running[number] = make_meter(self._budget - self.spent)
                results[number] = work(job, meter)
                with self._lock:
                    self.spent += int(self._running.pop(number)[SPENT])
                if not self._executor:
                    report(len(results))

        if self._executor:
            pending = {self._executor.submit(drain) for _ in range(min(self._threads, len(jobs)))}
            while pending:
                done, pending = wait(pending, _REPORT_SECONDS, "FIRST_EXCEPTION")
                for future in done:
                    future.result()
                report(len(results))
        elif jobs:
            drain()
        return None if self.spent > self._budget else [results[number] for number in range(len(jobs))]
