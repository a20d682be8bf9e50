"""Size error: the height of a hidden real object, predicted from another of its class in the same image.

The error is exp|ln(predicted / true)| - 1. The k-th object of every image is hidden in turn, and cameras
are fitted anew without it. Ids and groups are blanked, so nothing tells which frames share a sequence.
"""

import argparse
import csv
import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maritime_data.dataset import Box, ClassTable, Perspective, Sample, open_dataset
from maritime_data.dataset.boxes import intersect
from maritime_data.formats import convert
from maritime_data.geometry import Mode, Stance, find_stances, fit_cameras, gather
from maritime_data.geometry.stance import foot_of
from maritime_data.synthetic import Scene, render_harbour

from .common import DATA, print_table, workspace

MODES: tuple[Mode, ...] = ("auto", "lines", "none")
SEAS = 60


class Case(NamedTuple):
    """An object to be predicted."""

    label: str
    box: Box
    foot: tuple[float, ...]
    tall: float
    """Its height in pixels; for a rendered object, per metre of its real height."""

    @classmethod
    def of(cls, label: str, box: Box, metres: float = 1.0) -> "Case":
        return cls(label, box, foot_of(box), (box[3] - box[1]) / metres)


class Frame(NamedTuple):
    sample: Sample
    stances: list[Stance]
    cases: list[Case]


def size_errors(frames: list[Frame], classes: ClassTable, mode: Mode) -> dict[str, list[float]]:
    """The error of each ordered pair of cases with one label, by split."""
    complete = [gather(frame.sample, classes, frame.stances, mode=mode) for frame in frames]
    errors = defaultdict(list)
    for turn in range(max(len(frame.cases) for frame in frames)):
        asked = [index for index, frame in enumerate(frames) if turn < len(frame.cases)]
        evidence = list(complete)
        for index in asked if mode == "auto" else ():
            sample, stances, cases = frames[index]
            shown = [stance for stance in stances if not _is(stance, cases[turn])]
            evidence[index] = gather(sample, classes, shown)
        cameras = fit_cameras(evidence)
        for index in asked:
            sample, _, cases = frames[index]
            perspective = cameras.perspective(evidence[index])
            for donor, hidden in permutations(cases, 2):
                if hidden is cases[turn] and donor.label == hidden.label:
                    errors[sample.split].append(_error(perspective, donor, hidden))
    return errors


def _is(stance: Stance, case: Case) -> bool:
    """Whether a stance is the case's object, allowing for boxes that were drawn a little differently."""
    shared = intersect(stance.item.box, case.box)
    if shared is None or stance.item.label != case.label:
        return False
    return 2 * (shared[2] - shared[0]) * (shared[3] - shared[1]) > stance.item.width * stance.item.height


def _error(perspective: Perspective, donor: Case, hidden: Case) -> float:
    old, new = (float(perspective.unit(*case.foot)) for case in (donor, hidden))
    scale = new / old if min(old, new) > 0 else 1.0
    return float(np.expm1(abs(np.log(donor.tall * scale / hidden.tall))))


def listed_cases(name: str) -> dict[str, list[Case]]:
    """The objects of cases/sizes.csv in one dataset, by the name of their image."""
    cases = defaultdict(list)
    with (DATA / "cases" / "sizes.csv").open(newline="") as file:
        for image, label, x0, y0, x1, y1 in csv.reader(file):
            if image.startswith(f"{name}/"):
                stem = Path(image).stem.removesuffix("_leftImg8bit")
                cases[stem].append(Case.of(label, (int(x0), int(y0), int(x1), int(y1))))
    return cases


def real_frames(name: str, folder: Path) -> tuple[list[Frame], ClassTable]:
    convert(DATA / name, folder / name)
    dataset, cases = open_dataset(folder / name), listed_cases(name)
    frames = [
        Frame(
            sample.replace(id="", group=None),
            find_stances(sample, dataset.classes),
            cases[Path(sample.id).name],
        )
        for sample in dataset
    ]
    return frames, dataset.classes


def sea_frame(scene: Scene, *, exact: bool) -> Frame:
    """`exact` takes feet and heights from the renderer. A box reaches below the foot of a long hull."""
    sample = scene.to_sample()
    stances = find_stances(sample, scene.classes)
    whole = {stance.item.box for stance in stances if stance.whole}
    cases = []
    for item in scene.objects:
        top = scene.camera.project(np.add(item.position, (0, 0, item.height)))
        true = Case(item.label, item.box, item.foot, math.dist(top, item.foot) / item.height)
        if item.box in whole:
            cases.append(true if exact else Case.of(item.label, item.box, item.height))
    return Frame(sample, stances, cases)


def _sets(names: list[str], folder: Path, seed: int) -> Iterator[tuple[str, list[Frame], ClassTable]]:
    for name in names:
        if name != "seas":
            yield name, *real_frames(name, folder)
            continue
        for labelled in ("everything", "only ships"):
            scenes = [
                render_harbour(
                    np.random.default_rng([seed, n]), shore=n % 2 == 0, ships_only=labelled != "everything"
                )
                for n in range(SEAS)
            ]
            for measure in ("true feet", "boxes"):
                frames = [sea_frame(scene, exact=measure != "boxes") for scene in scenes]
                yield f"seas, {labelled} labelled, {measure}", frames, scenes[0].classes


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["camvid", "cityscapes", "seas"])
    parser.add_argument("--seed", type=int, default=1, help="of the rendered seas")
    options = parser.parse_args(argv)
    rows = []
    with workspace() as folder:
        for name, frames, classes in _sets(options.sets, folder, options.seed):
            results = [size_errors(frames, classes, mode) for mode in MODES]
            parts = {name: list(results[0])} | ({"camvid, test only": ["test"]} if name == "camvid" else {})
            for title, splits in parts.items():
                errors = [np.concatenate([result[split] for split in splits]) for result in results]
                cells = ["{:.1%} ({:.0%})".format(*np.percentile(some, [50, 90])) for some in errors]
                rows.append([title, len(errors[0]), *cells])
    print("Median error, and the 90th percentile in brackets\n")
    print_table(["Data", "Pairs", *MODES], rows)
