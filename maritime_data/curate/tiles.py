"""Overlapping tiles of large frames, so that trainers do not shrink small objects away."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from ..dataset import TRAIN, Box, Dataset, Entry, Object, Sample, Step, Tile, UsageError
from ..dataset.cropping import cropped, paste_in, tile_of
from ..decisions import Corrections, open_reviewed, write_corrections
from ..decisions.carrying import as_seen
from ..decisions.tiles import across_tiles
from ..jobs import Images, Runner, Stage, Summary, Tally, id_key, staged, write_dataset
from ..leaks import with_origin
from .naming import free_name

SMALLEST = 32
MOST_OVERLAP = 0.75
_NAME_BYTES = 150


class TileOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    size: int
    """Pixels along a tile's side."""
    overlap: float = 0.2
    """The least share of its side that a tile has in common with the next."""
    min_visible: float = 0.1
    """An object of which a tile holds less is marked `crowd` there: neither an example nor background."""
    drop_empty: bool = False
    """Leave out train tiles that hold no object."""

    def __post_init__(self) -> None:
        if self.size < SMALLEST:
            raise UsageError(f"size must be at least {SMALLEST} pixels, not {self.size}.")
        if not (0 <= self.overlap <= MOST_OVERLAP and 0 <= self.min_visible <= 1):
            raise UsageError(
                f"overlap must be a share from 0 to {MOST_OVERLAP}, and min_visible one from 0 to 1."
            )

    def boxes(self, width: int, height: int) -> list[Box]:
        """As few tiles as cover a frame, evenly spread, row by row."""

        def spans(length: int) -> list[tuple[int, int]]:
            room = max(0, length - self.size)
            steps = math.ceil(room / (self.size - round(self.overlap * self.size)))
            starts = np.linspace(0, room, steps + 1).round().astype(int).tolist()
            return [(start, min(start + self.size, length)) for start in starts]

        return [(x0, y0, x1, y1) for y0, y1 in spans(height) for x0, x1 in spans(width)]


@dataclass
class _Cut:
    options: TileOptions
    _last: tuple[Entry, Sample] | None = None
    """So that a frame is decoded once for its run of tiles."""

    def __call__(self, task: tuple[Entry, Box, str], tally: Tally) -> Sample | None:
        entry, box, id = task
        last = self._last  # read once: a cluster's worker may have several threads
        if last is None or last[0] != entry:
            last = self._last = entry, with_origin(entry.sample())
        whole = last[1]
        if box == (0, 0, whole.width, whole.height):
            tally["images no larger than a tile kept whole"] += 1
            return whole
        tile = cropped(whole, box)
        if self.options.drop_empty and tile.split == TRAIN and not tile.objects and tile.labels != "none":
            tally["train tiles without an object left out"] += 1
            return None
        areas = {item.id: item.area for item in whole.objects}
        uncut = {item.id: item.area for item in whole.covered}
        objects = self._marked(tile.objects, areas)
        tally["pieces of objects that a tile's edge cuts"] += sum(o.area < areas[o.id] for o in objects)
        tally["slivers of objects marked as crowd"] += sum(
            a is not b for a, b in zip(objects, tile.objects, strict=True)
        )
        return tile.replace(
            id=id, group=whole.group or whole.id, objects=objects, covered=self._marked(tile.covered, uncut)
        )

    def _marked(self, pieces: Sequence[Object], areas: dict[int, int]) -> tuple[Object, ...]:
        least = self.options.min_visible
        return tuple(
            o.replace(crowd=True) if o.area < least * areas[o.id] and not o.crowd else o for o in pieces
        )


def _tasks(dataset: Dataset, options: TileOptions) -> Iterator[tuple[Entry, Box, str]]:
    taken = set(map(id_key, dataset.positions))
    for entry in dataset.entries():
        record = entry.record()
        stem = record.id.encode()[:_NAME_BYTES].decode(errors="ignore")
        for box in options.boxes(record.width, record.height):
            yield entry, box, free_name("_".join([stem, *map(str, box)]), taken)


def _verdicts(corrections: Corrections, whole: Sample, boxes: Sequence[Box]) -> Corrections:
    """A sample's flag and accepted pastes, for its tiles."""
    hashes = {box: tile_of(whole, box).hash for box in boxes}
    accepted = [paste for paste in whole.pastes if as_seen(whole.source_hash, paste) in corrections.accepted]
    flag = corrections.flags.get(whole.source_hash)
    return Corrections(
        accepted=frozenset(
            as_seen(name, paste_in(paste, box)) for paste in accepted for box, name in hashes.items()
        ),
        flags={} if flag is None else dict.fromkeys(hashes.values(), flag),
    )


def tile_into(stage: Stage, dataset: Dataset, options: TileOptions, images: Images = "copy") -> Summary:
    """Fill a stage with the tiles of every image, each in its image's split."""
    dataset = open_reviewed(dataset, runner=stage.runner)
    tiles, accepted, flags, total = list[Tile](), set[str](), dict[str, str](), 0
    for sample in dataset:
        total += len(boxes := options.boxes(sample.width, sample.height))
        tiles += filter(None, [sample.tile])
        if len(boxes) > 1 and dataset.corrections:
            tiles += [tile_of(sample, box) for box in boxes]
            verdicts = _verdicts(dataset.corrections, sample, boxes)
            accepted |= verdicts.accepted
            flags |= verdicts.flags
    derived = across_tiles(dataset.corrections, tiles) | Corrections(
        accepted=frozenset(accepted), flags=flags
    )
    write_corrections(stage.path, derived | dataset.corrections)
    return write_dataset(
        stage,
        _Cut(options),
        _tasks(dataset, options),
        total,
        classes=dataset.classes,
        sources=dataset.manifest.sources,
        history=(*dataset.manifest.history, Step("tile", msgspec.to_builtins(options))),
        label="Tiling",
        images=images,
        counts=Tally(dataset.applied),
    )


def tile_dataset(
    dataset: Dataset,
    out: Path | str,
    options: TileOptions,
    *,
    images: Images = "copy",
    runner: Runner | None = None,
) -> Summary:
    """Write `dataset` to `out` as overlapping tiles."""
    dataset = open_reviewed(dataset, runner=runner)
    settings = (dataset.view, options, images)
    with staged(out, command="tile", inputs=[dataset.root], settings=settings, runner=runner) as stage:
        return tile_into(stage, dataset, options, images)
