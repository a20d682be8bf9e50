"""A torch Dataset that pastes afresh each epoch, and its collate function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn import functional as F

from ..augment import CopyPaste, fog, low_light, mixup, mosaic
from ..augment.transforms.compose import Part
from ..dataset import Box, ClassTable, Dataset, Object, Pixels, Sample, UsageError
from ..dataset.seeds import generator
from ..decisions import open_reviewed
from ..models import IGNORE, MEAN, STD
from ..models.base import Task
from ..rendering import PastedFrame
from ..scoring.sightings import single_objects
from ..scoring.truth import countable, is_excused, is_speck, objects_of, renumbering
from .crops import jitter_colours, random_crop
from .labels import allowances, open_classes, output_classes, training_part, usable
from .settings import Settings, Views

CACHE_BYTES = 1 << 30
"""Decoded samples that a loader keeps, over all of its workers."""
UNSET = -1

Example = tuple[Tensor, dict[str, Tensor]]
Batch = tuple[Tensor, dict[str, Any]]
Transform = Callable[[Sample, np.random.Generator], Sample]

_GAIN = 1 / (255 * torch.tensor(STD))[:, None, None]
_OFFSET = -(torch.tensor(MEAN) / torch.tensor(STD))[:, None, None]


class Draw(NamedTuple):
    """An index that says everything about an example, so that it needs no state."""

    sample: int
    epoch: int
    crop: int = 0
    size: tuple[int, int] | None = None
    """In place of the views' own size. The scale changes with it."""
    mixed: bool = True
    """Whether Mosaic and MixUp may apply."""
    over: Box | None = None
    aim: Literal["paste", "negative"] | None = None
    """Lay the crop over one of these, which only the pasted frame can tell, if it has any."""


class _Held(NamedTuple):
    sample: Sample
    boxes: list[Box]
    maybe: np.ndarray
    regions: list[Object]
    """For a detector, those of the classes that it has no objects of."""


class _Frame(NamedTuple):
    """What an epoch's crops of a sample are cut from."""

    held: _Held
    pasted: PastedFrame
    regions: list[Object]


def to_input(image: Pixels) -> Tensor:
    """(H, W, 3) uint8 RGB as the (3, H, W) normalised floats that the networks take."""
    return torch.from_numpy(image.transpose(2, 0, 1).astype(np.float32, order="C")).mul_(_GAIN).add_(_OFFSET)


def real_objects(sample: Sample, classes: ClassTable) -> list[Object]:
    """What a crop may be laid over: objects that were not pasted, and that scoring would count."""
    real = [item for item in objects_of(sample, classes, countable(classes)) if not item.pasted]
    regions = any(item.origin == "component" for item in real)
    return single_objects(real, sample.mask, classes) if regions else real


def _as_drawn(item: Object) -> Object:
    """With the box that a person drew, on it or on its donor, which a machine-made mask may have shrunk."""
    return item.replace(box=item.drawn, rle=None) if item.drawn else item


