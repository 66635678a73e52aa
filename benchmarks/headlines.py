"""The ratios that have a target. Each benchmark notes its own, and a full run draws them in one plot."""

import json
import os
from pathlib import Path

#: Names the file that collects them. It is unset when a benchmark is run on its own.
COLLECTOR = "BENCHMARK_HEADLINES"


def headline(label: str, ratio: float, target: float, at_most: bool = False) -> None:
    if COLLECTOR in os.environ:
        with Path(os.environ[COLLECTOR]).open("a", encoding="utf-8") as file:
            print(json.dumps([label, ratio, target, at_most]), file=file)


def draw(collected: Path, image: Path) -> None:
    from matplotlib.figure import Figure

    rows = [json.loads(line) for line in collected.read_text(encoding="utf-8").splitlines()]
    groups = {
        "Times as fast (the mark is the least wanted)": [row for row in rows if not row[3]],
        "Times the cost (the mark is the most allowed)": [row for row in rows if row[3]],
    }
    figure = Figure(figsize=(8.6, 1.4 + 0.33 * len(rows)), layout="constrained")
    panels = figure.subplots(2, height_ratios=[max(len(group), 1) for group in groups.values()])
    for panel, (title, group) in zip(panels, groups.items(), strict=True):
        for place, (_, ratio, target, at_most) in enumerate(group):
            met = ratio <= target if at_most else ratio >= target
            panel.barh(place, ratio, 0.6, color="#3b6fd4" if met else "#d9822b")
            panel.plot([target, target], [place - 0.42, place + 0.42], color="black")
            panel.annotate(
                f" {ratio:.1f}×{'' if met else ', missed'}", (max(ratio, target), place), va="center"
            )
        panel.set_yticks(range(len(group)), [row[0] for row in group])
        panel.set_title(title, loc="left", fontsize=10)
        panel.invert_yaxis()
        panel.margins(x=0.35)
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(image, dpi=100)
