"""Writes the files that are made from the catalogue of metrics. Run it as `python -m deploy.generate`."""

from pathlib import Path

from deploy.grafana.dashboard import dashboard_json
from stream_app.telemetry.catalogue import CATALOGUE
from stream_app.telemetry.monitor import HARMLESS, KINDS, REASONS

ROOT = Path(__file__).parent.parent


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def metrics_page() -> str:
    lines = [
        "# Metrics",
        "",
        "<!-- Made by `python -m deploy.generate` from stream_app/telemetry/catalogue.py. -->",
        "",
        "Each worker serves these at `/metrics`, for the partitions that it holds. Events and records are",
        "counted once their transaction has committed. Only `pfse_incident_firing` names a source, and it is",
        "capped, so the number of series does not grow with the number of sources.",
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
        "| `episode` | The incident's chain, as `A → B → C`. It changes when the chain grows, so tell "
        "incidents apart by `incident`. |",
        "",
        "On Linux the client library's process metrics are there too, as `pfse_process_*`.",
    ]
    return "\n".join(lines) + "\n"


def files() -> dict[Path, str]:
    return {
        ROOT / "docs/metrics.md": metrics_page(),
        ROOT / "deploy/grafana/dashboards/pfse.json": dashboard_json(),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
