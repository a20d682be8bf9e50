"""Real datasets, exported and read again."""

import numpy as np
import pytest
from stored_datasets import ONE, png, shapes_of, there_and_back

import maritime_data as md
from maritime_data.formats.exporting import export


@pytest.fixture(scope="module")
def coco(shared_data, tmp_path_factory):
    md.convert(shared_data / "coco", out := tmp_path_factory.mktemp("coco") / "in", runner=ONE)
    return md.open_dataset(out)


@pytest.mark.parametrize("format", ["coco", "labelme", "voc", "panoptic", "cityscapes"])
def test_real_coco_keeps_its_pixels(coco, tmp_path, format):
    _, back = there_and_back(coco, tmp_path, format)
    assert all((back[old.id].mask == old.mask).all() for old in coco)
    assert format not in ("coco", "labelme") or all(shapes_of(back[old.id]) == shapes_of(old) for old in coco)


def test_real_coco_as_yolo_polygons(coco, tmp_path):
    _, back = there_and_back(coco, tmp_path, "yolo")
    pairs = [
        p for s in coco for p in zip([o for o in s.objects if not o.crowd], back[s.id].objects, strict=True)
    ]
    assert all((old.label, old.box) == (new.label, new.box) for old, new in pairs)
    assert np.mean([(old.mask & new.mask).sum() / (old.mask | new.mask).sum() for old, new in pairs]) > 0.995


def test_real_cityscapes_gives_back_its_official_pngs(shared_data, tmp_path):
    md.convert(shared_data / "cityscapes", tmp_path / "in", runner=ONE, full_ids=True, images="link")
    export(md.open_dataset(tmp_path / "in", "val"), tmp_path / "out", "cityscapes", runner=ONE, images="link")
    official = sorted((shared_data / "cityscapes").glob("gtFine/val/*/*_labelIds.png"))
    assert len(official) == 3
    assert all(
        (png(tmp_path / "out" / p.relative_to(shared_data / "cityscapes")) == png(p)).all() for p in official
    )
