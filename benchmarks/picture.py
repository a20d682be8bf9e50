"""Draw the README's picture from the demo: scenes before and after pasting."""

from __future__ import annotations

import argparse

import numpy as np

import maritime_data as md
from maritime_data.augment import undo
from maritime_data.augment.pictures import marked
from maritime_data.dataset.images import encode_preview
from maritime_data.recipes.demo import AUGMENTED, demo

from .common import ROOT, workspace


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", type=int, nargs="*", default=[6, 14], help="of the demo's train samples")
    numbers = parser.parse_args(argv).numbers
    with workspace() as folder:
        demo(folder / "demo")
        train = md.open_dataset(folder / "demo" / AUGMENTED, "train")
        pairs = [(undo(train[n]).image, marked(train[n], train[n].width)) for n in numbers]
    framed = [
        [np.pad(image, ((3, 3), (3, 3), (0, 0)), constant_values=255) for image in pair] for pair in pairs
    ]
    (ROOT / "docs/images/pastes.jpg").write_bytes(encode_preview(np.vstack(list(map(np.hstack, framed))), 88))
