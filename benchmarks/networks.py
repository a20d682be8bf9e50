"""The queue of runs for the papers' networks: warm starts, baselines and ablations. It resumes anywhere.

Each finished run is a line of benchmarks/results/networks.jsonl. Without `--train`, this prints those.
docs/network-results.md says what each stage is.
"""

from __future__ import annotations

import argparse
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import msgspec

import maritime_data as md
from maritime_data.models import model_options
from maritime_data.training import Settings, preset, train
from maritime_data.training.hardware import one_thread
from maritime_data.training.trainer import History

from . import marks
from .common import ROOT, append_result, print_table, read_results
from .evidence import converted, every, folder, split_by_scene
from .runs import current_commit

RESULTS = ROOT / "benchmarks" / "results" / "networks.jsonl"
SEEDS = (0, 1)
WARM_MINUTES, COLD_MINUTES = 10, 60
STEPS, CURVE_POINTS = 3000, 4

CROPS = preset("segment", batch=4, size=(128, 128), longest=256, rate=2e-3)
WHOLE_FRAMES = CROPS.replace(size=(128, 96), longest=128, crops=1)
"""For oil, which a crop seldom tells from water."""
SMALL = {"small": "segment", "small-detector": "small-detector"}
"""The yardsticks, and the presets whose rates they keep."""


class Pair(NamedTuple):
    network: str
    baseline: str
    source: Callable[[], md.Dataset]
    split: str
    """Every second image of it is scored."""
    settings: Settings

    @property
    def yardstick(self) -> str:
        return "small" if self.settings.model == "small" else "small-detector"


PAIRS = {
    "camvid": Pair("mff-stdc", "stdc1", partial(converted, "camvid"), "test", CROPS),
    "boats": Pair("ship-yolox", "yolox-s", partial(converted, "boats"), "val", preset("ship-yolox-cpu")),
    "mastr": Pair("sdfb", "deeplabv3plus", partial(split_by_scene, "mastr"), "test", CROPS),
    "oil": Pair("ghost-dabisenetv2", "bisenetv2", partial(split_by_scene, "oil"), "test", WHOLE_FRAMES),
    "marks": Pair("mark-yolo", "yolov3-tiny", marks.rendered, "val", marks.SETTINGS),
}


class Run(msgspec.Struct, frozen=True):
    stage: str
    data: str
    model: str
    warm: bool = True
    seed: int = 0
    without: str = ""
    """A module that is switched off."""

    def settings(self) -> Settings:
        pair = PAIRS[self.data]
        if self.model in SMALL:
            own = pair.settings.replace(options={}, rate=preset(SMALL[self.model]).rate)
        else:
            own = pair.settings.replace(
                options=pair.settings.options | dict.fromkeys(self.without.split(), False)
            )
        own = own.replace(model=self.model, pretrained=self.warm, seed=self.seed)
        if self.stage == "minutes":
            return own.replace(steps=None, minutes=WARM_MINUTES if self.warm else COLD_MINUTES)
        if self.stage == "sixth" and self.warm:
            return own.replace(steps=STEPS * WARM_MINUTES // COLD_MINUTES)
        return own.replace(steps=STEPS, validations=CURVE_POINTS)


class Result(msgspec.Struct):
    run: Run
    commit: str
    hardware: str
    steps: int
    cpu_seconds: int
    """Of the warm start, training and scoring. A run that was resumed counts its last part alone."""
    curve: list[float]
    """mIoU or mAP@0.5 at even intervals. The last is the result."""
    classes: dict[str, float]


def queue() -> Iterator[Run]:
    """Within a stage, every dataset comes before the next seed."""
    for seed, (data, pair) in product(SEEDS, PAIRS.items()):
        yield from (Run("pairs", data, model, seed=seed) for model in (*pair[:2], pair.yardstick))
    for role, (data, pair), warm in product(range(2), PAIRS.items(), (True, False)):
        yield Run("sixth", data, pair[role], warm)
    for seed, (data, pair) in product(SEEDS, PAIRS.items()):
        ours, theirs = model_options(pair.network), model_options(pair.baseline)
        for module in (name for name in ours if ours[name] != theirs[name]):
            yield Run("ablations", data, pair.network, seed=seed, without=module)
    for data, pair in PAIRS.items():
        yield Run("minutes", data, pair.yardstick)
        for model, warm in product(pair[:2], (True, False)):
            yield Run("minutes", data, model, warm)


@cache
def _dataset(name: str) -> md.Dataset:
    return PAIRS[name].source()


def execute(run: Run, commit: str) -> Result:
    dataset, out = _dataset(run.data), folder("-".join(map(str, msgspec.structs.astuple(run))))
    scoring, start = every(2, dataset.select(PAIRS[run.data].split)), time.process_time()
    with one_thread():
        trained = train(dataset, out, run.settings(), validation=scoring, device="cpu", workers=0)
    assert trained.evaluation is not None
    points = msgspec.json.decode((out / "history.json").read_bytes(), type=History).points
    shutil.rmtree(out)
    return Result(
        run,
        commit,
        trained.hardware,
        trained.steps,
        round(time.process_time() - start),
        [round(point.score, 1) for point in points if point.score is not None],
        {name: round(score, 1) for name, score in trained.evaluation.classes.items()},
    )


def report(results: list[Result], runs: list[Run]) -> None:
    done, groups = {result.run: result for result in results}, defaultdict(list)
    for run in filter(done.__contains__, runs):
        groups[run.stage, run.data, run.model, run.without, "warm" if run.warm else "scratch"].append(
            done[run]
        )
    rows = [
        [
            *key,
            seeds[0].steps,
            seeds[0].cpu_seconds,
            ", ".join(f"{seed.curve[-1]:.1f}" for seed in seeds),
            ", ".join(f"{seed.curve[-1] - seed.curve[-2]:+.1f}" for seed in seeds if len(seed.curve) > 1),
        ]
        for key, seeds in groups.items()
    ]
    figures = ["Steps", "CPU seconds", "mIoU or mAP@0.5, by seed", "Gain in the last quarter"]
    print_table(["Stage", "Data", "Network", "Without", "Start", *figures], rows)
    print(f"\n{sum(run not in done for run in runs)} of {len(runs)} runs have no result yet.")


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks networks", description=__doc__)
    parser.add_argument("--train", action="store_true", help="train the runs that have no result yet")
    parser.add_argument("--stages", nargs="+", choices=list(dict.fromkeys(run.stage for run in queue())))
    parser.add_argument("--data", nargs="+", choices=PAIRS, default=list(PAIRS))
    parser.add_argument("--most", type=int, help="stop after this many runs")
    options = parser.parse_args(argv)
    runs = [r for r in queue() if r.data in options.data and r.stage in (options.stages or [r.stage])]
    if options.train:
        commit, done = current_commit(), {result.run for result in read_results(RESULTS, Result)}
        for run in [run for run in runs if run not in done][: options.most]:
            append_result(RESULTS, execute(run, commit))
    report(read_results(RESULTS, Result), runs)