class TrainingSet(torch.utils.data.Dataset[Example]):
    """A dataset's labelled train samples as (image, target), pasted on and then cropped.

    An example depends on the seeds, the epoch and the sample alone. Call `set_epoch` before each epoch; it
    reaches persistent workers too. Until it is called, each visit to a sample counts as a new epoch.

    The image is (3, H, W), normalised. The target has `maybe` (classes,), the classes that the sample's
    source does not label, with their `allowance`, and either `mask` (H, W) with -100 for ignore, or `boxes`
    (K, 4), `labels` (K,) and `ignore` (M, 4). Ids are those of `classes`.

    `transform(sample, rng)` is called on each whole frame, after any pasting.
    """

    def __init__(
        self,
        dataset: Dataset,
        paste: CopyPaste | None = None,
        *,
        task: Task = "segment",
        views: Views | None = None,
        seed: int = 0,
        classes: ClassTable | None = None,
        transform: Transform | None = None,
    ) -> None:
        if task not in ("segment", "detect"):
            raise UsageError(f"task must be 'segment' or 'detect', not {task!r}.")
        self.dataset, self.paste, self.task, self.seed = (
            training_part(open_reviewed(dataset)),
            paste,
            task,
            seed,
        )
        self.views, self.transform = (views or Views()).replace(), transform
        if self.views.size is None and (self.views.mosaic or self.views.mixup):
            raise UsageError("Mosaic and MixUp need a crop size: set `size` in the views.")
        self._table = paste.classes if paste else dataset.classes
        self.classes = classes or output_classes(task, [self.dataset], [self._table])
        self._ids = renumbering(self._table, self.classes)
        records = usable(self.dataset, task)
        self._indices = np.fromiter(records, np.int64)
        self._allowance = torch.from_numpy(allowances(self.dataset, records.values(), self.classes, task))
        self._epoch = torch.tensor(UNSET).share_memory_()
        self._visits = torch.zeros(len(self), dtype=torch.int64).share_memory_()
        joined = distributed.is_available() and distributed.is_initialized()
        self._rank, self._ranks = (distributed.get_rank(), distributed.get_world_size()) if joined else (0, 1)
        self._held: dict[int, _Held] = {}
        self._held_bytes = 0
        self._frames: dict[tuple[int, int], _Frame] = {}
        self._frames_kept = 3 * views.batch if isinstance(views, Settings) and views.crops > 1 else 1

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_held": {}, "_held_bytes": 0, "_frames": {}}

    def __len__(self) -> int:
        return len(self._indices)

    def set_epoch(self, epoch: int) -> None:
        if epoch < 0:
            raise UsageError(f"Epochs count from 0, so {epoch} is none.")
        self._epoch.fill_(epoch)

    def __getitem__(self, index: int | Draw) -> Example:
        if not isinstance(index, Draw):
            position = range(len(self))[index]
            index = Draw(position, self._epoch_for(position))
        sample, maybe = self.view(index)
        partial = {"maybe": torch.from_numpy(maybe), "allowance": self._allowance.clone()}
        return to_input(sample.image), self._target(sample) | partial

    def stored(self, index: int) -> Sample:
        """A sample as it is in the dataset, with nothing decoded yet."""
        return self.dataset[int(self._indices[index])]

    def original(self, index: int) -> Sample:
        """The same, decoded, and kept while there is room."""
        return self._hold(index).sample

    def maybe(self, index: int) -> np.ndarray:
        """(classes,) bool: those that a sample's source does not label."""
        return self._hold(index).maybe

    def view(self, draw: Draw) -> tuple[Sample, np.ndarray]:
        """The sample behind an example, and its `maybe`."""
        views = self.views
        first = self._hold(draw.sample)
        rng = generator(self.seed, "view", draw.epoch, first.sample.id, draw.crop)
        tiled, blended = rng.random(2) < (views.mosaic, views.mixup)
        others = [
            draw._replace(sample=int(other), over=None, aim=None) for other in rng.integers(len(self), size=4)
        ]
        maybe = first.maybe.copy()

        def crop_of(other: Draw) -> Sample:
            held = self._hold(other.sample)
            np.logical_or(maybe, held.maybe, out=maybe)
            return self._crop(held, other, rng)

        sample = self._crop(first, draw, rng)
        if draw.mixed and tiled:
            four = [sample, *map(crop_of, others[:3])]
            sample = mosaic(four, self._table, rng, (sample.width, sample.height))
        if draw.mixed and blended:
            sample = mixup(sample, crop_of(others[3]), self._table, rng)
        if views.jitter:
            sample = sample.replace(image=jitter_colours(sample.image, views.jitter, rng))
        return sample, maybe

    def _epoch_for(self, index: int) -> int:
        if (epoch := int(self._epoch)) != UNSET:
            return epoch
        visit = int(self._visits[index])
        self._visits[index] = visit + 1
        return visit * self._ranks + self._rank  # each rank counts its own visits

    def _hold(self, index: int) -> _Held:
        if index in self._held:
            return self._held[index]
        for (number, _), frame in self._frames.items():
            if number == index:
                return frame.held
        sample = self.stored(index)
        _ = sample.image, sample.mask  # decoded now, or each pasted copy would decode them again
        boxes = [item.box for item in real_objects(sample, self.dataset.classes)] if self.views.focus else []
        maybe = open_classes(self.dataset, sample, self.classes, self.task)
        held = _Held(sample, boxes, maybe, self._regions(sample))
        worker = torch.utils.data.get_worker_info()
        size = sample.width * sample.height * (3 + np.dtype(self._table.dtype).itemsize)
        if self._held_bytes + size <= CACHE_BYTES // (worker.num_workers if worker else 1):
            self._held[index] = (
                held  # nothing is evicted: under shuffling, no sample is likelier than another
            )
            self._held_bytes += size
        return held

    def _regions(self, sample: Sample) -> list[Object]:
        if self.task != "detect":
            return []
        lacking = set(self.classes.names) - {item.label for item in sample.objects}
        return objects_of(sample, self._table, lacking)

    def _frame(self, held: _Held, draw: Draw) -> _Frame:
        """The last few are kept."""
        key = draw.sample, draw.epoch
        frame = self._frames.pop(key) if key in self._frames else self._made(held, draw.epoch)
        self._frames[key] = frame
        if len(self._frames) > self._frames_kept:
            del self._frames[next(iter(self._frames))]
        return frame

    def _made(self, held: _Held, epoch: int) -> _Frame:
        """Pastes are planned for the whole frame, but drawn on it only for weather or a transform."""
        sample, steps = held.sample, list[tuple[Transform, np.random.Generator]]()
        pasted = self.paste.frame(sample, epoch) if self.paste else PastedFrame(sample, (), {}, self._table)
        for weather, share in ((fog, self.views.fog), (low_light, self.views.low_light)):
            if share and (rng := generator(self.seed, weather.__name__, epoch, sample.id)).random() < share:
                steps.append((weather, rng))
        if self.transform:
            steps.append((self.transform, generator(self.seed, "transform", epoch, sample.id)))
        if not steps:  # pasting makes objects of regions itself
            labels = {item.label for item in pasted.sample.objects}
            return _Frame(held, pasted, [item for item in held.regions if item.label not in labels])
        sample = pasted.whole()
        for step, rng in steps:
            if not isinstance(sample := step(sample, rng), Sample):
                raise UsageError(f"A transform must return a Sample, not {type(sample).__name__}.")
        return _Frame(held, PastedFrame(sample, (), {}, self._table), self._regions(sample))

    def _objects(self, frame: _Frame, box: Box | None = None) -> list[Object]:
        if self.task != "detect":
            return frame.pasted.objects(box)
        known = [
            item for item in frame.pasted.objects(box) if item.label in self.classes and not is_speck(item)
        ]
        return [*map(_as_drawn, known), *frame.regions]

    def _aimed_at(self, frame: _Frame, aim: str | None) -> list[Box]:
        if aim == "negative":
            return [negative.box for negative in frame.pasted.sample.negatives]
        return [item.box for item in self._objects(frame) if item.pasted] if aim else []

    def _crop(self, held: _Held, draw: Draw, rng: np.random.Generator) -> Sample:
        views, stretch, frame = self.views, 1.0, self._frame(held, draw)
        focused, which = rng.random(2)
        made = self._aimed_at(frame, draw.aim)
        over, boxes = draw.over, made or held.boxes * bool(focused < views.focus)
        if over is None and boxes:
            over = boxes[int(which * len(boxes))]
            if made and draw.aim == "negative":  # a field of glitter is wider than a crop
                x, y = rng.integers(over[:2], over[2:]).tolist()
                over = x, y, x + 1, y + 1
        if draw.size and views.size:
            stretch = draw.size[0] / views.size[0]
            views = msgspec.structs.replace(views, size=draw.size)

        def part(box: Box) -> Part:
            return *frame.pasted.pixels(box), self._objects(frame, box) if self.task == "detect" else ()

        return random_crop(frame.pasted.sample, part, self._table, views, rng, over, stretch)

    def _target(self, sample: Sample) -> dict[str, Tensor]:
        if self.task == "segment":
            return {"mask": torch.from_numpy(self._ids[sample.mask])}
        known = [item for item in sample.objects if item.label in self.classes]
        wanted = [item for item in known if not is_excused(item)]
        return {
            "boxes": _boxes(wanted),
            "labels": torch.from_numpy(np.array([self.classes[item.label].id for item in wanted], np.int64)),
            "ignore": _boxes([item for item in known if is_excused(item)]),
        }


def _boxes(objects: Sequence[Object]) -> Tensor:
    return torch.from_numpy(np.array([item.box for item in objects], np.float32).reshape(-1, 4))


def collate(examples: Sequence[Example]) -> Batch:
    """Stack images, masks and `maybe`, padding on the right and below. Boxes stay in lists, one per image."""
    images, targets = zip(*examples, strict=True)
    height, width = (max(image.shape[axis] for image in images) for axis in (1, 2))

    def stacked(planes: Sequence[Tensor], fill: int) -> Tensor:
        grown = [F.pad(p, (0, width - p.shape[-1], 0, height - p.shape[-2]), value=fill) for p in planes]
        return torch.stack(grown)

    batch: dict[str, Any] = {name: [target[name] for target in targets] for name in targets[0]}
    batch |= {name: torch.stack(batch[name]) for name in ("maybe", "allowance") if name in batch}
    if "mask" in batch:
        batch["mask"] = stacked(batch["mask"], IGNORE)
    return stacked(images, 0), batch
