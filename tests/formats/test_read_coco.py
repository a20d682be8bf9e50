import json
import tempfile
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from source_files import (
    HEIGHT,
    WIDTH,
    Converted,
    blocks,
    coco,
    convert,
    frame_of,
    photo,
    polygon,
    refusal,
    write,
)


def compressed(frame):
    runs = coco_mask.encode(np.asfortranarray(frame, np.uint8))
    return {"size": runs["size"], "counts": runs["counts"].decode()}


def plain(frame):
    counts = [len(list(run)) for _, run in groupby([False, *frame.T.ravel().astype(bool)])]
    return {"size": list(frame.shape), "counts": [counts[0] - 1, *counts[1:]]}


def one_image(folder, *annotations, **more):
    return convert(folder, {"a.jpg": None, "a.json": coco(*annotations, **more)})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_real_objects_and_masks_equal_pycocotools(shared_data, tmp_path):
    result = Converted(shared_data / "coco", tmp_path / "out", images="link")
    oracle = COCO(shared_data / "coco/annotations/instances_val2017.json")
    assert result.summary.splits == {"val": 50}
    for sample in result:
        annotations = oracle.imgToAnns[int(sample.id)]
        expected = np.zeros_like(sample.mask)
        for annotation, item in zip(annotations, sample.objects, strict=True):
            assert np.array_equal(frame_of(sample, item), oracle.annToMask(annotation))
            assert result.classes[item.label].source_id == annotation["category_id"]
            assert item.crowd == annotation["iscrowd"]
        for item in sorted(sample.objects, key=lambda item: (not item.crowd, -item.area)):
            expected[frame_of(sample, item)] = result.classes[item.label].id
        assert np.array_equal(sample.mask, expected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@given(
    st.lists(
        st.lists(st.tuples(st.floats(-3, 12), st.floats(-3, 10)), min_size=3, max_size=6),
        min_size=1,
        max_size=3,
    ),
    arrays(bool, (7, 9)),
)
def test_any_segmentation_keeps_its_pixels(rings, bitmap):
    parts = [np.ravel(ring).tolist() for ring in rings]
    filled = coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(parts, 7, 9)))
    annotations = [{"segmentation": s} for s in (parts, compressed(bitmap), plain(bitmap))]
    with tempfile.TemporaryDirectory() as folder:
        sample = convert(Path(folder), {"a.jpg": photo(9, 7), "a.json": coco(*annotations, size=(9, 7))})[0]
        found = {item.id: frame_of(sample, item).tolist() for item in sample.objects}
    frames = enumerate((filled.astype(bool), bitmap, bitmap), 1)
    assert found == {id: frame.tolist() for id, frame in frames if frame.any()}


def test_empty_runs_inside_an_rle_do_not_widen_its_box(tmp_path):
    counts = [5, 0, HEIGHT * 3, 2, 0, 1, WIDTH * HEIGHT - HEIGHT * 3 - 8]
    sample = one_image(tmp_path, {"segmentation": {"size": [HEIGHT, WIDTH], "counts": counts}})[0]
    assert sample.objects[0].box == (3, 5, 4, 8)


def test_crowds_go_first_then_large_before_small(tmp_path):
    result = one_image(
        tmp_path,
        polygon(12, 12, 16, 16, category_id=2),
        polygon(5, 5, 30, 30),
        {"segmentation": compressed(blocks((1, 6, 6, 8, 8))), "iscrowd": 1.0, "category_id": 2},
        categories=[(1, "ship"), (2, "buoy")],
    )
    assert np.array_equal(result[0].mask, blocks((1, 5, 5, 30, 30), (2, 12, 12, 16, 16)))
    assert [(item.area, item.crowd) for item in result[0].objects] == [(16, False), (625, False), (4, True)]
    assert result.counted("hidden") == 1


