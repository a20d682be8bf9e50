"""The studies in the queue of runs: the data, folds, network and arms of each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache

import maritime_data as md
from maritime_data.curate import MaskOptions
from maritime_data.jobs.results import ResultCache
from maritime_data.scoring import Scores
from maritime_data.training import Arm, Settings, preset
from maritime_data.training.arms import all_arms
from maritime_data.training.hardware import Hardware
from maritime_data.training.held_out import make_folds
from maritime_data.training.trials import Trial

from .evidence import BURST, ONE_CORE, PEOPLE, converted, every, folder, split_by_scene
from .new_camera import with_new_camera
from .yolo import train_yolo

Pair = tuple[md.Dataset, md.Dataset]
"""Views to train on and to score on."""

DETECT = preset("check-detect")
SEGMENT = preset("check-segment", options={"stages": 2})
GLITTER_DAY, CAMERA = "2019-09-05", slice(8)
LEAST_EMPTY = 5
FEW = 9
"""A study with few labels trains on one frame in this many."""
DRAW_STEP = 4
"""Frames between one seed's first and the next's, which is more than a burst."""


@dataclass(frozen=True)
class Study:
    source: Callable[[], md.Dataset]
    deal: Callable[[md.Dataset], list[Pair]]
    settings: Settings
    labels: list[str]
    sparse: int = 1
    boxes: bool = False
    """Pasting arms need masks made for the boxes."""
    arms: tuple[str, ...] = ("oversample", "ours", "distractors", "negatives", "none")
    ultralytics: bool = False
    """Its trainer takes the place of ours. It sees whole frames, so there is nothing to oversample."""

    def run(self, name: str, fold: int, seed: int) -> tuple[Scores, int]:
        """One run's scores, and the frames that it trained on."""
        arm = self.arm(name)
        pair = self.folds(arm.paste is not None and not self.ultralytics, seed)[fold]
        if self.ultralytics:
            return train_yolo(*pair, arm.paste is not None, seed, self.settings.steps or 0), len(pair[0])
        hardware = Hardware.choose(None, "fp32")
        trial = Trial.plan([pair], {name: arm}, self.settings, [seed], self.labels, hardware, ONE_CORE)
        trial.finish(ONE_CORE, None)
        return trial.runs[name, seed, 0].outcome().scores, len(pair[0])

    def arm(self, name: str) -> Arm:
        return all_arms(paste=self.labels)[name]

    def folds(self, pasting: bool, seed: int = 0) -> list[Pair]:
        """Where labels are few, each seed draws other frames."""
        folds = [
            (
                training.subset(list(training.positions)[DRAW_STEP * seed % self.sparse :: self.sparse]),
                scoring,
            )
            for training, scoring in _dealt(self.deal, self.source())
        ]
        if pasting and self.boxes:
            masked = _masked(self.source(), *self.labels)
            return [(masked.subset(training.positions), scoring) for training, scoring in folds]
        return folds


@cache
def _dealt(deal: Callable[[md.Dataset], list[Pair]], dataset: md.Dataset) -> list[Pair]:
    """Remembered, as finding scenes takes as long as a run."""
    kept = ResultCache("study-folds", deal.__name__, list[tuple[list[str], list[str]]])
    if (ids := kept.get(key := dataset.fingerprint())) is None:
        kept.put(key, ids := [(list(one.positions), list(other.positions)) for one, other in deal(dataset)])
    return [(dataset.subset(training), dataset.subset(scoring)) for training, scoring in ids]


@cache
def _masked(dataset: md.Dataset, *labels: str) -> md.Dataset:
    out = folder(f"{dataset.root.name}-masked")
    options = MaskOptions(classes=labels, splits=("train",))
    md.add_masks(dataset, out, options, images="link", runner=ONE_CORE)
    return md.open_dataset(out)


def _held_out(dataset: md.Dataset, parts: Iterable[Callable[[str], bool]], step: int = 1) -> list[Pair]:
    frames = dataset.select("train")
    held = [set(filter(part, frames.positions)) for part in parts]
    return [(frames.subset(frames.positions.keys() - ids), every(step, frames.subset(ids))) for ids in held]


