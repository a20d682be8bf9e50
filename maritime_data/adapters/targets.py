"""What all adapters share: a trainer's rows of boxes, labels and masks, to objects and back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np

from ..augment import CopyPaste
from ..dataset import Box, ClassMask, Object, Pixels, Sample, UsageError
from ..dataset.boxes import enclose, grow, tighten, window

Names = Sequence[str] | Mapping[int, str]
"""The class that each of a trainer's numeric labels stands for."""

DRAWS = 2**31
"""An adapter draws a number below this from its trainer's generator, which takes the place of the epoch."""
_MARGIN = 4


def pixel_boxes(boxes: np.ndarray, width: int, height: int) -> list[Box]:
    """(N, 4) continuous corners as boxes of at least one pixel within the frame."""
    rounded = np.rint(boxes).astype(np.int64).reshape(-1, 4)
    starts = np.minimum(np.maximum(rounded[:, :2], 0), (width - 1, height - 1))
    ends = np.minimum(np.maximum(rounded[:, 2:], starts + 1), (width, height))
    return list(zip(*starts.T.tolist(), *ends.T.tolist(), strict=True))


def _with_plane(item: Object, plane: np.ndarray) -> Object:
    """The object with its mask from a plane of the frame's size, which is read only near the box."""
    near = grow(item.box, _MARGIN, plane.shape[1], plane.shape[0])
    tight = tighten(plane[window(near)] != 0, *near[:2])
    if tight is None or enclose(near, grow(tight[0], 1, plane.shape[1], plane.shape[0])) != near:
        tight = tighten(plane != 0)  # the box does not hold it
    if tight is None:
        return item
    return item.replace(origin="bitmap").with_mask(tight[1], *tight[0][:2]) or item


@dataclass(frozen=True)
class Outcome:
    """A pasted image. Its objects are the trainer's that still show, in order, and then the pastes."""

    sample: Sample
    kept: list[int]
    """The trainer's row for each of the first objects."""
    objects: list[Object]
    changed: list[int]
    """Positions of the objects that are new or were cut. None may be, if only glitter or foam was drawn."""

    @property
    def added(self) -> list[Object]:
        return self.objects[len(self.kept) :]

    @property
    def changed_boxes(self) -> list[Box]:
        """Around a machine-made mask, a box is the one that was drawn."""
        return [self.objects[position].drawn or self.objects[position].box for position in self.changed]

    def extended(self, rows: np.ndarray, new: Any) -> np.ndarray:
        """A trainer's array with a row for each object: its own that are kept, then `new` for the pastes."""
        result = np.empty((len(self.objects), *rows.shape[1:]), rows.dtype)
        result[: len(self.kept)], result[len(self.kept) :] = rows[self.kept], new
        return result

    def boxes(self, given: np.ndarray) -> np.ndarray:
        """(N, 4) corners in pixels, from the trainer's own."""
        result = self.extended(given.reshape(-1, 4), 0)
        result[self.changed] = self.changed_boxes
        return result

    def masks(self, dtype: np.dtype) -> np.ndarray:
        """(N, H, W) zeros and ones. Memory outside the boxes is never touched."""
        result = np.zeros((len(self.objects), self.sample.height, self.sample.width), dtype)
        for plane, item in zip(result, self.objects, strict=True):
            if item.mask is not None:
                plane[window(item.box)] = item.mask
        return result


class Bridge:
    """A `CopyPaste`, and a trainer's way of naming classes: by the numbers in `names`, or else by name."""

    def __init__(self, paste: CopyPaste, names: Names | None) -> None:
        self.paste = paste
        self.names = dict(names) if isinstance(names, Mapping) else dict(enumerate(names or ()))
        found = {number: paste.classes.find(name) for number, name in self.names.items()}
        self._classes = {number: entry.name for number, entry in found.items() if entry}
        self._numbers = {name: number for number, name in reversed(self._classes.items())}
        if self.names and (missing := [label for label in paste.labels if label not in self._numbers]):
            remedy = "Add it to the trainer's classes, or choose what is pasted with `paste=`."
            raise UsageError(f"{missing[0]!r} is pasted, but is not among the trainer's names. {remedy}")

    def require_names(self) -> None:
        if not self.names:
            raise UsageError(
                "Say which class each numeric label stands for: pass names=[...] in order from 0, "
                "or names={number: name}."
            )

    def class_of(self, label: float | str) -> str:
        if isinstance(label, str):
            return self.paste.classes.require(label).name
        if label in self._classes:
            return self._classes[int(label)]
        self.require_names()
        if label not in self.names:
            raise UsageError(f"The label {label:g} is not in `names`. List every class there.")
        return self.paste.classes.require(self.names[int(label)]).name

    def labels_of(self, objects: Iterable[Object]) -> list[Any]:
        return [self._numbers[item.label] if self.names else item.label for item in objects]

    def objects(
        self,
        image: Pixels,
        boxes: np.ndarray,
        labels: Sequence[float | str],
        masks: Sequence[np.ndarray] | np.ndarray | None = None,
        crowds: Sequence[bool] | None = None,
    ) -> list[Object]:
        """An object for each row of (N, 4) corners in pixels, with its mask of the frame's size if any."""
        for name, rows in (("labels", labels), ("masks", masks)):
            if rows is not None and len(rows) != len(boxes):
                raise UsageError(
                    f"There are {len(boxes)} boxes but {len(rows)} {name}. Give one for each box."
                )
        objects = []
        for row, box in enumerate(pixel_boxes(boxes, image.shape[1], image.shape[0])):
            item = Object(row + 1, self.class_of(labels[row]), box, crowd=bool(crowds and crowds[row]))
            if masks is not None:
                item = _with_plane(item, masks[row])
            objects.append(item)
        return objects

    def __call__(
        self,
        image: Pixels,
        mask: ClassMask | None,
        objects: Sequence[Object],
        draw: int,
        key: str = "",
        in_place: bool = False,
    ) -> Outcome | None:
        """Paste on an RGB image whose objects count from 1, and whose file is `key`. None if nothing was."""
        if image.dtype != np.uint8 or image.shape[2:] != (3,):
            remedy = "Paste before the image is normalised or made grey."
            raise UsageError(f"The image must be 8-bit colour, not {image.dtype} {image.shape}. {remedy}")
        sample = self.paste.on_arrays(
            image, mask, objects, key=PurePath(key).name, epoch=draw, in_place=in_place
        )
        if not sample.augmented:
            return None
        real = {item.id: item for item in sample.objects if not (item.pasted or item.derived)}
        kept = [row for row, item in enumerate(objects) if item.id in real]
        shown = [*(real[objects[row].id] for row in kept), *(item for item in sample.objects if item.pasted)]
        covered = {item.id for item in sample.covered}
        cut = [position for position, row in enumerate(kept) if objects[row].id in covered]
        return Outcome(sample, kept, shown, [*cut, *range(len(kept), len(shown))])
