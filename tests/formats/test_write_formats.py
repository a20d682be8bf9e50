"""Exports of small datasets that hold what formats stumble on, opened by outside readers and by ours."""

import json
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from maritime_data_cli.main import main
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from stored_datasets import (
    CLASSES,
    CROWD,
    DOT,
    NESTED,
    ONE,
    PIECES,
    RING,
    SIZE,
    png,
    rectangles,
    sample,
    shapes_of,
    store,
    there_and_back,
)

import maritime_data as md
from maritime_data.dataset import ClassInfo, ClassTable, Object, RotatedBox, Source
from maritime_data.formats.exporting import export
from maritime_data.jobs import Runner

FORMATS = ["coco", "panoptic", "voc", "labelme", "yolo", "yolo-obb", "dota", "cityscapes", "masks"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    shapes = [(1, CROWD, True), (1, RING), (1, PIECES), (2, NESTED), (2, DOT)]
    samples = [sample("full", shapes), sample("empty"), sample("v.1", [(2, NESTED)], split="val")]
    return store(
        tmp_path_factory.mktemp("awkward") / "in", [*samples, sample("d", [(1, RING)], split="donors")]
    )


@pytest.mark.parametrize(
    ("format", "options"), [("coco", {}), ("coco", {"shapes": "polygons"}), ("labelme", {})]
)
def test_holes_pieces_crowds_and_nested_objects_survive(awkward, tmp_path, format, options):
    result, back = there_and_back(awkward, tmp_path, format, strict=True, **options)
    assert result.splits == {"train": 2, "val": 1} and set(back) == {"full", "empty", "v.1"}
    for old in awkward[:3]:
        new = back[old.id]
        assert (new.split, new.hash, shapes_of(new)) == (old.split, old.hash, shapes_of(old))
        assert (new.mask == old.mask).all()


@pytest.mark.parametrize("format", ["voc", "panoptic", "masks", "labelme", "cityscapes"])
def test_class_pixels_and_ignore_survive(awkward, tmp_path, format):
    old = awkward[0]
    old.mask[:2] = 255
    dataset = store(tmp_path / "in", [old.replace(mask=old.mask)])
    assert (there_and_back(dataset, tmp_path, format)[1]["full"].mask == old.mask).all()
    assert md.open_dataset(tmp_path / "back").classes.names == CLASSES.names


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from(["coco", "labelme"]))
def test_random_overlapping_objects_survive(tmp_path_factory, seed, format):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("random")
    fields = [cv2.resize(rng.random(rng.integers(2, 30, 2)), SIZE[::-1]) for _ in range(4)]
    old = sample("a", [(1 + k % 2, field > np.quantile(field, 0.7)) for k, field in enumerate(fields)])
    assert shapes_of(there_and_back(store(folder / "in", [old]), folder, format)[1]["a"]) == shapes_of(old)


def test_rle_is_the_string_that_pycocotools_writes(tmp_path):
    masks = [RING, DOT, rectangles((0, 0, 64, 48)), rectangles((5, 0, 9, 48)), rectangles((0, 0, 1, 1)) | DOT]
    masks += [CROWD, PIECES, rectangles((3, 3, 6, 5), (5, 4, 8, 9), (7, 3, 9, 4))]
    masks.append(rectangles((3, 3, 4, 4), (4, 4, 5, 9), (5, 5, 6, 6)))
    export(
        store(tmp_path / "in", [sample("a", [(1, m) for m in masks])]), tmp_path / "out", "coco", runner=ONE
    )
    written = COCO(tmp_path / "out/annotations/instances_train.json").anns.values()
    expected = [(coco_mask.encode(np.asfortranarray(m))["counts"].decode(), m.sum()) for m in masks]
    assert [(entry["segmentation"]["counts"], entry["area"]) for entry in written] == expected


