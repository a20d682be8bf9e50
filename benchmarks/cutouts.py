"""Machine-made masks against true ones, on COCO and on ships of ordinary and of tiny size.

Every second image is for tuning, and for fitting the scores (--fit prints their weights). The others are
for reporting. Tiny ships are the same photographs, shrunk until the ship is 12 to 32 pixels long.
--against-plain sets our use of SAM against the plain one, object by object, on that many of each set.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

import maritime_data as md
from maritime_data.dataset import BoolMask, Object, Pixels, Sample
from maritime_data.dataset.boxes import window
from maritime_data.dataset.images import decode_image
from maritime_data.perception import vision_enabled
from maritime_data.perception.segmenters import BoxSegmenter, GrabCut, Prompt, Sam, cached_cuts, machine_masks

from .common import DATA, print_table, workspace

RIDGE = 0.1
TINY_LENGTHS = (12, 16, 24, 32)


def iou(a: BoolMask, b: BoolMask) -> float:
    return float((a & b).sum() / (a | b).sum())


def targets(sample: Sample) -> list[Object]:
    return [item for item in sample.objects if item.rle and not item.crowd]


def shrunk(sample: Sample, length: int) -> Sample:
    """The sample with its largest object alone, at that length, and compressed as a camera would."""
    item = max(targets(sample), key=lambda item: item.area)
    zoom = length / max(item.width, item.height)
    mask = np.zeros(sample.mask.shape, np.float32)
    mask[window(item.box)] = item.mask
    image, mask = (
        cv2.resize(array, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        for array in (sample.image, mask)
    )
    data = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
    small = Object.from_mask(1, item.label, mask >= 0.5)
    return Sample.create(decode_image(data, Path()), np.zeros(mask.shape, np.uint8), filter(None, [small]))


def load(folder: Path, half: int) -> dict[str, list[Sample]]:
    sets = {}
    for name in ("coco", "ship-outlines"):
        md.convert(DATA / name, folder / name, runner=md.Runner(1))
        samples = sorted(md.open_dataset(folder / name), key=lambda sample: sample.id)[half::2]
        sets[name] = [sample for sample in samples if targets(sample)]
    ships = enumerate(sets["ship-outlines"])
    return sets | {"tiny ships": [shrunk(sample, TINY_LENGTHS[number % 4]) for number, sample in ships]}


def fit(segmenter: GrabCut | Sam, samples: Sequence[Sample]) -> None:
    """Ridge logistic regression of each candidate's IoU on its evidence, by Newton's method."""
    rows = []
    for sample in samples:
        for item in targets(sample):
            prompt = Prompt(item.box)
            found = segmenter.candidates(sample.image, [prompt] if segmenter.pretrained else prompt)
            rows += [(evidence, iou(mask, item.mask)) for mask, evidence in filter(None, found)]
    x, y = np.array([(*evidence, 1) for evidence, _ in rows]), np.array([row[1] for row in rows])
    weights = np.zeros(x.shape[1])
    for _ in range(30):
        p = 1 / (1 + np.exp(-x @ weights))
        curvature = x.T @ (x * (p * (1 - p))[:, None]) + RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, x.T @ (y - p) - RIDGE * weights)
    *rest, bias = weights.round(2).tolist()
    print(f"{segmenter.name}:\nWEIGHTS = {type(rows[0][0])(*rest)}\nBIAS = {bias}")


def score(segmenter: BoxSegmenter, samples: Sequence[Sample]) -> list[object]:
    """The figures of `masks` with its defaults, given each sample's boxes alone."""
    rows, seconds = [], 0.0
    for sample in samples:
        boxed = sample.replace(objects=tuple(item.replace(rle=None) for item in sample.objects))
        truth, _ = targets(sample), boxed.image
        start = time.process_time()
        kept = {o.id for o in machine_masks(boxed, [o.replace(rle=None) for o in truth], segmenter)}
        seconds += time.process_time() - start
        for item, cut in zip(
            truth, cached_cuts(boxed, [Prompt(o.box) for o in truth], segmenter), strict=True
        ):
            mask = cut.mask if cut else np.zeros_like(item.mask)
            stray = (mask & ~item.mask).sum() / max(mask.sum(), 1)
            rows.append((item.id in kept, iou(mask, item.mask), item.mask.mean(), stray))
    accepted, ious, boxes, strays = np.array(rows).T
    good = accepted > 0
    means = (f"{values.mean():.3f}" for values in (ious[good], boxes[good], ious))
    shares = (f"{values.mean():.0%}" for values in (ious[good] < 0.5, strays[good]))
    return [len(rows), f"{good.mean():.0%}", *means, *shares, round(1000 * seconds / len(rows))]


def against_plain(sets: dict[str, list[Sample]], count: int) -> None:
    from .plain_sam import PlainSam

    segmenters, found = (Sam(), PlainSam()), dict[str, list[list[tuple[float, float]]]]()

    def measure(segmenter: Sam | PlainSam, image: Pixels, item: Object) -> tuple[float, float]:
        start = time.process_time()
        (cut,) = segmenter.cut(image, [Prompt(item.box)])
        return iou(cut.mask, item.mask) if cut else 0.0, time.process_time() - start

    for segmenter in segmenters:  # to load and to warm up
        segmenter.cut(sets["coco"][0].image, [Prompt((0, 0, 8, 8))])
    for name, samples in sets.items():
        pairs = [(sample, o) for sample in samples for o in targets(sample) if not Prompt(o.box).too_small]
        chosen = (pairs[n] for n in np.random.default_rng(0).permutation(len(pairs))[:count])
        found[name] = [[measure(one, sample.image, item) for one in segmenters] for sample, item in chosen]
    rows = []
    for name, results in (found | {"all": [one for some in found.values() for one in some]}).items():
        ious, seconds = np.transpose(results, (2, 1, 0))
        gains, (ours, plain) = ious[0] - ious[1], seconds.mean(axis=1)
        gain = f"{gains.mean():+.3f} ± {gains.std(ddof=1) / len(gains) ** 0.5:.3f}"
        rows.append([name, len(gains), *ious.mean(axis=1), gain, ours, plain, f"{plain / ours:.1f}×"])
    header = ["IoU, ours", "Plain", "Gain ± standard error", "CPU s each, ours", "Plain", "Ratio"]
    print_table(["Data", "Objects", *header], rows)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", choices=["grabcut", "sam"])
    parser.add_argument("--only", choices=["grabcut", "sam"])
    parser.add_argument("--against-plain", type=int, metavar="OBJECTS")
    options = parser.parse_args(argv)
    fitting = options.fit
    cv2.setNumThreads(0)
    with workspace() as folder:
        sets = load(folder, half=0 if fitting else 1)
        if options.against_plain:
            return against_plain(sets, options.against_plain)
        if fitting == "grabcut":
            return fit(GrabCut(), sets["coco"])
        if fitting == "sam":
            return fit(Sam(), [sample for samples in sets.values() for sample in samples])
        every = {"sam": Sam(), "grabcut": GrabCut()} if vision_enabled() else {"grabcut": GrabCut()}
        segmenters = [every[options.only]] if options.only else list(every.values())
        segmenters[0].cut(sets["coco"][0].image, [Prompt((0, 0, 8, 8))])  # loads the network
        rows = [[name, one.name, *score(one, sets[name])] for name in sets for one in segmenters]
    header = ["Kept", "Their IoU", "Their boxes' IoU", "IoU of all", "Kept under 0.5", "Background in kept"]
    print_table(["Data", "Segmenter", "Objects", *header, "CPU ms each"], rows)
