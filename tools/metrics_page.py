"""The docs page of metrics, from their catalogue."""

from stream_app.model.records import KINDS
from stream_app.telemetry.catalogue import CATALOGUE
from stream_app.telemetry.monitor import HARMLESS, REASONS


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def text() -> str:
    lines = [
        "# Metrics",
        "",
        "<!-- Made by `make generated` from stream_app/telemetry/catalogue.py. -->",
        "",
        "Each worker serves these at `/metrics`, for the partitions that it holds. Events and records are",
        "counted once their transaction has committed. The series that name a problem or an incident are",
        "capped, so the number of series does not grow with the number of sources.",
        "",
        "Problems are the exception: every worker reports those of the whole deployment. Combine them with",
        "`max`, not `sum`. A worker that has not reached Kafka for a minute leaves them out.",
    ]
    for title, metrics in CATALOGUE.items():
        lines += ["", f"## {title}", "", "| Metric | Type | Labels | Meaning |", "| --- | --- | --- | --- |"]
        lines += [f"| `{m.name}` | {m.kind} | {_listed(m.labels)} | {m.help} |" for m in metrics]
    lines += [
        "",
        "## Labels",
        "",
        "| Label | Values |",
        "| --- | --- |",
        f"| `reason` | {_listed(REASONS)}. Not a loss, for the page and the rules: {_listed(HARMLESS)}. |",
        f"| `kind` | {_listed(KINDS)} |",
        "| `episode` | The chain, as `A → B → C`. It changes when the chain grows, so tell problems and "
        "incidents apart by `problem` and `incident`. |",
        "| `summary` | The sentence in the problem's newest record |",
        "",
        "On Linux the client library's process metrics are there too, as `pfse_process_*`.",
    ]
    return "\n".join(lines) + "\n"
