"""Machine-made masks against COCO's true ones, beside plain GrabCut.

Every second image is for fitting the score (--fit prints its weights). The others are for reporting.
"""

from __future__ import annotations

import argparse

import cv2
import numpy as np

import maritime_data as md
from maritime_data.curate import MaskOptions
from maritime_data.curate.cutouts import Evidence, cut_out, cuts
from maritime_data.dataset import BoolMask, Box, Pixels
from maritime_data.dataset.boxes import grow, window

from .common import DATA, print_table, workspace

RIDGE = 0.1
Case = tuple[Pixels, Box, BoolMask]


def iou(a: BoolMask, b: BoolMask) -> float:
    return float((a & b).sum() / (a | b).sum())


def plain_grabcut(image: Pixels, box: Box) -> BoolMask:
    """OpenCV's five rounds from a rectangle, on a crop with half the box's longer side round it."""
    width, height = box[2] - box[0], box[3] - box[1]
    outer = grow(box, max(width, height, 16) // 2, image.shape[1], image.shape[0])
    crop = np.ascontiguousarray(image[window(outer)])
    if crop.shape[:2] == (height, width):
        return np.ones((height, width), bool)
    labels, rectangle = (
        np.zeros(crop.shape[:2], np.uint8),
        (box[0] - outer[0], box[1] - outer[1], width, height),
    )
    cv2.setRNGSeed(0)
    cv2.grabCut(crop, labels, rectangle, np.zeros((1, 65)), np.zeros((1, 65)), 5, cv2.GC_INIT_WITH_RECT)
    return labels[window(box, outer)] == cv2.GC_PR_FGD


def fit(cases: list[Case]) -> None:
    """Ridge logistic regression of each candidate's IoU on its evidence, by Newton's method."""
    rows = [
        (*cut.evidence, 1, iou(cut.mask, truth)) for image, box, truth in cases for cut in cuts(image, box)
    ]
    x, y = np.array(rows)[:, :-1], np.array(rows)[:, -1]
    weights = np.zeros(x.shape[1])
    for _ in range(30):
        p = 1 / (1 + np.exp(-x @ weights))
        curvature = x.T @ (x * (p * (1 - p))[:, None]) + RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, x.T @ (y - p) - RIDGE * weights)
    *rest, bias = weights.round(2).tolist()
    print(f"WEIGHTS = {Evidence(*rest)}\nBIAS = {bias}")


def report(cases: list[Case]) -> None:
    found = [(cut_out(image, box), truth) for image, box, truth in cases]
    scores, ours = np.array([(cut.score, iou(cut.mask, truth)) if cut else (0, 0) for cut, truth in found]).T
    plain = np.array([iou(plain_grabcut(image, box), truth) for image, box, truth in cases])
    boxes = np.array([truth.mean() for _, _, truth in cases])
    kept = scores >= MaskOptions().min_score
    methods = {
        "The box itself": boxes,
        "Plain GrabCut": plain,
        "Ours, none rejected": ours,
        "Ours, accepted (default)": ours[kept],
        "Plain GrabCut on those": plain[kept],
        "The box on those": boxes[kept],
        "Ours, score from 0.75": ours[scores >= 0.75],
    }
    rows = [
        (name, len(v), f"{v.mean():.2f}", f"{(v >= 0.7).mean():.0%}", f"{(v < 0.5).mean():.0%}")
        for name, v in methods.items()
    ]
    print_table(["Masks", "Objects", "Mean IoU", "IoU ≥ 0.7", "IoU < 0.5"], rows)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true")
    fitting = parser.parse_args(argv).fit
    cv2.setNumThreads(0)
    with workspace() as folder:
        md.convert(DATA / "coco", folder / "coco", runner=md.Runner(1))
        samples = sorted(md.open_dataset(folder / "coco"), key=lambda sample: sample.id)[not fitting :: 2]
        cases = [(s.image, o.box, o.mask) for s in samples for o in s.objects if o.rle and not o.crowd]
    (fit if fitting else report)(cases)
