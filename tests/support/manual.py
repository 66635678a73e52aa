"""The examples in the manual.

In a `console` block each `$` line is a command. The lines after it must appear in its output in that order,
with white space folded and `...` for any text.
"""

import os
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(text):
    """The language and the text of each block that is run."""
    return re.findall(r"^```(python|console)\n(.*?)^```", text, re.S | re.M)


def commands(session):
    """Each command of a `console` block, and what the manual shows under it."""
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", session, re.M)


def first_lacking(shown, output):
    """The first piece of `shown` that `output` does not have in its place, if any."""
    rest = " ".join(output.split())
    for piece in re.split(r"\n|\.\.\.", shown):
        if piece := " ".join(piece.split()):
            _, found, rest = rest.partition(piece)
            if not found:
                return piece
    return None


def shell_environment():
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path, "COLUMNS": "110"}
