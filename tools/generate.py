"""Writes the files that are made from code. `make generated` runs it, and a test holds them current."""

from pathlib import Path

from deploy.grafana.dashboard import dashboard_json
from tools import commands_page, metrics_page, records_page, settings_page

ROOT = Path(__file__).parent.parent


def files() -> dict[Path, str]:
    return {
        ROOT / "docs/commands.md": commands_page.text(),
        ROOT / "docs/metrics.md": metrics_page.text(),
        ROOT / "docs/records.md": records_page.text(ROOT / "docs/records.md"),
        ROOT / "docs/settings.md": settings_page.text(),
        ROOT / "deploy/grafana/dashboards/pfse.json": dashboard_json(),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
