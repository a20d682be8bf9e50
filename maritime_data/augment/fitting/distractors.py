"""Mining the train images' water for real things that are no object, to be drawn as negatives."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ...dataset import ClassTable, Horizon, Perspective
from ...dataset.pastes import PackedCutout
from ...dataset.regions import with_class_mask, with_open_stuff
from ...dataset.seeds import generator
from ...rendering import Sea, mine_distractors, undo
from .measuring import Measured
from .priors import ClassPrior
from .survey import result_cache

MINED_IMAGES = 32


class Distractor(NamedTuple):
    image: str
    """SHA-256 of the image that it came from."""
    packed: PackedCutout


def mine(
    home: Measured, barred: Collection[int], priors: Sequence[ClassPrior], classes: ClassTable
) -> Iterator[Distractor]:
    """From a few train images that are not `barred`. Their hashes pick them, so that new ones change few."""
    if not (wet := {prior.label for prior in priors if prior.on_water(classes)}):
        return
    source, hashes, cache = home.source, home.hashes, result_cache("distractors", classes, list[PackedCutout])
    for number in sorted(set(range(len(source.train))) - set(barred), key=hashes.__getitem__)[:MINED_IMAGES]:
        stored, water = source.train[number], home.geometry.waters[number]
        # On water that was found from pixels, a speck may be of a class that goes unlabelled.
        unsure = water and not wet <= source.labelled.get(stored.source, set(source.classes.names))
        if stored.labels == "none" or unsure:
            continue
        line = home.geometry.perspectives[number].horizon  # rounded, so that new frames seldom change it
        rounded = line and Horizon(round(line.y0 / 4) * 4, round(line.slope, 2) + 0.0)
        view = Perspective("ground", rounded) if rounded else None
        if (found := cache.get(key := (home.surveys[number].key, water, view))) is None:
            sample = with_open_stuff(with_class_mask(undo(stored), classes), classes)
            sea = Sea(sample, classes, water.decode() if water else None, view)
            cache.put(key, found := [one.pack() for one in mine_distractors(sea, generator(hashes[number]))])
        yield from (Distractor(hashes[number], packed) for packed in found)