def test_a_four_number_part_is_dropped_and_the_rest_kept(tmp_path):
    result = one_image(tmp_path, {"segmentation": [[1, 1, 5, 5], *polygon(10, 10, 20, 20)["segmentation"]]})
    assert result[0].objects[0].box == (10, 10, 20, 20)
    assert result.counted("under 3 points") == 1


def test_a_polygon_without_its_outer_list_is_read(tmp_path):
    assert one_image(tmp_path, {"segmentation": [10, 10, 20, 10, 20, 20, 10, 20]})[0].objects[0].area == 100


def test_category_zero_is_a_class_and_custom_ids_survive(tmp_path):
    categories = [(900000, "buoy"), (0, "ship"), (12, "tug")]
    result = one_image(tmp_path, polygon(0, 0, 4, 4, category_id=0), categories=categories)
    assert [(c.name, c.source_id) for c in result.classes][1:] == [("ship", 0), ("tug", 12), ("buoy", 900000)]
    assert np.array_equal(result[0].mask, blocks((1, 0, 0, 4, 4)))


@pytest.mark.parametrize("segmentation", [None, [], [[]]])
def test_a_box_only_object_is_ignore_where_no_mask_is(tmp_path, segmentation):
    sample = one_image(tmp_path, {"segmentation": segmentation, "bbox": [2, 2, 9.5, 8]}, polygon(0, 0, 4, 4))[
        0
    ]
    assert (sample.objects[0].box, sample.objects[0].mask) == ((2, 2, 12, 10), None)
    assert np.array_equal(sample.mask, blocks((255, 2, 2, 12, 10), (1, 0, 0, 4, 4)))


def test_an_image_without_objects_is_kept_as_background(tmp_path):
    files = {"a.jpg": None, "b.jpg": None, "x.json": coco(polygon(0, 0, 4, 4), images=["a.jpg", "b.jpg"])}
    sample = convert(tmp_path, files)["b"]
    assert (sample.labels, sample.mask.any()) == ("masks", False)


def test_over_255_classes_make_16_bit_masks(tmp_path):
    categories = [(id, f"kind {id}") for id in range(1, 301)]
    sample = one_image(
        tmp_path, polygon(0, 0, 4, 4, category_id=300), {"bbox": [8, 8, 2, 2]}, categories=categories
    )[0]
    assert np.array_equal(sample.mask, blocks((300, 0, 0, 4, 4), (65535, 8, 8, 10, 10), dtype=np.uint16))


def test_files_that_number_classes_differently_share_one_table(tmp_path):
    result = convert(
        tmp_path,
        {
            "train/a.jpg": None,
            "valid/a.jpg": None,
            "train/_annotations.coco.json": coco(polygon(0, 0, 4, 4), categories=[(1, "ship"), (2, "buoy")]),
            "valid/_annotations.coco.json": coco(polygon(0, 0, 4, 4), categories=[(1, "buoy")]),
        },
    )
    assert {s.id: (s.split, s.objects[0].label) for s in result} == {
        "train_a": ("train", "ship"),
        "valid_a": ("val", "buoy"),
    }


def test_an_image_in_train_and_val_is_held_out_and_other_tasks_are_left(tmp_path):
    files = {"images/a.jpg": None, "images/b.jpg": None, "annotations/captions_train.json": coco()}
    files["annotations/instances_train.json"] = coco(images=["a.jpg", "b.jpg"])
    files["annotations/instances_val.json"] = coco(images=["b.jpg"])
    assert convert(tmp_path, files).splits == {"a": "train", "b": "val"}


def test_a_missing_val_image_is_not_taken_from_train(tmp_path):
    files = {"train/a.jpg": None, "val/b.jpg": None, "annotations/instances_val.json": coco(images=["a.jpg"])}
    assert "'a.jpg' is not in the source" in refusal(tmp_path, files)


