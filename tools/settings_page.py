"""The docs page of settings, from their definitions."""

from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from stream_app.settings import Settings

_INTRODUCTION = """\
# Settings

<!-- Made by `make generated` from stream_app/settings. -->

[`pfse suggest`](input.md#let-pfse-suggest-the-settings) proposes settings for your data.
You can give a setting in three ways. A flag wins over the environment, and that over the file:

| Where | Example |
| --- | --- |
| A flag | `--max-span 10s` |
| The environment | `PFSE_MAX_SPAN=10s` |
| The TOML file of `--config` or `PFSE_CONFIG` | `max_span = "10s"` |

Durations are `250ms`, `10s`, `5m`, `1h`, `7d` or bare seconds. An unknown key in the file is an error.
One file can serve every command. Passwords have no flag, since other users can read a command line.
"""


def _row(name: str, field: FieldInfo) -> str:
    default = field.default
    if isinstance(default, bool):
        default = str(default).lower()
    elif isinstance(default, int) and default > 9999:
        default = f"{default:_}"
    meaning = (field.description or "").replace("<", "&lt;")
    if get_origin(field.annotation) is Literal:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in get_args(field.annotation))}."
    return f"| `{name}` | {'' if default in (None, (), {}) else f'`{default}`'} | {meaning} |"


def text() -> str:
    lines = [_INTRODUCTION]
    for group in Settings.__bases__:
        lines += [f"## {group.__doc__}", "", "| Setting | Default | Meaning |", "| --- | --- | --- |"]
        lines += [*(_row(name, field) for name, field in group.model_fields.items()), ""]
    return "\n".join(lines)
