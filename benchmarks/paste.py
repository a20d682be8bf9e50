"""Time pasting beside AlbumentationsX: in memory, and A-Cityscapes from files to files.

In memory, the peer gets the very donors that we drew, already at the size at which we pasted them.
"""

from __future__ import annotations

import argparse
import json
import pickle
import shutil
from pathlib import Path

import cv2
import numpy as np

import maritime_data as md
from maritime_data.dataset.boxes import window

from .common import DATA, median_ms, print_table, run_ours, run_peer, workspace
from .convert import CASES

CLASSES = ["person", "bicycle", "traffic light", "traffic sign"]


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

    def arrays(index: int) -> tuple[np.ndarray, np.ndarray]:
        return frames[index % len(frames)].image, frames[index % len(frames)].mask

    ours = median_ms(lambda index: paste(frames[index % len(frames)], index), 240)
    plain = md.CopyPaste(dataset, CLASSES, count=8, settings=md.PasteSettings(blends=("hard",)))
    hard = median_ms(lambda index: plain(frames[index % len(frames)], index), 240)
    unseen = median_ms(
        lambda index: paste.on_arrays(*arrays(index), key=index % len(frames), epoch=index), 48
    )
    floor = median_ms(lambda index: [array.copy() for array in arrays(index)], 240)
    peer = json.loads(run_peer("paste_albumentations", "memory", folder).output)
    placed = np.mean([len(result.pastes) for result in results])
    print(f"{placed:.1f} of 8 pastes placed on 2048×1024, one thread")
    rows = [
        ("CopyPaste", ours),
        ("CopyPaste, hard edges", hard),
        ("CopyPaste.on_arrays", unseen),
        ("AlbumentationsX, hard", peer["hard"]),
        ("AlbumentationsX, feathered", peer["gaussian"]),
        ("One copy of image and mask", floor),
    ]
    print_table(["", "ms", "× ours"], [(name, ms, ms / ours) for name, ms in rows])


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
