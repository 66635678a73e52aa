"""Draws sweeps as a grid of small charts."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.paper.sweeps import Sweep

_STYLES = {
    "exact": ("#0072B2", "o"),
    "approximate": ("#E69F00", "s"),
    "optimized": ("#009E73", "^"),
    "Binomial": ("#CC79A7", "D"),
    "Normal": ("#555555", "v"),
}
_LABELS = {
    "seconds": "CPU seconds",
    "episodes": "frequent episodes",
    "precision": "precision",
    "recall": "recall",
}

#: A chart's title, its sweep, and which of the figures it shows.
Panel = tuple[str, Sweep, str]


def draw(path: Path, rows: Sequence[Sequence[Panel]], width: float = 2.5) -> None:
    figure = Figure(figsize=(width * len(rows[0]), 2.2 * len(rows) + 0.3), layout="constrained")
    handles = {}
    for panels, row in zip(rows, figure.subplots(len(rows), len(rows[0]), squeeze=False), strict=True):
        for (title, sweep, name), axes in zip(panels, row, strict=True):
            named = isinstance(sweep.values[0], str)
            for at, (label, line) in enumerate(sweep.lines.items()):
                colour, marker = _STYLES[label]
                heights = [getattr(each, name) for each in line]
                if named:
                    handles[label] = axes.bar(
                        np.arange(len(line)) + 0.4 * at - 0.2, heights, 0.4, color=colour
                    )
                else:
                    (handles[label],) = axes.plot(sweep.values, heights, color=colour, marker=marker, ms=4)
            axes.set_xticks(range(len(sweep.values)) if named else sweep.values, map(str, sweep.values))
            axes.set(xlabel=sweep.parameter, ylabel=_LABELS[name])
            if named:
                axes.set_yscale("log")
            elif name in ("precision", "recall"):
                axes.set_ylim(min(0.6, axes.dataLim.ymin - 0.02), 1.02)
            else:
                axes.set_ylim(0, axes.dataLim.ymax * 1.1)
            axes.set_title(title, fontsize=9, loc="left")
            axes.tick_params(labelsize=8)
            axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=len(handles), frameon=False)
    image = BytesIO()
    figure.savefig(image, dpi=90)
    Image.open(image).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(path, optimize=True)
