"""`pfse accept`: tell the running service that a chain is normal."""

import asyncio
import time
from collections.abc import Collection, Iterable

import click
from msgspec.structs import replace

from pfse.steps import Steps
from stream_app.cli.options import with_settings
from stream_app.cli.output.feedback import say
from stream_app.cli.output.summary import counted, spelling_hint
from stream_app.cli.output.text import printable
from stream_app.engine.analysers.alerts.mutes import Mutes
from stream_app.errors import BadInput, Failure
from stream_app.kafka import logs
from stream_app.kafka.fleet.accepting import AcceptanceStore, open_store
from stream_app.model.acceptances import Acceptance, in_force
from stream_app.model.findings import SILENCES
from stream_app.model.problems import ProblemStatus
from stream_app.model.records import nanoseconds, timestamp
from stream_app.model.text import chain_text, duration_text
from stream_app.settings import KafkaSettings, Settings
from stream_app.settings.values import DAY, MINUTE, SECOND, matches, parse_duration

#: A problem may be named by the start of its id, if that is this long.
_SHORTEST_ID = 6


@click.command()
@click.argument("target", metavar="[PROBLEM | 'A -> B']", required=False)
@click.option("--source", metavar="NAME", help="Only on this source. With no chain: all that it does.")
@click.option("--for", "duration", metavar="DURATION", help="Only for this long, such as 8h or 7d.")
@click.option("--pause", metavar="DURATION", help="Accept only pauses of up to this length, such as 14h.")
@click.option("--undo", is_flag=True, help="Withdraw an earlier acceptance.")
@click.option("--list", "listing", is_flag=True, help="Print what is accepted.")
@with_settings(KafkaSettings)
def command(
    target: str | None,
    source: str | None,
    duration: str | None,
    pause: str | None,
    undo: bool,
    listing: bool,
    settings: Settings,
) -> None:
    """Tell the running service that a problem's chain, or a chain such as 'A -> B', is normal.

    The chain and its pieces stop alerting within seconds, and what is firing resolves. A problem is accepted
    in its own fleet, and a chain in all of them. Names may have the wildcards * and ?.

    With only --source and --for, the source is in maintenance: nothing on it alerts, and nothing is learned.

    With --pause, what is normal is that sources stop for up to that long or, with a chain, that this routine
    does. To accept the problem of such a stop is to accept pauses of its length.
    """
    if (listing and target is not None) or not (listing or source or pause or target is not None):
        raise click.UsageError(
            "give a problem's id, a chain such as 'A -> B', --source with --for, --pause, or --list"
        )
    if (listing and undo) or ((listing or undo) and duration):
        raise click.UsageError("--list, --undo and --for do not go together")
    if target is None and not (listing or undo or duration or pause):
        raise click.UsageError(
            "maintenance mutes all that a source does, so say for how long, as in --for 8h"
        )
    length = None if duration is None else _length("--for", duration)
    longest = None if pause is None else _length("--pause", pause)
    chain = Acceptance(episode=()) if target is None else _parse_chain(target)
    chain = chain and replace(chain, pause=longest)
    logs.configure(printable)

    async def run() -> None:
        async with open_store(settings) as store:
            if listing:
                _print(in_force((await store.acceptances()).values(), time.time_ns()), source)
            elif undo:
                await _undo(store, target or ("a pause" if pause else "maintenance"), chain, source)
            else:
                await _accept(store, target or "", chain, source, length, longest)

    asyncio.run(run())


def _length(option: str, duration: str) -> int:
    try:
        if length := parse_duration(duration):
            return length
    except ValueError as error:
        raise BadInput(f"{option}: {error}") from None
    raise BadInput(f"{option} must be longer than 0")


def _parse_chain(text: str) -> Acceptance | None:
    """A chain as alerts show it, such as `A + C → B`. None if `text` has only one step."""
    steps = Steps.parse(text)
    if len(steps.episode) < 2:
        return None
    if not all(steps.episode):
        raise BadInput(f"{text!r} has an empty step. Write a chain as 'A -> B -> C'")
    return Acceptance(episode=steps.episode, together=steps.together, wildcards=True)


def _find(target: str, ids: Collection[str]) -> str | None:
    found = {each for each in ids if len(target) >= _SHORTEST_ID and each.startswith(target.lower())}
    if len(found) > 1:
        raise BadInput(f"{len(found)} problems have an id that starts with {target}. Give more of it")
    return found.pop() if found else None


