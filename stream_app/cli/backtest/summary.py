"""What `pfse replay` says on stderr when it is done."""

from collections.abc import Iterator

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
    if not fired and backtest.counts.accepted:
        yield from _nearest_misses(backtest, descriptions)
    if backtest.settings.forecasts:
        yield from _forecasts(backtest, descriptions)


def why_nothing_came_near(backtest: Backtest, descriptions: Descriptions) -> str:
    """For a replay that has neither an alert nor a near miss."""
    settings = backtest.settings
    warm_up = settings.window if settings.warm_up is None else settings.warm_up
    if all(view.warming for view in backtest.views.values()):
        return f"The input ends within the warm_up of {duration_text(warm_up)}, in which nothing alerts."
    if routines := [each for view in backtest.views.values() for each in view.routines]:
        usual = max(routines, key=lambda each: each.usual)
        example = chain_text(usual.steps, descriptions)
        return f"The chains that were found are routines, such as {example}."
    return (
        f"No chain stood out enough to be tested, in windows of {duration_text(settings.window)}. "
        "`pfse suggest` proposes settings that fit the feed's pace."
    )


def _pace(fired: int, length: int) -> str:
    days = length / DAY
    period = f"{days:,.1f} days" if days >= 2 else f"{24 * days:.1f} hours"
    return f"; {fired / days:,.1f} a day over {period}" if length else ""


def _nearest_misses(backtest: Backtest, descriptions: Descriptions) -> Iterator[str]:
    misses = backtest.nearest_misses()[:_SHOWN]
    yield "Nearest misses:" + ("" if misses else f" none. {why_nothing_came_near(backtest, descriptions)}")
    for miss, source, source_count in misses:
        others = f" and {counted(source_count - 1, 'other')}" if source_count > 1 else ""
        chain = chain_text(miss.steps, descriptions)
        yield f'  {chain} on {source}{others} fails the test "{miss.failed}": {miss.why}'


def _forecasts(backtest: Backtest, descriptions: Descriptions) -> Iterator[str]:
    kinds = backtest.kinds
    yield f"Forecasts: {kinds['forecast.raised']:,} raised, {kinds['forecast.closed']:,} closed"
    for rule in backtest.settings.forecast_rules[: 2 * _SHOWN]:
        whole, later = backtest.forecast_scores[chain_text(rule.steps), rule.target]
        since = f"; since {rule.scored_from}, {_score(later)}" if later.precision is not None else ""
        chain = chain_text(rule.steps, descriptions)
        yield f"  {chain} before {type_text(rule.target, descriptions)}: {_score(whole)}{since}"


def _score(score: ForecastScore) -> str:
    if score.precision is None:
        return "no forecast has closed"
    return f"{score.hits:,} of {score.hits + score.misses:,} hit (precision {score.precision:.0%})"
