"""Time pasting beside AlbumentationsX: in memory, and A-Cityscapes from files to files.

In memory, the peer gets the very donors that we drew, already at the size at which we pasted them.
"""

from __future__ import annotations

import argparse
import itertools
import json
import pickle
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import maritime_data as md
from maritime_data.dataset.boxes import window

from .common import DATA, cpu_ms, print_table, run_ours, run_peer, workspace
from .convert import CASES

CLASSES = ["person", "bicycle", "traffic light", "traffic sign"]
ROUNDS = 15


def save_for_peer(path: Path, before: md.Sample, after: md.Sample, classes: md.ClassTable) -> None:
    leads = {paste.parts[0].object for paste in after.pastes}
    donors = [
        (after.image[window(item.box)].copy(), item.mask.astype(np.uint8), classes[item.label].id)
        for item in after.objects
        if item.id in leads
    ]
    objects = [(item.box, item.mask, classes[item.label].id) for item in before.objects]
    path.write_bytes(
        pickle.dumps({"image": before.image, "mask": before.mask, "objects": objects, "donors": donors})
    )


def in_memory(folder: Path) -> None:
    md.convert(DATA / "cityscapes", folder / "cityscapes", images="link")
    dataset = md.open_dataset(folder / "cityscapes", "train")
    paste, frames = md.CopyPaste(dataset, CLASSES, count=8), list(dataset)
    results = [paste(frame) for frame in frames]
    for number, (frame, result) in enumerate(zip(frames, results, strict=True)):
        save_for_peer(folder / f"{number}.pickle", frame, result, dataset.classes)

    plain = md.CopyPaste(dataset, CLASSES, count=8, settings=md.PasteSettings(blends=("hard",)))
    epochs = itertools.count()
    cases: dict[str, Callable[[md.Sample], object]] = {
        "CopyPaste": lambda frame: paste(frame, next(epochs)),
        "Of that, planning": lambda frame: paste.plan(frame, next(epochs)),
        "CopyPaste, hard edges": lambda frame: plain(frame, next(epochs)),
        "CopyPaste.on_arrays": lambda f: paste.on_arrays(f.image, f.mask, key=f.id, epoch=next(epochs)),
        "One copy of image and mask": lambda frame: (frame.image.copy(), frame.mask.copy()),
    }
    times = cpu_ms({name: [partial(case, frame) for frame in frames] for name, case in cases.items()}, ROUNDS)
    peer = json.loads(run_peer("paste_albumentations", "memory", folder).output)
    placed = np.mean([len(result.pastes) for result in results])
    print(f"{placed:.1f} of 8 pastes placed on 2048×1024, one thread")
    times |= {"AlbumentationsX, hard": peer["hard"], "AlbumentationsX, feathered": peer["gaussian"]}
    print_table(["", "CPU ms", "× ours"], [(name, ms, ms / times["CopyPaste"]) for name, ms in times.items()])


def files_to_files(folder: Path, count: int) -> None:
    src = folder / "frames"
    CASES["cityscapes"].make(src, count)
    runs = {}
    for workers in (1, 2):
        shutil.rmtree(folder / "cache", ignore_errors=True)
        out = folder / f"ours-{workers}"
        runs[f"build a-cityscapes --workers {workers}"] = run_ours(
            "build", "a-cityscapes", src, out, "--workers", workers
        )
        shutil.rmtree(out)
    runs["AlbumentationsX and OpenCV"] = run_peer("paste_albumentations", "files", src, folder / "peer", 0.8)
    first = next(iter(runs.values())).seconds
    rows = [(name, run.seconds, run.seconds / first, round(run.megabytes)) for name, run in runs.items()]
    print_table([f"{count} frames, cold cache", "s", "× one worker", "MB"], rows)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=200, help="for files to files; 0 leaves that out")
    frames = parser.parse_args(argv).frames
    cv2.setNumThreads(0)
    with workspace() as folder:
        in_memory(folder)
        if frames:
            files_to_files(folder, frames)