async def _accept(
    store: AcceptanceStore,
    target: str,
    chain: Acceptance | None,
    source: str | None,
    length: int | None,
    pause: int | None,
) -> None:
    problems, now = await store.problems(), time.time_ns()
    if chain is None:
        if (key := _find(target, problems)) is None:
            raise BadInput(
                f"there is no problem {target!r}. Give the `problem` of a record in `pfse tail problems`, or "
                "a chain such as 'A -> B'. To mute a single type, use the setting ignore"
            )
        record = problems[key].record
        forms = tuple(form for form in problems[key].forms if form != record.episode)
        chain = Acceptance(
            episode=record.episode, together=record.together, forms=forms, fleet=record.fleet, problem=key
        )
        if record.reason in SILENCES:
            chain = replace(chain, forms=(), pause=pause or _pause_of(problems[key]))
        elif pause:
            raise BadInput(f"--pause is for a stop, and problem {target} has the reason {record.reason}")
    acceptance = replace(chain, source=source, since=now, until=length and now + length)
    await store.write({acceptance.key: acceptance})
    click.echo(f"Accepted {_describe(acceptance)}.")
    covered = [each.state for each in problems.values() if _covers(acceptance, each)]
    if source and (doubt := await _doubt_about(source, store, problems.values())):
        say(doubt)
    elif "open" in covered:
        say(f"It applies to {counted(covered.count('open'), 'open problem')}.")
    elif covered or not acceptance.episode:
        say("It applies to no open problem.")
    else:
        say("But it matches no known problem, open or closed. Check the spelling.")


def _pause_of(status: ProblemStatus) -> int:
    """Half as much again as a stop has lasted, in whole minutes. One that goes on gets at least a day."""
    began = max(
        (nanoseconds(each[-1].time) for each in status.record.occurrences), default=status.first_occurrence
    )
    length = -(-3 * (status.last_occurrence - began) // (2 * MINUTE)) * MINUTE
    return max(length, DAY if status.active_count else MINUTE)


def _covers(acceptance: Acceptance, status: ProblemStatus) -> bool:
    """A status lists only so many sources. If it has more, the accepted source may be one of them."""
    record, sources = status.record, status.names
    is_whole = status.source_count <= len(sources)
    mutes = Mutes(acceptances=[acceptance if is_whole else replace(acceptance, source=None)])
    if acceptance.pause:
        return record.reason in SILENCES and any(
            mutes.pause(record.fleet, name, record.steps) for name in sources
        )
    return any(mutes.accepts(record.fleet, name, record.steps) for name in sources)


async def _doubt_about(source: str, store: AcceptanceStore, problems: Iterable[ProblemStatus]) -> str | None:
    """What to say if the name fits no source that has had a problem or has lately been mined."""
    known = {name for each in problems for name in each.names}
    try:
        if not any(matches(name, source) for name in known):
            known |= await store.recent_sources()
    except Failure as failure:
        return f"Whether there is a source {source!r} could not be checked: {failure}"
    if any(matches(name, source) for name in known):
        return None
    hint = spelling_hint(source, known)
    return f"But {source!r} matches no known source: none of that name has been heard lately. {hint}"


async def _undo(store: AcceptanceStore, target: str, chain: Acceptance | None, source: str | None) -> None:
    stored = await store.acceptances()
    standing = {
        key: e for key, e in stored.items() if in_force([e], time.time_ns()) and source in (None, e.source)
    }
    if chain is None:
        problem = _find(target, [each.problem for each in standing.values() if each.problem])
        chosen = {key: each for key, each in standing.items() if problem and each.problem == problem}
    else:
        chosen = {
            k: each
            for k, each in standing.items()
            if Steps.of(each.episode).pair_set() == Steps.of(chain.episode).pair_set()
            and bool(each.pause) == bool(chain.pause)
        }
    if not chosen:
        where = f" on {source}" if source else ""
        raise BadInput(f"{target!r} is not accepted{where}. `pfse accept --list` shows what is")
    await store.write(dict.fromkeys(chosen))
    for each in chosen.values():
        click.echo(f"No longer accepted: {_describe(each)}.")


def _print(acceptances: Iterable[Acceptance], source: str | None) -> None:
    shown = [each for each in acceptances if source is None or matches(source, each.source or "*")]
    for each in sorted(shown, key=lambda each: each.since):
        origin = f", as problem {printable(each.problem)}" if each.problem else ""
        click.echo(f"{_describe(each)} (accepted {_moment(each.since)}{origin})")
    if not shown:
        say("Nothing is accepted.")


def _describe(acceptance: Acceptance) -> str:
    where = acceptance.source or "every source"
    fleet = f" of fleet {acceptance.fleet}" if acceptance.fleet else ""
    until = f" until {_moment(acceptance.until)}" if acceptance.until else ""
    what = chain_text(acceptance.steps)
    if acceptance.pause:
        what = f"pauses of up to {duration_text(acceptance.pause)}" + (f" in {what}" if what else "")
    return printable(f"{what or 'maintenance'} on {where}{fleet}{until}")


def _moment(nanoseconds: int) -> str:
    return timestamp(nanoseconds // SECOND * SECOND)
