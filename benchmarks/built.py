"""The queue of checks that ask whether the recipes' builds help MFF-STDC. It resumes anywhere.

Each finished check is a line of benchmarks/results/built.jsonl. Without `--train`, this prints those, and
with `--objects`, how much of each build's pasted classes a paste could stand for.
docs/network-results.md gives the method.
"""

from __future__ import annotations

import argparse
import sys
import time
from functools import partial
from statistics import mean

import msgspec
from msgspec.structs import replace

import maritime_data as md
from maritime_data.geometry import find_stances
from maritime_data.recipes import load_recipe
from maritime_data.scoring.findings import describe
from maritime_data.scoring.scores import PASTED
from maritime_data.training import check_pair
from maritime_data.training.checking import check_settings

from .common import DATA, ROOT, append_result, print_table, read_results
from .evidence import ONE_CORE, folder
from .runs import current_commit

RESULTS = ROOT / "benchmarks" / "results" / "built.jsonl"
SOURCES = {"a-idd": "idd-lite", "a-cityscapes": "camvid", "field": "offroad"}
STEPS, SEEDS = 2000, 3
CHANGES = {"model": "mff-stdc", "oversample": 0.5, "rate": 2e-3}


class Result(msgspec.Struct):
    recipe: str
    steps: int
    seeds: int
    commit: str
    hardware: str
    verdict: str
    figures: dict[str, tuple[float, float, str]]
    """The plain arm's mean, the augmented arm's, and their difference with its 95% interval."""
    cpu_seconds: int


def _build(name: str, pasted: bool) -> md.Dataset:
    recipe, out = load_recipe(name), folder(name if pasted else f"{name}-plain")
    options = recipe.augment if pasted else replace(recipe.augment, count=0)
    md.build(replace(recipe, augment=options), [DATA / SOURCES[name]], out, runner=ONE_CORE)
    return md.open_dataset(out)


def execute(recipe: str, steps: int, seeds: int, commit: str) -> Result:
    plain, augmented, start = _build(recipe, False), _build(recipe, True), time.process_time()
    report = check_pair(
        plain,
        augmented,
        settings=check_settings(plain, steps=steps, **CHANGES),
        seeds=seeds,
        runner=ONE_CORE,
        device="cpu",
        notice=partial(print, file=sys.stderr),
    )
    figures = {}
    for name in dict.fromkeys((PASTED, *report.main_figures(), "mIoU")):
        first, second = (round(mean(arm.figures[name]), 1) for arm in report.arms.values())
        figures[name] = first, second, describe(report.comparisons[0].figures[name])
    for name in report.pasted:
        first, second = (round(mean(arm.classes[name]), 1) for arm in report.arms.values())
        figures[f"IoU of {name}"] = first, second, describe(report.comparisons[0].classes[name])
    seconds = round(time.process_time() - start)
    return Result(recipe, steps, seeds, commit, report.hardware, report.verdict, figures, seconds)


def objects(recipe: str) -> list[object]:
    """A paste is one whole object, so it can hardly teach the pixels of banks, fences and the like."""
    built = _build(recipe, True)
    pastes, val = [p for record in built.records() for p in record.pastes], built.select("val")
    labels = {paste.label for paste in pastes}
    stances = [s for sample in val for s in find_stances(sample, val.classes) if s.item.label in labels]
    whole = sum(s.item.area for s in stances if s.whole) / sum(s.item.area for s in stances)
    donors = {(paste.donor.image, paste.donor.box) for paste in pastes}
    return [recipe, len(pastes), len(donors), len(stances), f"{whole:.1%}"]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks built", description=__doc__)
    parser.add_argument("--recipes", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--train", action="store_true", help="run the checks that have no result yet")
    parser.add_argument("--seeds", type=int, default=SEEDS, help="finished runs are kept in the cache")
    parser.add_argument("--objects", action="store_true", help="count pastes, donors and val's objects")
    options = parser.parse_args(argv)
    if options.objects:
        header = ["Build", "Pastes", "Donors used", "Regions in val", "Their pixels in whole objects"]
        print_table(header, list(map(objects, options.recipes)))
    if options.train:
        commit, done = current_commit(), {(r.recipe, r.steps, r.seeds) for r in read_results(RESULTS, Result)}
        for recipe in options.recipes:
            if (recipe, STEPS, options.seeds) not in done:
                append_result(RESULTS, execute(recipe, STEPS, options.seeds, commit))
    rows = [
        [result.recipe, result.steps, result.seeds, name, *figure, result.verdict]
        for result in read_results(RESULTS, Result)
        for name, figure in result.figures.items()
    ]
    print_table(["Build", "Steps", "Seeds", "Figure", "Plain", "Augmented", "Difference", "Verdict"], rows)
