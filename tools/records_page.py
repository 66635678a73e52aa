"""The table of kinds in docs/records.md. The rest of that page is written by hand."""

import re
from pathlib import Path

from stream_app.model.records import KINDS

_HEADER = "| `kind` | Topic | When |\n| --- | --- | --- |\n"


def text(page: Path) -> str:
    rows = "".join(
        f"| `{kind}` | `<name>.{record.topic}` | {(record.__doc__ or '').partition(chr(10))[0]} |\n"
        for kind, record in KINDS.items()
    )
    table = re.compile(re.escape(_HEADER) + r"(\|.*\n)*")
    return table.sub(lambda _: _HEADER + rows, page.read_text(encoding="utf-8"))
