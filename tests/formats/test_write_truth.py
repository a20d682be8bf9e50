"""Exports pass off no unlabelled class as background, and no rejected paste or machine mask as truth."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from stored_datasets import CLASSES, NESTED, ONE, RING, png, sample, store, there_and_back

import maritime_data as md
from maritime_data.dataset import ClassTable, Source
from maritime_data.formats.exporting import export


@pytest.fixture(scope="module")
def partly_labelled(tmp_path_factory):
    sources = [Source("a", "test", tuple(CLASSES.names[1:])), Source("ships", "test", ("ship",))]
    samples = [sample("all", [(1, RING)]), sample("some", [(1, RING)], source="ships")]
    samples.append(sample("none", base=255, labels="none"))
    return store(tmp_path_factory.mktemp("partly") / "in", samples, sources=sources)


@pytest.mark.parametrize("format", ["voc", "panoptic", "masks", "labelme", "cityscapes"])
def test_background_that_may_hold_a_class_becomes_ignore(partly_labelled, tmp_path, format):
    _, back = there_and_back(partly_labelled, tmp_path, format)
    assert (back["some"].mask == np.where(RING, 1, 255)).all() and (back["all"].mask == RING).all()
    assert "none" not in back or (back["none"].mask == 255).all()


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_formats_without_ignore_refuse_it(partly_labelled, tmp_path, format):
    with pytest.raises(md.DataError, match=r"'ships' does not label R&D.*--partial") as caught:
        export(partly_labelled, tmp_path / "out", format, runner=ONE)
    assert len(caught.value.problems) == 1
    for partial, images in (("skip", 1), ("keep", 2)):
        result = export(partly_labelled, tmp_path / "out", format, runner=ONE, partial=partial)
        assert result.splits == {"train": images} and len(result.losses) == 2


@pytest.mark.parametrize("names", [["background", "water", "ship"], ["sky", "water", "ship"]])
def test_a_class_that_only_pastes_bring_is_partly_labelled_too(tmp_path, names):
    classes = ClassTable.from_names(names)
    pasted = sample("pasted", [(2, NESTED)], classes)
    pasted = pasted.replace(objects=(pasted.objects[0].replace(pasted=True),))
    samples = [pasted, sample("bare", classes=classes, split="val")]
    dataset = store(tmp_path / "in", samples, classes, [Source("a", "test", ("sky", "water"))])
    for part in (dataset, dataset.select("val")):
        with pytest.raises(md.DataError, match="does not label ship"):
            export(part, tmp_path / "out", "yolo", runner=ONE)
    export(dataset, tmp_path / "out", "masks", runner=ONE)
    assert png(tmp_path / "out/masks/val/bare.png").max() == 255 * classes.has_background


def test_standing_decisions_are_in_effect_and_counted(tmp_path, tree_bytes):
    stored = shutil.copytree(Path(__file__).parents[1] / "released/version-1", tmp_path / "stored")
    result = export(stored / "pasted", tmp_path / "as it stands", "yolo", runner=ONE)
    export(stored / "reviewed", tmp_path / "applied", "yolo", runner=ONE)
    assert tree_bytes(tmp_path / "as it stands/labels") == tree_bytes(tmp_path / "applied/labels")
    assert any("rejected" in phrase for phrase in result.counts)


def test_machine_masks_train_but_are_never_held_out_truth(tmp_path):
    drawn = (16, 17, 26, 24)
    made = sample("a", [(1, NESTED)])
    made = made.replace(objects=(made.objects[0].replace(origin="machine", drawn=drawn),))
    dataset = store(tmp_path / "in", [made, made.replace(id="v", split="val")])
    export(dataset, tmp_path / "masks", "masks", runner=ONE)
    assert [png(tmp_path / f"masks/masks/{name}.png").max() for name in ("train/a", "val/v")] == [1, 255]
    export(dataset, tmp_path / "coco", "coco", runner=ONE)
    train, val = (
        COCO(tmp_path / f"coco/annotations/instances_{name}.json").anns[1] for name in ("train", "val")
    )
    assert (
        train["segmentation"] and not val["segmentation"] and train["bbox"] == val["bbox"] == [16, 17, 10, 7]
    )
    for format in ("yolo", "voc"):  # a detector gets the boxes that were drawn
        _, back = there_and_back(dataset, tmp_path / format, format)
        assert back["v"].objects[0].box == drawn and back["v"].objects[0].rle is None
    assert np.loadtxt(tmp_path / "yolo/out/labels/train/a.txt")[3] == pytest.approx(10 / 64)
