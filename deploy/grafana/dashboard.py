"""The Grafana dashboard: health first, then problems and their incidents, then mining.

Every query returns data from a healthy service, so "No data" always means that no worker is scraped.
The two tables are the exception, and say so when they are empty.
"""

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, Threshold, ThresholdsMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from stream_app.telemetry import catalogue as m
from stream_app.telemetry.catalogue import Metric
from stream_app.telemetry.monitor import HARMLESS

_SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")
_DROPPED = f'{m.REJECTED.name}{{reason!~"{"|".join(HARMLESS)}"}}'


def _rate(metric: Metric, by: str = "") -> str:
    return f"sum{f' by ({by}) ' if by else ''}(rate({metric.name}[$__rate_interval]))"


def _total(metric: Metric) -> str:
    return f"sum({metric.name})"


def _most(metric: Metric) -> str:
    """For a figure that every worker reports for the whole deployment."""
    return f"max({metric.name})"


def _quantile(metric: Metric, share: float) -> str:
    return f"histogram_quantile({share}, sum by (le) (rate({metric.name}_bucket[$__rate_interval])))"


def _by_partition(metric: Metric) -> dict[str, str]:
    return {"partition {{partition}}": f"max by (partition) ({metric.name})"}


def _tile(title: str, query: str, base: str, *steps: tuple[float, str], unit: str = "short") -> stat.Panel:
    """One number, in the colour `base` or that of the last step that it has reached."""
    colours = [Threshold(None, base), *(Threshold(value, colour) for value, colour in steps)]
    return (
        stat.Panel()
        .title(title)
        .datasource(_SOURCE)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(colours))
        .color_mode(options.BigValueColorMode.BACKGROUND)
        .graph_mode(options.BigValueGraphMode.NONE)
        .unit(unit)
        .span(4)
        .height(4)
    )


def _graph(title: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    """`queries` are keyed by their legend."""
    panel = timeseries.Panel().title(title).datasource(_SOURCE).unit(unit).span(8).height(7)
    for ref, (legend, query) in zip("ABCD", queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(ref).expr(query).legend_format(legend))
    legend_below = common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM)
    return panel.legend(legend_below).fill_opacity(8).axis_soft_min(0)


def _health() -> list[stat.Panel | timeseries.Panel]:
    lag = f"sum(max by (partition) ({m.LAG.name}))"
    lost = f"round(sum(increase({_DROPPED}[1h])) + sum(increase({m.EXPIRED.name}[1h])))"
    return [
        _tile("Workers ready", f"{_total(m.READY)} or vector(0)", "red", (1, "green")),
        _tile("Workers stalled", _total(m.STALLED), "green", (1, "red")),
        _tile("Events read", _rate(m.READ), "orange", (0.001, "green"), unit="cps"),
        _tile("Dropped in the last hour", lost, "green", (1, "orange")),
        _tile("Records behind", lag, "green", (10_000, "orange")),
        _tile("Problems open", _most(m.PROBLEMS), "green", (1, "red")),
        _graph(
            "Events",
            "cps",
            {
                "read": _rate(m.READ),
                "accepted": _rate(m.ACCEPTED),
                "merged": _rate(m.MERGED),
                "forwarded": _rate(m.FORWARDED),
            },
        ),
        _graph("Rejected events", "cps", {"{{reason}}": _rate(m.REJECTED, "reason")}),
        _graph("Consumer lag", "short", _by_partition(m.LAG)),
        _graph("Event-time delay", "s", _by_partition(m.DELAY)),
        _graph("Transactions", "ops", {"committed": _rate(m.COMMITS), "aborted": _rate(m.ABORTS)}),
        _graph(
            "Commit and restore time",
            "s",
            {
                "commit, 99th percentile": _quantile(m.COMMIT, 0.99),
                "restore, mean": f"sum({m.RESTORE.name}_sum) / sum({m.RESTORE.name}_count)",
            },
        ),
    ]


def _table(title: str, metric: Metric, columns: dict[str, str], empty: str) -> table.Panel:
    """`columns` has the heading of each label to show, and under `Value` that of the number."""
    labels = ", ".join(name for name in columns if name != "Value")
    query = prometheus.Dataquery().ref_id("A").expr(f"max by ({labels}) ({metric.name})")
    layout = {
        "excludeByName": {"Time": True, "Value": "Value" not in columns},
        "indexByName": {name: place for place, name in enumerate(columns)},
        "renameByName": columns,
    }
    return (
        table.Panel()
        .title(title)
        .datasource(_SOURCE)
        .with_target(query.instant().format(PromQueryFormat.TABLE))
        .with_transformation(DataTransformerConfig(id_val="organize", options=layout))
        .no_value(empty)
        .span(16)
        .height(7)
    )


def _problems() -> list[table.Panel | timeseries.Panel]:
    problem = {
        "severity": "Severity",
        "fleet": "Fleet",
        "reason": "Reason",
        "episode": "Chain",
        "Value": "Sources",
        "summary": "Summary",
        "problem": "Id",
    }
    incident = {"source": "Source", "reason": "Reason", "episode": "Chain", "incident": "Id"}
    return [
        _table("Open problems", m.PROBLEM_SOURCES, problem, "No problem is open"),
        _graph("Problems", "short", {"open": _most(m.PROBLEMS), "not listed": _most(m.PROBLEMS_UNLISTED)}),
        _table("Firing incidents", m.INCIDENT_FIRING, incident, "No incident is firing"),
        _graph("Incidents", "short", {"firing": _total(m.INCIDENTS), "not listed": _total(m.UNLISTED)}),
    ]


def _mining() -> list[timeseries.Panel]:
    return [
        _graph("Windows", "ops", {"mined": _rate(m.WINDOWS), "cut by the budget": _rate(m.WINDOWS_CUT)}),
        _graph(
            "Mining time of a step",
            "s",
            {"median": _quantile(m.MINING, 0.5), "99th percentile": _quantile(m.MINING, 0.99)},
        ),
        _graph("Candidates", "cps", {"examined": _rate(m.CANDIDATES), "pruned": _rate(m.PRUNED)}),
        _graph(
            "Sources and episodes",
            "short",
            {
                "sources": _total(m.SOURCES),
                "sources over budget": _total(m.OVER_BUDGET),
                "frequent episodes": _total(m.EPISODES),
            },
        ),
        _graph("Buffered events", "short", {"{{instance}}": m.BUFFERED.name}),
        _graph("Records published", "cps", {"{{kind}}": _rate(m.RECORDS, "kind")}),
    ]


def dashboard_json() -> str:
    board = (
        dashboard.Dashboard("pfse")
        .uid("pfse")
        .refresh("15s")
        .time("now-1h", "now")
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    for title, panels in (("Health", _health()), ("Problems", _problems()), ("Mining", _mining())):
        board.with_row(dashboard.Row(title))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for number, placed in enumerate(built.panels or [], 1):
        placed.id_val = number
    return JSONEncoder(sort_keys=True, indent=2).encode(built) + "\n"
