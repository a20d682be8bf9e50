"""The error of a landing mark's centre at 3, 5, 7 and 10 m, and a check on real photographs.

Marks 1 m across, tilted up to 30°, are rendered on real backgrounds and saved as JPEG. A miss counts as
an infinite error. The middle of the true box is shown for comparison.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from maritime_data.dataset import ImageFile, Pixels
from maritime_data.dataset.images import decode_image, encode_preview
from maritime_data.dataset.seeds import generator
from maritime_data.landing import DESIGNS, Mark, Proposal, find_marks, load_detector
from maritime_data.landing.locate import Detect
from maritime_data.synthetic import drone_camera, render_landing

from .common import DATA, print_table

HEIGHTS = (3, 5, 7, 10)
MAX_TILT = 30
JITTER = 0.08
"""Standard deviation of each side of a simulated detector's box, as a share of the box's size."""


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="frames at each height")
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--backgrounds", type=Path, default=DATA / "offroad" / "images")
    parser.add_argument("--checkpoint", type=Path, help="a detector that has not seen these backgrounds")
    arguments = parser.parse_args(argv)
    finders: dict[str, Detect | None] = {"no detector": None}
    if arguments.checkpoint:
        finders["detector"] = load_detector(arguments.checkpoint)

    backgrounds = sorted(arguments.backgrounds.rglob("*.jpg"))
    rows = [
        row
        for height in HEIGHTS
        for row in _rendered(backgrounds, height, arguments.count, tuple(arguments.size), finders)
    ]
    print_table(["Height (m)", "Boxes from", "Found", "False", "Median (px)", "90th percentile (px)"], rows)
    print()
    header = [
        "Boxes from",
        "Helipad photographs with the mark found",
        "False",
        "Photographs of other things",
        "False",
    ]
    print_table(header, [_photographs(name, detect) for name, detect in finders.items()])


def _rendered(
    backgrounds: list[Path],
    height: float,
    count: int,
    size: tuple[int, int],
    finders: dict[str, Detect | None],
) -> list[list[object]]:
    errors, false = defaultdict(list), defaultdict(int)
    for number in range(count):
        rng = generator("landing centre", str(height), number)
        background = _read(backgrounds[rng.integers(len(backgrounds))])
        camera = drone_camera(rng, size, height, rng.uniform(0, MAX_TILT))
        scene = render_landing(rng, background, camera, [DESIGNS[number % 2]], decoys=1)
        image, (truth,), (item,) = (
            decode_image(encode_preview(scene.image)),
            scene.marks,
            scene.to_sample().objects,
        )
        box = item.box + rng.normal(0, JITTER, 4) * np.tile([item.width, item.height], 2)
        jittered = [Proposal(truth.label, tuple(box))]
        errors["middle of the true box"].append(
            np.hypot(*(np.reshape(item.box, (2, 2)).mean(0) - truth.centre))
        )
        for name, detect in {"jittered true box": lambda _, boxes=jittered: boxes, **finders}.items():
            marks = find_marks(image, detect)
            hits = [mark for mark in marks if mark.label == truth.label and _inside(mark, item.box)]
            errors[name].append(np.hypot(*np.subtract(hits[0].centre, truth.centre)) if hits else np.inf)
            false[name] += len(marks) - len(hits[:1])
    return [
        [
            height,
            name,
            f"{np.isfinite(values).sum()}/{count}",
            false[name],
            *(f"{error:.2f}" for error in np.percentile(values, (50, 90), method="higher")),
        ]
        for name, values in errors.items()
    ]


def _photographs(name: str, detect: Detect | None) -> list[object]:
    """A mark is found if its centre is in the middle half of the labelled box."""
    paths, found, false = sorted((DATA / "helipad" / "images").glob("*.jpg")), 0, 0
    for path in paths:
        image = _read(path)
        label = np.loadtxt(DATA / "helipad" / "labels" / f"{path.stem}.txt", ndmin=2)[0, 1:]
        middle, size = label.reshape(2, 2) * image.shape[1::-1]
        marks = find_marks(image, detect)
        hit = any(_inside(mark, (*(middle - size / 4), *(middle + size / 4))) for mark in marks)
        found, false = found + hit, false + len(marks) - hit
    others = sorted((DATA / "coco" / "val2017").glob("*.jpg"))
    return [
        name,
        f"{found}/{len(paths)}",
        false,
        len(others),
        sum(len(find_marks(_read(p), detect)) for p in others),
    ]


def _inside(mark: Mark, box: tuple[float, ...]) -> bool:
    return box[0] <= mark.centre[0] <= box[2] and box[1] <= mark.centre[1] <= box[3]


def _read(path: Path) -> Pixels:
    return ImageFile.open(path).decode()
