"""Machine-made masks for a dataset's box-only objects."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from ..dataset import ClassTable, DataError, Dataset, Entry, Sample, Step, UsageError
from ..dataset.machine import with_machine_masks, without_stuff
from ..decisions import open_reviewed, write_corrections
from ..jobs import Images, Runner, Stage, Summary, Tally, staged, write_dataset
from ..perception.segmenters import MIN_SCORE, BoxSegmenter, box_segmenter, machine_masks


class MaskOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    min_score: float = MIN_SCORE
    """Masks whose estimated IoU with the true one is lower are rejected."""
    classes: tuple[str, ...] = ()
    """Empty means all but stuff."""
    splits: tuple[str, ...] = ()
    """Empty means all. The others are copied as they are."""


@dataclass(frozen=True)
class _AddMasks:
    classes: ClassTable
    labels: frozenset[str]
    options: MaskOptions
    segmenter: BoxSegmenter

    def __call__(self, entry: Entry, tally: Tally) -> Sample:
        sample = entry.sample()
        if sample.augmented:
            cause = "it has pastes, which may cover the objects to cut out"
            raise DataError.of(sample.id, cause, "Add masks first, and augment afterwards.")
        if self.options.splits and sample.split not in self.options.splits:
            return sample
        boxes = [o for o in sample.objects if o.rle is None and not o.crowd and o.label in self.labels]
        things = without_stuff(sample, self.classes)
        made = machine_masks(things, boxes, self.segmenter, self.options.min_score, tally)
        return with_machine_masks(sample, made, self.classes)


def masks_into(
    stage: Stage,
    dataset: Dataset,
    options: MaskOptions | None = None,
    images: Images = "copy",
    segmenter: BoxSegmenter | None = None,
) -> Summary:
    """Fill a stage with the dataset, with a mask on each box-only object that can be cut out well."""
    dataset = open_reviewed(dataset, runner=stage.runner)
    options, classes = options or MaskOptions(), dataset.classes
    if unknown := [name for name in options.classes if classes.find(name) is None]:
        raise UsageError(f"There is no class {unknown[0]!r}. Choose among: {', '.join(classes.names)}.")
    names = options.classes or [entry.name for entry in classes if entry.kind != "stuff"]
    labels = frozenset(classes.require(name).name for name in names)
    for split in options.splits:
        dataset.select(split)
    segmenter = segmenter or box_segmenter()
    if segmenter.pretrained:  # on a cluster, each worker loads it once
        stage = replace(stage, runner=replace(stage.runner, workers=1))
    step = Step("masks", {**msgspec.to_builtins(options), "segmenter": segmenter.name})
    write_corrections(stage.path, dataset.corrections)
    return write_dataset(
        stage,
        _AddMasks(classes, labels, options, segmenter),
        dataset.entries(),
        len(dataset),
        classes=classes,
        sources=dataset.manifest.sources,
        history=(*dataset.manifest.history, step),
        label="Cutting out",
        images=images,
        counts=Tally(dataset.applied),
    )


def add_masks(
    dataset: Dataset,
    out: Path | str,
    options: MaskOptions | None = None,
    *,
    images: Images = "copy",
    segmenter: BoxSegmenter | None = None,
    runner: Runner | None = None,
) -> Summary:
    """Write `dataset` to `out` with machine-made masks: origin `machine`, and an attribute `score`."""
    dataset, segmenter = open_reviewed(dataset, runner=runner), segmenter or box_segmenter()
    settings = (dataset.view, options, images, segmenter.name, segmenter.settings)
    with staged(out, command="masks", inputs=[dataset.root], settings=settings, runner=runner) as stage:
        return masks_into(stage, dataset, options, images, segmenter)
