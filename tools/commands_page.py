"""The docs page of commands, from their help texts."""

import inspect

import click

from stream_app.cli.main import COMMANDS, main
from stream_app.settings import Settings

_INTRODUCTION = """\
# Commands

<!-- Made by `make generated` from the help texts in stream_app/cli. -->

These are each command's own options. Most also take `--config` and [settings](settings.md) as flags, which
`pfse COMMAND --help` lists.
"""


def _escaped(words: str) -> str:
    return " ".join(words.split()).replace("*", r"\*").replace("|", r"\|").replace("<", "&lt;")


def _is_of_settings(option: click.Option) -> bool:
    """The name alone cannot tell, since a command's own option may share it with a setting."""
    field = Settings.model_fields.get(option.name or "")
    if field is None:
        return option.name == "config"
    return (option.help or "").startswith(field.description or "")


def _row(option: click.Option) -> str:
    flags = ", ".join(f"`{flag}`" for flag in [*option.opts, *option.secondary_opts])
    meaning = _escaped(option.help or "")
    if isinstance(option.type, click.Choice):
        meaning += f" One of {', '.join(f'`{choice}`' for choice in option.type.choices)}."
    return f"| {flags} | {meaning.strip()} |"


def text() -> str:
    lines = [_INTRODUCTION]
    for name in COMMANDS:
        command = main.get_command(click.Context(main), name)
        assert command is not None
        usage = " ".join(["pfse", name, *command.collect_usage_pieces(click.Context(command))])
        lines += [f"## pfse {name}", "", f"`{usage}`", ""]
        for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
            lines += [_escaped(paragraph), ""]
        options = [each for each in command.params if isinstance(each, click.Option)]
        if own := [each for each in options if not _is_of_settings(each)]:
            lines += ["| Option | Meaning |", "| --- | --- |", *map(_row, own), ""]
    return "\n".join(lines)
