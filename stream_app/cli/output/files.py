"""A file that a command is asked to write."""

from collections.abc import Sequence
from pathlib import Path

import click

from stream_app.errors import BadInput
from stream_app.settings import Settings

OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


def check_output(path: Path | None, inputs: Sequence[Path], settings: Settings) -> None:
    """Refuse, before the work begins, a file that cannot be written or that is also an input."""
    if path is None:
        return
    if not path.parent.is_dir():
        raise BadInput(f"cannot write {path.name}: there is no folder {path.parent}")
    read = [each for each in (*inputs, settings.dimension) if each and each.exists()]
    if path.exists() and any(path.samefile(each) for each in read):
        raise BadInput(f"{path} is an input, and writing it would destroy it")
