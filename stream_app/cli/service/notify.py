"""`pfse notify`: problems to a webhook, a chat or mail, with no Prometheus in between."""

import asyncio
import hashlib
import logging

import click

from stream_app.cli.options import with_settings
from stream_app.cli.output.text import printable
from stream_app.errors import BadInput, Failure
from stream_app.kafka import logs
from stream_app.kafka.client.connection import session
from stream_app.kafka.client.interface import TopicPartition
from stream_app.kafka.client.subscription import subscribe
from stream_app.kafka.client.tailing import find_partitions
from stream_app.kafka.signals import stop_on_signal
from stream_app.kafka.topics import TopicNames
from stream_app.model.records import KINDS
from stream_app.model.severity import SEVERITIES
from stream_app.notify.notice import Interest
from stream_app.notify.notifier import Notifier
from stream_app.notify.receivers import Receiver, receiver
from stream_app.notify.statuses import Statuses
from stream_app.settings import KafkaSettings, NotifySettings, Settings

log = logging.getLogger(__name__)

_TOPICS = ("problems", "forecasts")
_KINDS = [kind for kind, record in KINDS.items() if record.topic in _TOPICS]


@click.command()
@click.argument("url", required=False)
@click.option(
    "--kind",
    "wanted",
    type=click.Choice([*_TOPICS, *_KINDS]),
    metavar="KIND",
    multiple=True,
    default=["problems"],
    help="What to send: problems (the default), forecasts, or a kind such as problem.opened. Repeatable.",
)
@click.option(
    "--fleet", "fleets", metavar="NAME", multiple=True, help="Only this fleet's problems. Repeatable."
)
@click.option(
    "--severity", type=click.Choice(SEVERITIES), help="Only problems that are at least this severe."
)
@with_settings(NotifySettings, KafkaSettings)
def command(
    url: str | None,
    wanted: tuple[str, ...],
    fleets: tuple[str, ...],
    severity: str | None,
    settings: Settings,
) -> None:
    """Send each problem's opening, updates and closing to URL, at least once. SIGTERM stops cleanly.

    An http(s) URL gets each record as the JSON body of a POST. Any other is one of Apprise's, such as
    slack://... or mailtos://..., and gets the summary and a link to the page. Other users of a machine can
    read a command line, so give a secret URL in PFSE_NOTIFY_URL.
    """
    url = (url or (settings.notify_url.get_secret_value() if settings.notify_url else "")).strip()
    if not url:
        raise BadInput("give a URL, or set PFSE_NOTIFY_URL")
    logs.configure(printable)
    kinds = [kind for kind in _KINDS if kind in wanted or KINDS[kind].topic in wanted]
    interest = Interest(kinds, sorted(fleets), SEVERITIES[SEVERITIES.index(severity) :] if severity else ())
    group = settings.notify_group or _group(
        "\0".join([url, *interest.fleets, *interest.severities]), settings
    )
    asyncio.run(_run(settings, group, receiver(url, settings), interest))


def _group(identity: str, settings: Settings) -> str:
    """The consumer group for a URL with its choice of fleets and severity. A slow hash hides the URL.

    Two receivers that shared a group would each get half of the records.
    """
    digest = hashlib.scrypt(identity.encode(errors="replace"), salt=settings.name.encode(), n=2**14, r=8, p=1)
    return f"{settings.name}.notify.{digest.hex()[:8]}"


async def _run(settings: Settings, group: str, send: Receiver, interest: Interest) -> None:
    names = TopicNames.of(settings)
    topics = sorted({names.outputs[KINDS[kind].topic] for kind in interest.kinds})
    with stop_on_signal() as stop:
        async with session(settings):
            if places := await _await_topics(settings, [*topics, names.status], stop):
                statuses = Statuses(settings, places)
                async with statuses.followed(stop), subscribe(settings, group, topics) as subscription:
                    log.info("Sending %s, as group %s.", " and ".join(topics), group)
                    notifier = Notifier(subscription, send, interest.has, statuses.paging, statuses.open_in)
                    await notifier.run(stop)
    log.info("Stopped.")


async def _await_topics(settings: Settings, topics: list[str], stop: asyncio.Event) -> list[TopicPartition]:
    """Their partitions, or none if `stop` came first. The service may be starting at the same time."""
    said = ""
    while not stop.is_set():
        try:
            return await find_partitions(settings, topics)
        except Failure as failure:
            if said != (said := str(failure)):
                log.warning("Waiting: %s.", failure)
        await asyncio.sleep(1)
    return []
