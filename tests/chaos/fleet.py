"""The workers of a campaign."""

import multiprocessing
import os
import signal
from contextlib import AbstractContextManager

from deploy.kafka import free_port
from tests.support.kafka_site import PATIENCE, Endpoint, flags, wait_for

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.chaos.launcher"])


def _launch(*arguments):
    from tests.chaos.launcher import serve

    serve(*arguments)


class Member(Endpoint):
    def __init__(self, settings, stem, transactions, order):
        super().__init__(free_port(), stem.with_suffix(".log"))
        self._orders = stem.with_suffix(".orders")
        if order:
            self.order(*order)
        arguments = flags(settings | {"web_port": self.port})
        self.process = _FORKS.Process(target=_launch, args=(arguments, self._log, self._orders, transactions))
        self.process.start()

    def order(self, point, number):
        """Have the worker send itself a signal when it next reaches `point`."""
        draft = self._orders.with_suffix(".draft")
        draft.write_text(f"{point} {number.name}")
        draft.rename(self._orders)

    def has_obeyed(self):
        return not self._orders.exists()

    def send(self, number):
        os.kill(self.process.pid, number)

    def owns(self):
        return [int(sample.labels["partition"]) for sample in self.samples("pfse_partition_current")]


class Fleet(AbstractContextManager):
    """`members` are the workers that should be at work. One of them that ends by itself fails the run."""

    def __init__(self, site, settings, mixers, feeder, transactions):
        self.members = []
        self._site, self._settings = site, site.settings | settings
        self._mixers, self._feeder, self._transactions = mixers, feeder, transactions
        self._started = []

    @property
    def partitions(self):
        return self._feeder.partitions

    def __exit__(self, *_):
        for member in self._started:
            member.process.kill()
            member.process.join()

    def launch(self, order=None):
        stem = self._site.folder / f"{self._site.name}-{len(self._started)}"
        settings = self._settings | self._mixers.settings()
        self._started.append(Member(settings, stem, self._transactions, order))
        return self._started[-1]

    def add(self):
        self.members.append(self.launch())

    def end(self, member, number=None):
        """Wait for `member` to end, after the signal `number` if there is one."""
        if number:
            member.send(number)
        self.await_end(member, number)

    def await_end(self, member, number):
        """SIGTERM must end a worker well."""
        if member in self.members:
            self.members.remove(member)
        member.process.join(PATIENCE)
        expected = 0 if number == signal.SIGTERM else -signal.SIGKILL
        assert member.process.exitcode == expected, f"exit code {member.process.exitcode}:\n{member.log}"

    def until(self, condition, what):
        def check():
            for member in self.members:
                assert member.process.is_alive(), f"a worker ended by itself:\n{member.log}"
            return condition()

        return wait_for(check, what)

    def settle(self):
        """Wait until the members share all partitions."""

        def settled():
            owned = [member.owns() for member in self.members]
            return all(owned) and sorted(n for some in owned for n in some) == list(range(self.partitions))

        self.until(settled, "every partition to have one owner")

    def make_progress(self):
        """Wait until the members share all partitions, and each that has input has then committed more."""

        def mined():
            return sum(member.metric("pfse_windows_mined_total") for member in self.members)

        self.settle()
        windows = mined()
        self.until(lambda: mined() > windows, "more windows to be committed")
        # Without transactions the group has no offsets.
        if self._transactions:
            self.wait_for_commits()

    def wait_for_commits(self):
        """Wait until each partition that has input has committed more of it."""
        before = self.until(self._site.offsets, "the group's offsets")

        def moved():
            now = self._site.offsets()
            return all(now.get(number, 0) > before.get(number, 0) for number in self._feeder.fed())

        self.until(moved, "each partition to move on")
