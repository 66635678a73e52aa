"""What a command shows on stderr while it works."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from stream_app.cli.output.text import printable


def say(message: str) -> None:
    """One line on stderr."""
    click.echo(printable(message), err=True)


@contextmanager
def progress(label: str, total: float | None, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """A bar that is drawn only on a terminal. Yields a function that takes how much is done so far."""
    console = Console(stderr=True)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (shown and console.is_terminal),
    ) as bar:
        task = bar.add_task(printable(label), total=total)
        yield lambda done: bar.update(task, completed=done)


def announce_compiling() -> None:
    """Say so, once, if a kernel has to be compiled because it is not in the cache."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                say("Compiling kernels. Each kind of work does this once after installing.")

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Announcer())
