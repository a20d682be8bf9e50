"""A run's curves and a check's differences, as PNG files."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .report import Report, main_figures
from .scores import PASTED
from .trainer import History

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_CLASSES = 30


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    import matplotlib
    from matplotlib.figure import Figure

    style = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # class names in scripts that the font lacks
        figure = Figure((width, height), dpi=110, layout="constrained")
        yield figure
        figure.savefig(path)


def draw_curves(history: History, path: Path) -> None:
    points = history.points
    with _figure(path, 12, 3.6) as figure:
        losses, rates, scores = figure.subplots(1, 3)
        for name in dict.fromkeys(name for point in points for name in point.losses):
            losses.plot([p.step for p in points], [p.losses.get(name, np.nan) for p in points], label=name)
        losses.legend(frameon=False)
        rates.plot([p.step for p in points], [p.rate for p in points])
        scored = [point for point in points if point.score is not None]
        scores.plot([p.step for p in scored], [p.score for p in scored], "o-")
        titles = ("Losses", "Learning rate", "Validation mIoU or mAP@0.5")
        for axes, title in zip((losses, rates, scores), titles, strict=True):
            axes.set(title=title, xlabel="step", xlim=(0, 1.02 * history.steps))


def draw_differences(report: Report, path: Path) -> None:
    """Each seed's main figure by arm, beside each arm's differences from the first."""
    first, *_ = names = list(report.arms)
    measured = report.arms[first]
    overall = main_figures(measured.figures)
    classes = sorted(measured.classes, key=lambda name: name not in report.pasted)[:MAX_CLASSES]
    rows = np.arange(len(overall) + len(classes))
    with _figure(path, 11, max(4, 1.5 + 0.14 * len(names) * len(rows))) as figure:
        figure.suptitle(f"Verdict: {report.verdict}")
        seeds, gaps = figure.subplots(1, 2, width_ratios=(1, 2))
        for name in overall[:1]:
            seeds.plot(names, [arm.figures[name] for arm in report.arms.values()], "o-", color="grey")
            seeds.set(
                title="A line for each seed", ylabel=f"{report.measure} of {name}" if name == PASTED else name
            )
        for number, arm in enumerate(names[1:]):
            comparison = report.comparison(arm, first)
            found = [*(comparison.figures[n] for n in overall), *(comparison.classes[n] for n in classes)]
            reach = [0 if gap.high is None else gap.high - gap.mean for gap in found]
            places = rows + 0.7 * ((number + 1) / len(names) - 0.5)
            gaps.errorbar([gap.mean for gap in found], places, xerr=reach, fmt="o", markersize=4, label=arm)
        gaps.axvline(0, color="black", linewidth=0.8)
        gaps.set_yticks(rows, [*overall, *classes])
        gaps.set(title=f"Against {first}, with 95% intervals", xlabel=f"points of {report.measure}")
        gaps.invert_yaxis()
        if names[1:]:
            gaps.legend(frameon=False)