def by_day(dataset: md.Dataset) -> list[Pair]:
    """The train day with glitter against the earlier ones, both ways, scoring one frame of each burst."""
    return _held_out(dataset, (lambda id: id >= GLITTER_DAY, lambda id: id < GLITTER_DAY), BURST)


def by_camera(dataset: md.Dataset) -> list[Pair]:
    """Two of the six cameras at a time."""
    cameras = sorted({id[CAMERA] for id in dataset.positions})
    return _held_out(dataset, [lambda id, k=k: id[CAMERA] in cameras[k::3] for k in range(3)], 3)


def by_new_camera(dataset: md.Dataset) -> list[Pair]:
    """Each camera that has frames without a vessel: those join the other cameras, and its rest is scored."""
    frames, pairs = dataset.select("train"), []
    empty = {r.id for r in frames.records() if not any(item.label == "sea" for item in r.objects)}
    for camera, count in sorted(Counter(id[CAMERA] for id in empty).items()):
        if count >= LEAST_EMPTY:
            pairs += _held_out(dataset, [lambda id, own=camera: id[CAMERA] == own and id not in empty])
    return pairs


def by_scene(dataset: md.Dataset) -> list[Pair]:
    return make_folds(dataset.select("train"), None, 3, ONE_CORE)


def on_rest(dataset: md.Dataset) -> list[Pair]:
    """Val and test together."""
    training = dataset.select("train")
    return [(training, dataset.subset(dataset.positions.keys() - training.positions.keys()))]


def by_quarter(dataset: md.Dataset) -> list[Pair]:
    """Each fourth of the train frames, scored on every third test frame."""
    ids, scoring = list(dataset.select("train").positions), every(3, dataset.select("test"))
    return [(dataset.subset(ids[first::4]), scoring) for first in range(4)]


def _once(open_it: Callable[[str], md.Dataset], name: str) -> Callable[[], md.Dataset]:
    return cache(lambda: open_it(name))


BOATS, SHORE, CAMVID = (_once(converted, name) for name in ("boats", "shore", "camvid"))
MASTR, OIL = (_once(split_by_scene, name) for name in ("mastr", "oil"))
WHOLE_SLICKS = SEGMENT.replace(longest=192)

INNER = {
    "boats": Study(BOATS, by_day, DETECT, ["vessel"], boxes=True),
    "mastr": Study(MASTR, by_scene, SEGMENT, ["obstacles"]),
    "oil": Study(OIL, by_scene, WHOLE_SLICKS, ["oil"]),
}
"""Folds of train, on which defaults may be chosen."""
HELD_OUT = {
    "boats": replace(INNER["boats"], deal=on_rest),
    "mastr": replace(INNER["mastr"], deal=on_rest),
    "oil": replace(INNER["oil"], deal=on_rest),
    "shore": Study(SHORE, by_camera, DETECT, ["sea"], boxes=True),
}
"""To be scored once the defaults are settled."""

STUDIES = {
    f"{name}{few}{inner}": replace(study, sparse=sparse)
    for inner, studies in (("", HELD_OUT), ("-inner", INNER))
    for name, study in studies.items()
    for few, sparse in (("", 1), ("-few", FEW))
}
STUDIES |= {
    "new-camera": Study(_once(with_new_camera, "boats"), on_rest, DETECT, ["sea"], 3, boxes=True),
    "new-shore-camera": Study(SHORE, by_new_camera, DETECT, ["sea"], boxes=True),
    "camvid": Study(
        CAMVID, by_quarter, preset("check-segment"), PEOPLE, arms=("oversample", "ours", "random", "none")
    ),
    "mastr-few-long": replace(STUDIES["mastr-few"], settings=SEGMENT.replace(steps=4 * (SEGMENT.steps or 0))),
    "boats-few-inner-ultralytics": replace(
        STUDIES["boats-few-inner"],
        settings=DETECT.replace(steps=400),
        arms=("none", "ours"),
        ultralytics=True,
    ),
}
