"""Why a replay raised no alert, and what a person can change about that, in plain words."""

from stream_app.cli.backtest.tally import Backtest
from stream_app.engine.analysers.alerts.config import AlertConfig
from stream_app.model.findings import Miss
from stream_app.model.text import Descriptions, chain_text, duration_text

#: For each test that a near miss can fail: what that means, and what to do if the miss is a real fault.
_ADVICE = {
    "frequent": (
        "came too seldom",
        "If it is a fault, lengthen window, which is {window}, until that holds {alert_count} of them. "
        "A lower alert_count helps only down to about 5.",
    ),
    "surprising": (
        "may be chance",
        "It alerts once it has come more often. If its steps are further apart than max_span, raise that.",
    ),
    "not timers": (
        "is two timers in step",
        "Types that each come at a steady pace are not taken for a fault.",
    ),
    "not routine": (
        "was taken as normal",
        "If it is a fault, replay a file that starts at least the warm_up of {warm_up} before it did.",
    ),
    "together": (
        "may be chance",
        "Rare types stand out more against a longer past, so replay a file that starts earlier.",
    ),
    "above past floods": (
        "was too small a burst",
        "Floods stand out more against a longer, calm past, so replay a file that starts earlier.",
    ),
    "unusual pause": (
        "was a normal pause",
        "A pause alerts only if it is longer than those that came before.",
    ),
}


def verdict(miss: Miss) -> str:
    """What became of a near miss, in words that follow its name."""
    return _ADVICE[miss.failed][0] if miss.failed in _ADVICE else "came near to an alert"


def what_to_change(backtest: Backtest, descriptions: Descriptions) -> str:
    """For a replay that has no alert: advice on the nearest miss of each test, or on the feed."""
    settings, misses = backtest.settings, backtest.nearest_misses()
    warm_up, window = duration_text(AlertConfig.of(settings).warm_up), duration_text(settings.window)
    if not backtest.counts.accepted:
        return "No event was accepted. Check the names of the fields, with `pfse suggest`."
    if misses:
        nearest = {each.miss.failed: each.miss for each in reversed(misses)}
        values = {"alert_count": settings.alert_count, "window": window, "warm_up": warm_up}
        return " ".join(
            f"{chain_text(nearest[test].steps, descriptions)} {outcome}. {advice.format(**values)}"
            for test, (outcome, advice) in _ADVICE.items()
            if test in nearest
        )
    if all(view.warming for view in backtest.views.values()):
        return f"The input ends within the warm_up of {warm_up}, in which nothing alerts. Try a shorter one."
    if backtest.counts.readings and not backtest.counts.from_readings:
        return "No signal left its band or changed its state. A section [signal.NAME] can set limits."
    if routines := [each for view in backtest.views.values() for each in view.routines]:
        example = chain_text(max(routines, key=lambda each: each.usual or 0).steps, descriptions)
        advice = _ADVICE["not routine"][1].format(warm_up=warm_up)
        return f"The chains that were found are routines, such as {example}. {advice}"
    return (
        f"No chain stood out enough to be tested, in windows of {window}. "
        "`pfse suggest` proposes settings that fit the feed's pace."
    )
