"""A picture of a dataset's statistics."""

from __future__ import annotations

import io
import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .stats import SIZE_EDGES, SMALL_SHARE, ClassStats, SplitStats

MAX_ROWS = 40
"""Classes that are drawn: those in the most images."""
_REAL, _PASTED = "#3b6ea5", "#e08a2e"


def _bars(axes: Axes, title: str, real: list[float], pasted: list[float] | None = None) -> None:
    axes.barh(range(len(real)), real, color=_REAL, label="real")
    if pasted and any(pasted):
        axes.barh(range(len(real)), pasted, left=real, color=_PASTED, label="pasted")
        axes.legend(frameon=False)
    axes.set_title(title)


def _small_percent(row: ClassStats) -> float:
    return 100 * (row.real.small + row.pasted.small) / max(row.real.count + row.pasted.count, 1)


def plot_stats(stats: SplitStats, format: str = "png") -> bytes:
    """Class balance, small-object share and object sizes, as a PNG, SVG or PDF file's bytes."""
    shown = dict(sorted(stats.classes.items(), key=lambda item: -item[1].images)[:MAX_ROWS])
    rows, height = list(shown.values()), 1.2 + 0.24 * len(shown)
    figure = Figure(figsize=(12, height + 3), layout="constrained")
    grid = figure.add_gridspec(2, 3, height_ratios=(height, 3))
    pixels = figure.add_subplot(grid[0, 0])
    objects, small = (figure.add_subplot(grid[0, column], sharey=pixels) for column in (1, 2))
    _bars(pixels, "Pixels (%)", [100 * row.pixels / stats.pixels for row in rows])
    _bars(objects, "Objects", [row.real.count for row in rows], [row.pasted.count for row in rows])
    _bars(small, f"Objects under {SMALL_SHARE:.0%} of the image (%)", list(map(_small_percent, rows)))
    pixels.set_yticks(range(len(rows)), list(shown), parse_math=False)
    pixels.set_ylim(len(rows) - 0.4, -0.6)
    if any(row.pixels for row in rows):
        pixels.set_xscale("log")
    small.set_xlim(0, 100)
    for axes in (objects, small):
        axes.tick_params(labelleft=False)
    sizes, bins = figure.add_subplot(grid[1, :]), np.arange(len(SIZE_EDGES))
    sizes.bar(bins, stats.real.sizes, 0.96, align="edge", color=_REAL)
    sizes.bar(bins, stats.pasted.sizes, 0.96, stats.real.sizes, align="edge", color=_PASTED)
    sizes.set_xticks(bins, list(map(str, SIZE_EDGES)))
    sizes.set(title="Object sizes", xlabel="square root of the area, in pixels", ylabel="objects")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of glyphs that the font lacks
        figure.savefig(buffer, format=format, dpi=110)
    return buffer.getvalue()
