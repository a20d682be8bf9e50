"""Time training crops from pasted frames, in CPU time on one thread.

Cityscapes frames are resized to 1080p and to 20 megapixels, and get 8 pastes. With `--sea`, the studies of
benchmarks/studies.py are timed instead, with their default pastes and negatives.
"""

from __future__ import annotations

import argparse
import time
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np

import maritime_data as md
from maritime_data.augment import render, transform
from maritime_data.dataset import Box, ImageFile
from maritime_data.jobs import staged, write_dataset
from maritime_data.rendering import PastedFrame

from .common import DATA, cpu_ms, print_table, workspace
from .paste import CLASSES

SIDE = 128
SIZES = {"1080p": (1920, 1080), "20 megapixels": (5472, 3648)}
FRAMES, EPOCHS, STEPS = 3, 8, 30
SEA = ("boats-few", "mastr-few", "oil-few", "shore-few")
ONE_CORE = md.Runner(1)


def resized(dataset: md.Dataset, size: tuple[int, int], out: Path) -> md.Dataset:
    def load(sample: md.Sample, _: object) -> md.Sample:
        zoom = size[1] / sample.height
        large = transform(sample, [[zoom, 0, 0], [0, zoom, 0]], size, dataset.classes)
        cv2.imwrite(path := out.with_suffix(".jpg"), large.image[..., ::-1])
        return md.Sample.create(ImageFile.open(path), large.mask, large.objects, id=sample.id)

    with staged(out, command="benchmark", inputs=[], settings=None, runner=ONE_CORE) as stage:
        facts = {"classes": dataset.classes, "sources": [], "history": [], "label": "Resizing"}
        write_dataset(stage, load, dataset[:FRAMES], FRAMES, **facts)
    return md.open_dataset(out)


def _about(x: float, y: float, sample: md.Sample) -> Box:
    left, top = np.clip((x - SIDE / 2, y - SIDE / 2), 0, (sample.width - SIDE, sample.height - SIDE))
    return int(left), int(top), int(left) + SIDE, int(top) + SIDE


def crops(dataset: md.Dataset, rounds: int) -> dict[str, float]:
    """Each crop is the first of its frame, so that it shares nothing but the plan."""
    paste, samples = md.CopyPaste(dataset, CLASSES, count=8, runner=ONE_CORE), list(dataset)
    rng, draws = np.random.default_rng(0), [(sample, epoch) for epoch in range(EPOCHS) for sample in samples]
    plans = [paste.plan(*draw) for draw in draws]
    anywhere = [_about(*rng.random(2) * (one.width, one.height), one) for one, _, _ in plans]
    over = [_about(*pastes[rng.integers(len(pastes))].foot, one) for one, pastes, _ in plans]

    def drawn(plan: tuple, box: Box) -> md.Sample:
        return PastedFrame(*plan, paste.classes).crop(box)

    return cpu_ms(
        {
            "Planning": [partial(paste.plan, *draw) for draw in draws],
            "A crop anywhere": list(map(partial(partial, drawn), plans, anywhere)),
            "A crop over a paste": list(map(partial(partial, drawn), plans, over)),
            "The whole frame": [partial(render, *plan, paste.classes) for plan in plans[:FRAMES]],
        },
        rounds,
    )


def at_sea(name: str, rounds: int) -> dict[str, float]:
    from maritime_data.training import TrainingSet
    from maritime_data.training.order import Order

    from .studies import STUDIES

    study, epochs, start = STUDIES[name], count(), time.process_time()
    dataset, arm = study.folds(True)[0][0], study.arm("ours")
    settings, task = arm.applied_to(study.settings), "detect" if study.boxes else "segment"
    paste = arm.paster(dataset, 0, ONE_CORE)
    fitting = time.process_time() - start
    pasted, plain = (TrainingSet(dataset, one, task=task, views=settings) for one in (paste, None))
    order, samples = (
        Order(pasted, settings, study.labels),
        [pasted.original(index) for index in range(len(pasted))],
    )
    draws = [draw for step in range(STEPS) for draw in order.batch(step)]
    cases = {
        "A whole frame": [lambda sample=sample: paste(sample, next(epochs)) for sample in samples],
        "Planning it": [lambda sample=sample: paste.plan(sample, next(epochs)) for sample in samples],
        "A training example": [partial(pasted.__getitem__, draw) for draw in draws],
        "One without pastes": [partial(plain.__getitem__, draw) for draw in draws],
    }
    return {"Fitting, or finding the fit": 1000 * fitting} | cpu_ms(cases, rounds)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--sea", nargs="*", metavar="STUDY", help=f"by default {', '.join(SEA)}")
    options = parser.parse_args(argv)
    cv2.setNumThreads(0)
    if options.sea is not None:
        columns = {name: at_sea(name, options.rounds) for name in options.sea or SEA}
    else:
        with workspace() as folder:
            source = md.open_dataset(DATA / "cityscapes", "train")
            columns = {
                name: crops(resized(source, size, folder / str(size[0])), options.rounds)
                for name, size in SIZES.items()
            }
    rows = [[row, *(times[row] for times in columns.values())] for row in next(iter(columns.values()))]
    print_table(["CPU ms", *columns], rows)
