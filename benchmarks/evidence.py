"""Do the recipes' builds help, and do the papers' networks beat their baselines? Short runs on one core.

Name the parts to run. Those that use `check` remember finished runs, so they resume after a kill.
docs/network-results.md gives the methods and the results.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import maritime_data as md
from maritime_data.curate import SplitOptions
from maritime_data.jobs import cache_folder
from maritime_data.scoring.findings import describe
from maritime_data.scoring.scores import PASTED
from maritime_data.training import Report, check_pair
from maritime_data.training.checking import check_settings

from .common import DATA, print_table, run_ours

ONE_CORE = md.Runner(1)
CHECKING: dict[str, Any] = {"runner": ONE_CORE, "device": "cpu", "notice": partial(print, file=sys.stderr)}

PEOPLE = ["pedestrian", "bicyclist"]

BUILDS = {"a-idd": "idd-lite", "field": "offroad"}
BUILT_STEPS = 500


def folder(name: str) -> Path:
    return cache_folder() / "evidence" / name


def converted(name: str) -> md.Dataset:
    md.convert(DATA / name, folder(name), images="link", runner=ONE_CORE)
    return md.open_dataset(folder(name))


def split_by_scene(name: str) -> md.Dataset:
    """60% train, 20% val and 20% test."""
    out = folder(f"{name}-scenes")
    md.split_dataset(
        converted(name), out, SplitOptions(val=0.2, test=0.2, afresh=True), images="link", runner=ONE_CORE
    )
    return md.open_dataset(out)


def every(step: int, dataset: md.Dataset) -> md.Dataset:
    return dataset.subset([record.id for record in dataset.records()][::step])


def print_report(report: Report, figures: Sequence[str], classes: Sequence[str] = ()) -> None:
    """Each arm's means, then the paired differences with their 95% intervals."""
    rows = []
    for name, arm in report.arms.items():
        series = [arm.figures[figure] for figure in figures] + [arm.classes[label] for label in classes]
        means = [f"{sum(values) / len(values):.2f}" for values in series]
        by_seed = ", ".join(f"{value:.1f}" for value in series[0])
        rows.append([name, *means, by_seed, f"{arm.loading_share:.1%}"])
    for pair in report.comparisons:
        gaps = [pair.figures[figure] for figure in figures] + [pair.classes[label] for label in classes]
        by_seed = ", ".join(f"{value:+.1f}" for value in gaps[0].seeds)
        rows.append([f"{pair.arm} − {pair.against}", *map(describe, gaps), by_seed, ""])
    print_table(["Arm", *figures, *classes, "First column, by seed", "Loading"], rows)
    print(f"\nVerdict: {report.verdict}.", f"{report.scoring_images} images in {report.scenes} scenes.")
    print(*report.notes, report.folder, sep="\n", end="\n\n", flush=True)


def built() -> None:
    """MFF-STDC on each recipe's build, against the same build with no pastes."""
    for recipe, source in BUILDS.items():
        outs = folder(f"{recipe}-plain"), folder(recipe)
        for out, options in zip(outs, (["--count", 0], []), strict=True):
            run_ours("build", recipe, DATA / source, out, "--workers", 1, *options)
        plain, augmented = map(md.open_dataset, outs)
        settings = check_settings(plain, model="mff-stdc", steps=BUILT_STEPS)
        print_report(check_pair(plain, augmented, settings=settings, **CHECKING), [PASTED, "mIoU"])


PARTS: dict[str, Callable[[], None]] = {part.__name__: part for part in (built,)}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks evidence", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    for name in parser.parse_args(argv).parts:
        PARTS[name]()