@pytest.mark.parametrize("shapes", [None, "polygons"])
def test_perfect_predictions_score_one_in_pycocotools(awkward, tmp_path, shapes):
    export(awkward, tmp_path / "out", "coco", runner=ONE, shapes=shapes)
    truth = COCO(tmp_path / "out/annotations/instances_train.json")
    assert list(truth.anns) == [1, 2, 3, 4, 5] and list(truth.cats) == [1, 2] and len(truth.imgs) == 2
    assert (truth.annToMask(truth.anns[2]) == RING).all() and (truth.annToMask(truth.anns[3]) == PIECES).all()
    assert isinstance(truth.anns[2]["segmentation"], list if shapes else dict)
    guesses = [
        {
            "image_id": a["image_id"],
            "category_id": a["category_id"],
            "segmentation": truth.annToRLE(a),
            "score": 1,
        }
        for a in truth.anns.values()
    ]
    evaluation = COCOeval(truth, truth.loadRes(guesses), "segm")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("format", "own", "coco", "yolo"),
    [("coco", (0, 90), [0, 90], 0), ("yolo", (1, 0), [1, 2], 1), ("voc", (7, None), [7, 8], 0)],
)
def test_source_ids_are_kept_where_they_can_serve(tmp_path, format, own, coco, yolo):
    named = (ClassInfo.named(k, name, source_id=own[k - 1]) for k, name in ((1, "no"), (2, "1.5")))
    classes = ClassTable((CLASSES[0], *named))
    sources = [Source("a", format, ("no", "1.5"))]
    dataset = store(tmp_path / "in", [sample("000139", [(1, RING)], classes)], classes, sources)
    export(dataset, tmp_path / "coco", "coco", runner=ONE)
    document = json.loads((tmp_path / "coco/annotations/instances_train.json").read_bytes())
    assert [category["id"] for category in document["categories"]] == coco and document["images"][0][
        "id"
    ] == 139
    export(dataset, tmp_path / "yolo", "yolo", runner=ONE)
    number = int((tmp_path / "yolo/labels/train/000139.txt").read_text().split()[0])
    assert (
        number == yolo and yaml.safe_load((tmp_path / "yolo/data.yaml").read_bytes())["names"][number] == "no"
    )


def test_yolo_polygons_keep_holes_and_pieces_and_count_crowds(awkward, tmp_path):
    result = export(awkward, tmp_path / "out", "yolo", runner=ONE)
    rows = [
        np.array(line.split(), np.float32)
        for line in (tmp_path / "out/labels/train/full.txt").read_text().splitlines()
    ]
    edges = [row[1:].reshape(-1, 2) * SIZE[::-1] for row in rows]
    points = [p.astype(np.int32) for p in edges]
    ring, pieces, nested, dot = (cv2.fillPoly(np.zeros(SIZE, np.uint8), [p], 1) > 0 for p in points)
    assert (ring == RING).all() and (nested == NESTED).all() and (dot == DOT).all()
    assert [[*p.min(0), *p.max(0)] for p in edges] == [
        pytest.approx(item.box, abs=0.01) for item in awkward[0].objects[1:]
    ]
    assert pieces[PIECES].all() and pieces.sum() - PIECES.sum() <= 6
    assert result.losses["crowds left out"] == 1 and sum(result.losses.values()) == 2
    assert (tmp_path / "out/labels/train/empty.txt").read_text() == ""
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_bytes())["val"] == "images/val"
    with pytest.raises(md.DataError, match="1 crowds left out"):
        export(awkward, tmp_path / "strict", "yolo", runner=ONE, strict=True)
    assert not (tmp_path / "strict").exists()


@pytest.mark.parametrize("format", ["yolo", "voc", "coco"])
def test_box_only_objects_stay_boxes(tmp_path, format):
    boxed = sample("b", labels="boxes").replace(objects=(Object(1, "ship", (0, 5, 64, 17)),))
    _, back = there_and_back(store(tmp_path / "in", [boxed]), tmp_path, format)
    assert shapes_of(back["b"]) == shapes_of(boxed)


def test_yolo_never_mixes_boxes_and_polygons(tmp_path):
    boxed = sample("b", labels="boxes").replace(objects=(Object(1, "ship", (0, 5, 64, 17)),))
    dataset = store(tmp_path / "in", [boxed, sample("m", [(1, RING)])])
    assert export(dataset, tmp_path / "out", "yolo", runner=ONE).losses == {"masks reduced to boxes": 1}
    assert export(dataset, tmp_path / "out", "yolo", runner=ONE, shapes="polygons").splits == {"train": 1}


def test_yolo_does_not_give_up_a_small_val_split_for_polygons(tmp_path):
    boxed = sample("b", labels="boxes", split="val").replace(objects=(Object(1, "ship", (0, 5, 64, 17)),))
    dataset = store(tmp_path / "in", [boxed, *(sample(f"m{k}", [(1, RING)]) for k in range(12))])
    assert export(dataset, tmp_path / "out", "yolo", runner=ONE).splits == {"train": 12, "val": 1}


