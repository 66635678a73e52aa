"""The `pfse` command. A subcommand's module is imported only when it runs, so help comes at once."""

import gc
import importlib
import io
import os
import sys

import click

from stream_app.cli.output.text import printable
from stream_app.errors import Failure

#: Each command's sub-package and its line in the help. The module of that name there defines `command`.
COMMANDS = {
    "demo": ("service", "Watch a built-in plant feed, with no broker."),
    "serve": ("service", "Run the service: Kafka in, Kafka out."),
    "send": ("service", "Produce a file's events to the input topic."),
    "tail": ("service", "Print the records that the service has committed."),
    "accept": ("service", "Tell the running service that a chain is normal."),
    "learn": ("service", "Teach the service what is normal, from files of past events."),
    "forget": ("service", "Retire a source, and close what it has open."),
    "notify": ("service", "Send problems to a webhook, a chat or mail."),
    "suggest": ("offline", "Propose a config for a file's events."),
    "replay": ("offline", "Run the service's engine over a file."),
    "mine": ("offline", "List each source's frequent episodes over a whole file."),
    "explain": ("offline", "Show why one episode does or does not alert."),
    "precursors": ("offline", "Find what comes before a type, and how long before."),
    "plans": ("offline", "Find the patterns and rules of a set of plans."),
    "generate": ("offline", "Write seeded synthetic data."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        package, _ = COMMANDS[cmd_name]
        command: click.Command = importlib.import_module(f"stream_app.cli.{package}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        # An arrow or a user's name must not end a command on a terminal that cannot show it.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # The reader has all that it wants, as with `| head`. Python would complain when it flushes.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except (Failure, OSError) as failure:
            click.echo(f"Error: {printable(str(failure))}", err=True)
            ctx.exit(failure.exit_code if isinstance(failure, Failure) else 1)


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="pfse")
def main() -> None:
    """Find chains of events that are probably frequent, and alert on the few that matter."""
    # Many sources are many lasting objects, which the collector would by default walk again and again.
    gc.set_threshold(100_000)