def test_one_json_file_is_a_source(tmp_path):
    files = {
        "val2017/a.jpg": None,
        "annotations/instances_val2017.json": coco(),
        "annotations/train.json": coco(),
    }
    assert convert(tmp_path, files, "annotations/instances_val2017.json").splits == {"a": "val"}


def test_images_may_lie_in_another_folder(tmp_path):
    folder = write(tmp_path / "elsewhere", {"a.jpg": None})
    assert len(convert(tmp_path, {"x.json": coco()}, "x.json", image_folder=folder)) == 1


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        ({"category_id": 9}, "category 9 is not among"),
        ({"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}, "x, y pairs"),
        ({"segmentation": [[0, 0, 1e12, 0, 5, 5]]}, "coordinate"),
        ({"segmentation": [[0, 0, 9e5, 0] * 9]}, "outline"),
        ({"segmentation": {"size": [WIDTH, HEIGHT], "counts": [WIDTH * HEIGHT]}}, "RLE is for 48×64"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": [5, 10**30]}}, "annotation 1"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": [5, 5]}}, "do not add up"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": "oooooooooo"}}, "malformed"),
        ({"bbox": [1, 2, 3]}, "bbox has 3"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, annotation, cause):
    message = refusal(tmp_path, {"a.jpg": None, "x.json": coco(annotation)})
    assert "x.json, image 1" in message
    assert cause in message


def test_images_that_share_an_id_are_never_guessed_apart(tmp_path):
    document = coco(polygon(0, 0, 4, 4), images=["a.jpg", "b.jpg", "c.jpg"])
    document["images"][1]["id"] = 1
    result = convert(
        tmp_path, {"a.jpg": None, "b.jpg": None, "c.jpg": None, "x.json": document}, skip_invalid=True
    )
    assert list(result.splits) == ["c"]


def test_real_panoptic_segments_keep_their_pixels(shared_data, tmp_path):
    root = shared_data / "coco-panoptic"
    result, document = (
        Converted(root, tmp_path / "out"),
        json.loads((root / "panoptic_examples.json").read_bytes()),
    )
    by_source_id = {entry.source_id: entry for entry in result.classes}
    for annotation in document["annotations"]:
        sample = result[annotation["file_name"].removesuffix(".png")]
        ids = np.array(Image.open(root / "panoptic_examples" / annotation["file_name"])) @ [1, 256, 65536]
        things = iter(sample.objects)
        assert (sample.mask[ids == 0] == 255).all()
        for segment in annotation["segments_info"]:
            entry = by_source_id[segment["category_id"]]
            assert (sample.mask[ids == segment["id"]] == entry.id).all()
            if entry.kind == "thing":
                assert np.array_equal(frame_of(sample, next(things)), ids == segment["id"])
        assert next(things, None) is None


def lars(segments):
    document = coco({"file_name": "a.png", "segments_info": segments})
    document["categories"] = [
        {"id": 3, "name": "Water", "isthing": 0},
        {"id": 11, "name": "Boat/ship", "isthing": 1},
    ]
    return {
        "val/images/a.jpg": None,
        "val/semantic_masks/a.png": blocks(base=1),
        "val/panoptic_masks/a.png": blocks(((11, 0, 1), 5, 5, 9, 9), base=(3, 0, 0)),
        "val/panoptic_annotations.json": document,
        "val/image_annotations.json": {"annotations": [{"file_name": "a.jpg", "labels": {}}]},
    }


def test_lars_panoptic_is_found_as_it_lies(tmp_path):
    sample = convert(tmp_path, lars([{"id": 3, "category_id": 3}, {"id": 65547, "category_id": 11}]))[0]
    assert (sample.split, [(o.label, o.box) for o in sample.objects]) == (
        "val",
        [("Boat/ship", (5, 5, 9, 9))],
    )


def test_a_segment_that_the_json_lacks_is_refused(tmp_path):
    assert "segment 65547" in refusal(tmp_path, lars([{"id": 3, "category_id": 3}]))