def test_voc_objects_match_their_xml_and_overflow_is_void(awkward, tmp_path):
    dots = [
        (1, rectangles((2 * (k % 30), 2 * (k // 30), 2 * (k % 30) + 1, 2 * (k // 30) + 1)))
        for k in range(260)
    ]
    result = export(
        store(tmp_path / "in", [awkward[0], sample("many", dots)]), tmp_path / "out", "voc", runner=ONE
    )
    found = ElementTree.parse(tmp_path / "out/Annotations/full.xml").findall("object")
    assert [edge.text for edge in found[0].find("bndbox")] == ["3", "3", "30", "30"]
    assert found[2].findtext("name") == CLASSES[2].name and found[4].findtext("difficult") == "1"
    numbers = png(tmp_path / "out/SegmentationObject/full.png")
    assert ((numbers == 3) == NESTED).all() and ((numbers == 255) == CROWD).all()
    many = png(tmp_path / "out/SegmentationObject/many.png")
    assert len(np.unique(many)) == 256 and (many == 255).sum() == 6
    assert sorted(result.losses.values()) == [1, 1, 6]


def test_cityscapes_classes_get_official_ids(tmp_path):
    classes = ClassTable.from_names(["road", "car"])
    old = sample("ulm_000001_000019", [(1, CROWD, True), (1, RING), (1, PIECES)], classes)
    old.mask[0] = 255
    _, back = there_and_back(store(tmp_path / "in", [old], classes), tmp_path, "cityscapes", strict=True)
    stem = tmp_path / "out/gtFine/train/ulm/ulm_000001_000019_gtFine"
    assert np.unique(png(f"{stem}_instanceIds.png")).tolist() == [0, 7, 26, 26000, 26001]
    assert np.unique(png(f"{stem}_labelTrainIds.png")).tolist() == [0, 13, 255]
    assert shapes_of(back[old.id]) == shapes_of(old) and (back[old.id].image == old.image).all()


def test_other_classes_keep_their_numbers_in_the_cityscapes_layout(awkward, tmp_path):
    export(awkward, tmp_path / "out", "cityscapes", runner=ONE)
    stem = tmp_path / "out/gtFine/train/other/full_gtFine"
    assert (png(f"{stem}_labelIds.png") == awkward[0].mask).all()
    assert np.unique(png(f"{stem}_instanceIds.png")).tolist() == [0, 1, 1000, 1001, 2000, 2001]
    assert (
        list(json.loads((tmp_path / "out/dataset_meta.json").read_bytes())["label_map"].values())
        == CLASSES.names
    )


def test_things_without_instances_are_their_regions_and_stuff_is_counted(tmp_path):
    classes = ClassTable.from_names(["water", "ship"])
    dataset = store(tmp_path / "in", [sample("a", [(1, PIECES)], classes).replace(objects=())], classes)
    result = export(dataset, tmp_path / "out", "coco", runner=ONE)
    assert result.objects == 4 and "--stuff" in next(iter(result.losses))
    assert export(dataset, tmp_path / "out", "coco", runner=ONE, stuff=True, strict=True).objects == 5
    for format in ("voc", "panoptic", "labelme", "cityscapes"):  # each adds a background in front
        assert (there_and_back(dataset, tmp_path / format, format)[1]["a"].mask == dataset[0].mask + 1).all()


def test_voc_writes_the_masks_of_pastes_on_boxed_images_and_counts_the_rest(tmp_path):
    box = Object(9, "ship", (0, 5, 9, 9))
    pasted = sample("pasted", [(1, NESTED)], labels="boxes")
    samples = [sample("m", [(1, RING)]), pasted, sample("b", labels="boxes").replace(objects=(box,))]
    result = export(store(tmp_path / "in", samples), tmp_path / "out", "voc", runner=ONE)
    assert (tmp_path / "out/ImageSets/Segmentation/train.txt").read_text().split() == ["m", "pasted"]
    assert result.losses == {"images with boxes alone, which get XML but no masks": 1}


def test_rotated_boxes_are_written_as_they_are_or_counted(tmp_path):
    corners = [10, 4, 40.5, 20, 36, 28, 5.5, 12]
    turned = Object(2, CLASSES[2].name, (5, 4, 41, 28), rotated=RotatedBox.of(corners))
    mirrored = Object(3, "ship", (23, 4, 59, 28), rotated=turned.rotated.mapped([[-1, 0, 64], [0, 1, 0]]))
    old = sample("a", [(1, NESTED)])
    dataset = store(tmp_path / "in", [old.replace(objects=(turned, mirrored, *old.objects))])
    export(dataset, tmp_path / "dota", "dota", runner=ONE)
    rows = [line.split() for line in (tmp_path / "dota/train/labelTxt/a.txt").read_text().splitlines()]
    assert list(map(float, rows[0][:8])) == corners and rows[0][8:] == ["R&D-<buoy>-船", "0"]
    areas = [cv2.contourArea(np.array(row[:8], np.float32).reshape(4, 2), oriented=True) for row in rows]
    assert areas == [316, 316, 36]  # all clockwise
    export(dataset, tmp_path / "obb", "yolo-obb", runner=ONE)
    rows = np.loadtxt(tmp_path / "obb/labels/train/a.txt")
    assert rows[0, 1:] * np.tile(SIZE[::-1], 4) == pytest.approx(corners, abs=1e-3)
    assert 2 in export(dataset, tmp_path / "coco", "coco", runner=ONE).losses.values()


def test_many_classes_are_refused_by_eight_bit_formats_alone(tmp_path):
    classes = ClassTable.from_names(["background", *(f"kind {k}" for k in range(300))])
    dataset = store(tmp_path / "in", [sample("a", [(300, RING)], classes)], classes)
    for format in ("voc", "cityscapes"):
        with pytest.raises(md.DataError, match="300 classes"):
            export(dataset, tmp_path / "out", format, runner=ONE)
    for format in ("masks", "panoptic", "coco", "labelme", "yolo"):
        assert (there_and_back(dataset, tmp_path / format, format)[1]["a"].mask == 300 * RING).all()


def test_mixed_images_get_one_suffix_and_keep_their_pixels(tmp_path):
    drawn = sample("b").replace(image=np.full((*SIZE, 3), 7, np.uint8))
    dataset = store(tmp_path / "in", [sample("a"), drawn])
    export(dataset, tmp_path / "out", "masks", runner=ONE, strict=True)
    assert all((png(tmp_path / f"out/images/train/{old.id}.png") == old.image).all() for old in dataset)
    assert "JPEG" in next(iter(export(dataset, tmp_path / "voc", "voc", runner=ONE).losses))


@pytest.mark.parametrize("format", FORMATS)
def test_workers_and_interruptions_change_no_byte(awkward, tmp_path, tree_bytes, format):
    def interrupt(label, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(awkward, tmp_path / "one", format, runner=Runner(1, progress=interrupt))
    assert export(awkward, tmp_path / "one", format, runner=ONE) == export(
        awkward, tmp_path / "two", format, runner=Runner(2)
    )
    assert tree_bytes(tmp_path / "one") == tree_bytes(tmp_path / "two")


def test_the_command_reports_losses_and_bad_usage(awkward, tmp_path):
    def run(*options):
        paths = [str(awkward.root), str(tmp_path / options[1])]
        return CliRunner().invoke(main, ["export", *paths, "--workers", "1", *options])

    assert (
        json.loads(run("--format", "yolo", "--boxes", "--json").stdout)["losses"]["masks reduced to boxes"]
        == 5
    )
    assert json.loads(run("--format", "coco", "--split", "donors", "--json").stdout)["splits"] == {
        "donors": 1
    }
    assert (
        run("--format", "voc", "--polygons").exit_code == 2
        and run("--format", "yolo", "--strict").exit_code == 1
    )


@pytest.mark.parametrize("format", ["dota", "yolo-obb", "labelme"])
def test_rotated_boxes_come_back(tmp_path, format):
    boxes = [RotatedBox.turned((12, 18, 44, 26), degrees) for degrees in range(10, 170, 25)]
    objects = [Object(id, "ship", (8, 2, 48, 42), rotated=box) for id, box in enumerate(boxes, 1)]
    dataset = store(tmp_path / "in", [sample("a", labels="boxes").replace(objects=tuple(objects))])
    back = there_and_back(dataset, tmp_path, format)[1]["a"].objects
    assert [(item.label, item.rle) for item in back] == [("ship", None)] * len(boxes)
    assert np.allclose([item.rotated.points for item in back], [box.points for box in boxes], atol=2e-3)
