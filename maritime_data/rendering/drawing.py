"""Drawing paste records into a sample, and taking them out again. Nothing here is random."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..dataset import ClassTable, Cutout, Paste, Patch, Sample
from ..dataset.boxes import enclose, window
from .pasted import PastedFrame


def render(
    sample: Sample, pastes: Sequence[Paste], cutouts: Mapping[int, Cutout], classes: ClassTable
) -> Sample:
    """A new sample with the pastes drawn in order. `cutouts` holds each one's crop, by its id.

    Beneath them go the negatives that the sample names but has no patches of yet, as after planning.
    The class mask, object masks and boxes stay in step. A paste with no visible pixel leaves no trace.
    """
    return PastedFrame(sample, pastes, cutouts, classes).whole()


def undo(sample: Sample) -> Sample:
    """The sample as it was before any pasting: its pixels, class mask and objects, exactly."""
    bare = _without_negatives(unpasted(sample))
    own = tuple(item for item in bare.objects if not item.derived)
    return bare if len(own) == len(bare.objects) else bare.replace(objects=own)


def unpasted(sample: Sample) -> Sample:
    """The sample without its pastes, but with the negatives beneath them and its derived objects."""
    if not sample.pastes:
        return sample
    image, mask = sample.image.copy(), sample.mask.copy()
    for paste in reversed(sample.pastes):
        patch = sample.patches[paste.id]
        image[window(patch.box)], mask[window(patch.box)] = patch.image, patch.mask
    real = {item.id: item for item in (*sample.objects, *sample.covered) if not item.pasted}
    objects = tuple(real[id] for id in sorted(real))
    patches = {negative.id: sample.patches[negative.id] for negative in sample.negatives}
    return sample.replace(
        image=image, mask=mask, objects=objects, covered=(), pastes=(), patches_from=patches or None, note=""
    )


def redraw(sample: Sample, pastes: Sequence[Paste], classes: ClassTable) -> Sample:
    """The sample with only these of its pastes, which may have been changed. It needs no other dataset."""
    bare = unpasted(sample)
    return as_stored(draw_again(bare, sample, pastes, classes), bare, sample, classes)


def draw_again(bare: Sample, built: Sample, pastes: Sequence[Paste], classes: ClassTable) -> Sample:
    """Draw some of `built`'s pastes on `bare`. Its negatives go with its last paste."""
    if built.pastes and not pastes:
        return _without_negatives(bare)
    return render(bare, pastes, {id: patch.cutout for id, patch in built.patches.items()}, classes)


def as_stored(again: Sample, bare: Sample, built: Sample, classes: ClassTable) -> Sample:
    """`again`, which was drawn on `bare`, with `built`'s own pixels wherever it draws the same.

    Those differ from drawn ones by a level or so if `built` is a JPEG. If all are the same, its file serves.
    """
    if built.suffix != ".jpg" or not (built.pastes and again.pastes):
        return again
    anew = (again.image != draw_again(unpasted(built), built, built.pastes, classes).image).any(axis=2)
    patches = dict(again.patches)
    for paste in built.pastes:
        box = built.patches[paste.id].box
        if paste in again.pastes:
            box = enclose(box, patches[paste.id].box)
            beneath = bare.image[window(box)].copy(), bare.mask[window(box)].copy()
            patches[paste.id] = Patch(patches[paste.id].cutout, box, *beneath)
        else:
            anew[window(box)] = True
    if not anew.any():
        return again.replace(
            image_from=built.image_from, suffix=".jpg", hash=built.hash, patches_from=patches
        )
    return again.replace(image=np.where(anew[..., None], again.image, built.image), patches_from=patches)


def _without_negatives(bare: Sample) -> Sample:
    if not bare.negatives:
        return bare
    image = bare.image.copy()
    for negative in reversed(bare.negatives):
        patch = bare.patches[negative.id]
        image[window(patch.box)] = patch.image
    return bare.replace(image=image, negatives=(), patches_from=None, note="")
