"""The main ratios. Each benchmark notes its own, and a full run draws them in one picture."""

import json
import os
from pathlib import Path

#: Names the file that collects them. It is unset when a benchmark is run on its own.
COLLECTOR = "BENCHMARK_HEADLINES"

FASTER, GROWTH = "Times as fast", "Times the cost, for ten times the input"


def headline(label: str, ratio: float, panel: str = FASTER) -> None:
    if COLLECTOR in os.environ:
        with Path(os.environ[COLLECTOR]).open("a", encoding="utf-8") as file:
            print(json.dumps([label, ratio, panel]), file=file)


def draw(collected: Path, image: Path) -> None:
    from matplotlib.figure import Figure

    rows = [json.loads(line) for line in collected.read_text(encoding="utf-8").splitlines()]
    groups = {title: [row[:2] for row in rows if row[2] == title] for title in (FASTER, GROWTH)}
    figure = Figure(figsize=(8.6, 1.4 + 0.33 * len(rows)), layout="constrained")
    panels = figure.subplots(2, height_ratios=[len(group) for group in groups.values()])
    for panel, (title, group) in zip(panels, groups.items(), strict=True):
        panel.bar_label(panel.barh(*zip(*group, strict=True), 0.6, color="#3b6fd4"), fmt=" {:.1f}×")
        panel.set_title(title, loc="left", fontsize=10)
        panel.invert_yaxis()
        panel.margins(x=0.15)
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(image, dpi=100)
