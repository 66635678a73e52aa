"""What `pfse replay` says on stderr when it is done."""

from collections.abc import Iterator
from itertools import islice

from stream_app.cli.backtest.advice import verdict, what_to_change
from stream_app.cli.backtest.tally import Backtest
from stream_app.cli.output.summary import counted, describe_events
from stream_app.engine.result import ForecastScore
from stream_app.model.text import Descriptions, chain_text, duration_text, listed, type_text
from stream_app.settings.values import DAY

_SHOWN = 5


def summary(backtest: Backtest, descriptions: Descriptions) -> Iterator[str]:
    kinds, fired = backtest.kinds, backtest.firings.total()
    yield from describe_events(backtest.counts)
    if backtest.timelines:
        yield f"A wrong clock, two clocks or a backlog, mined apart: {listed(backtest.timelines)}"
    cut = f", {backtest.cut_windows:,} cut short by window_budget" if backtest.cut_windows > 0 else ""
    advice = f" ({backtest.advice})" if backtest.advice else ""
    yield f"Windows: {kinds['window.mined']:,} mined{cut}{advice}"
    yield f"Episodes: {kinds['episode.emerged']:,} emerged, {kinds['episode.faded']:,} faded"
    recurred = f", {kinds['alert.recurred']:,} recurred" if kinds["alert.recurred"] > 0 else ""
    alerts = (
        f"Alerts: {fired:,} fired, {kinds['alert.updated']:,} updated, {kinds['alert.resolved']:,} resolved"
    )
    yield alerts + recurred + _pace(fired, backtest.length)
    if noisiest := sorted(backtest.firings.items(), key=lambda pair: (-pair[1], pair[0]))[:_SHOWN]:
        yield "Noisiest sources: " + ", ".join(f"{source} ({count})" for source, count in noisiest)
    if fired or kinds["problem.opened"]:
        yield f"Problems: {kinds['problem.opened']:,} opened, {kinds['problem.closed']:,} closed"
    if fired and not kinds["problem.opened"]:
        yield "An alert opens no problem if its source only does what its siblings do. See `pfse explain`."
    if not fired and backtest.counts.accepted:
        yield from _nearest_misses(backtest, descriptions)
    if backtest.settings.forecasts:
        yield from _forecasts(backtest, descriptions)


def _pace(fired: int, length: int) -> str:
    days = length / DAY
    period = f"{days:,.1f} days" if days >= 2 else f"{24 * days:.1f} hours"
    return f"; {fired / days:,.1f} a day over {period}" if length else ""


def _nearest_misses(backtest: Backtest, descriptions: Descriptions) -> Iterator[str]:
    misses = backtest.nearest_misses()[:_SHOWN]
    yield "Nearest misses:" if misses else "Nearest misses: none."
    for miss, source, source_count in misses:
        others = f" and {counted(source_count - 1, 'other')}" if source_count > 1 else ""
        yield f"  {chain_text(miss.steps, descriptions)} on {source}{others} {verdict(miss)}: {miss.why}"
    yield what_to_change(backtest, descriptions)


def _forecasts(backtest: Backtest, descriptions: Descriptions) -> Iterator[str]:
    kinds = backtest.kinds
    yield f"Forecasts: {kinds['forecast.raised']:,} raised, {kinds['forecast.closed']:,} closed"
    for key, watched in islice(backtest.rules.items(), 2 * _SHOWN):
        rule, record = watched.saved, backtest.forecasts[key]
        since = f"; since {rule.scored_from}, {_score(record.later)}" if record.later.closed else ""
        name = f"{chain_text(rule.steps, descriptions)} before {type_text(rule.target, descriptions)}"
        yield f"  {name}, within {duration_text(watched.within)}: {_score(record.whole)}{since}"


def _score(score: ForecastScore) -> str:
    if not score.closed:
        return "no forecast has closed"
    late = f", {score.late:,} late" if score.late else ""
    precision = "" if score.shown_precision is None else f" (precision {score.shown_precision:.0%})"
    return f"{score.hits:,} of {score.closed:,} hit{late}{precision}"
