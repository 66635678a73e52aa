"""`pfse forget`: retire a source."""

import asyncio

import click

from stream_app.cli.options import with_settings
from stream_app.cli.output.feedback import say
from stream_app.cli.output.summary import spelling_hint
from stream_app.cli.output.text import printable
from stream_app.kafka import logs
from stream_app.kafka.fleet.accepting import open_store
from stream_app.kafka.ordering import order
from stream_app.kafka.repartition.messages import Forget
from stream_app.settings import KafkaSettings, Settings


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@with_settings(KafkaSettings)
def command(sources: tuple[str, ...], settings: Settings) -> None:
    """Make the service drop all that it knows of each SOURCE, and close what that has open.

    A problem that other sources have too stays open. What was accepted is kept. If the source sends another
    event, it begins with a new warm-up.
    """
    logs.configure(printable)

    async def known_sources() -> set[str]:
        async with open_store(settings) as store:
            known = {name for each in (await store.problems()).values() for name in each.names}
            return known if known.issuperset(sources) else known | await store.recent_sources()

    known = asyncio.run(known_sources())
    asyncio.run(order(settings, map(Forget, dict.fromkeys(sources))))
    for source in dict.fromkeys(sources):
        click.echo(f"Told the service to forget {printable(source)}.")
        if source not in known:
            say(f"But no source of that name has been heard lately. {spelling_hint(source, known)}")
