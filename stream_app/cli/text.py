"""Users' text on its way to a terminal or a spreadsheet, where it must stay text."""

from collections.abc import Iterable


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def chain(episode: Iterable[str]) -> str:
    """An episode as people read it: A → B → C."""
    return printable(" → ".join(episode))


def cell(text: str) -> str:
    """`text` as a CSV cell that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
