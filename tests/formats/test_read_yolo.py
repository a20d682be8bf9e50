import cv2
import numpy as np
import pytest
from source_files import Converted, blocks, convert, frame_of, refusal

BOX = "0 0.5 0.5 0.25 0.25\n"
SMALL, LARGE = "0.25 0.25 0.5 0.25 0.5 0.5 0.25 0.5", "0 0 0.75 0 0.75 0.75 0 0.75"


def one_image(folder, text, **options):
    return convert(folder, {"images/a.jpg": None, "labels/a.txt": text}, **options)


def pairs(*names):
    return {
        path: content
        for n in names
        for path, content in ((n.format("images") + ".jpg", None), (n.format("labels") + ".txt", BOX))
    }


def test_real_polygons_equal_a_whole_frame_fill(shared_data, tmp_path):
    result = Converted(shared_data / "oil", tmp_path / "out", images="link")
    assert (len(result), sum(bool(record.objects) for record in result.dataset.records())) == (374, 298)
    assert (result.classes["oil"].kind, {record.labels for record in result.dataset.records()}) == (
        "flat",
        {"masks"},
    )
    for sample in result.dataset[::10]:
        rows = (shared_data / f"oil/labels/{sample.id}.txt").read_text().splitlines()
        for row, item in zip(filter(None, rows), sample.objects, strict=True):
            points = np.array(row.split()[1:], np.float32).reshape(-1, 2) * np.float32(
                [sample.width, sample.height]
            )
            assert np.array_equal(
                frame_of(sample, item), cv2.fillPoly(sample.mask * 0, [points.astype(np.int32)], 1)
            )


def test_small_polygons_go_on_top_and_repeats_are_dropped(tmp_path):
    result = one_image(tmp_path, f"1 {SMALL}\n0 {LARGE}\n1 {SMALL}\n")
    assert np.array_equal(result[0].mask, blocks((1, 0, 0, 49, 37), (2, 16, 12, 33, 25)))
    assert (result.counted("repeated"), [entry.source_id for entry in result.classes]) == (1, [None, 0, 1])


@pytest.mark.parametrize("row", [BOX, "\ufeff0.0\t.5  0.5 2.5e-1 0.25 \r\n\r\n", "0 0,5 0,5 0,25 0,25"])
def test_a_box_however_it_is_typed(tmp_path, row):
    sample = one_image(tmp_path, row, classes=["ship"])[0]
    assert (sample.labels, sample.objects[0].label, sample.objects[0].box) == (
        "boxes",
        "ship",
        (24, 18, 40, 30),
    )


def test_a_box_that_overhangs_is_clipped(tmp_path):
    result = one_image(tmp_path, "0 0.95 0.5 0.34 0.25")
    assert (result[0].objects[0].box[2], result.counted("clipped")) == (64, 1)


def test_missing_files_mean_no_objects_only_in_a_labelled_folder(tmp_path):
    result = convert(tmp_path, pairs("{}/train/a") | {"images/train/b.jpg": None, "images/test/c.jpg": None})
    assert {sample.id: sample.labels for sample in result} == {"a": "boxes", "b": "boxes", "c": "none"}


@pytest.mark.parametrize("src", ["", "data.yaml"])
def test_the_yaml_gives_names_and_splits_though_its_paths_are_stale(tmp_path, src):
    yaml = "train: ../day1/images\nval: [C:\\set\\day2\\images]\ntest:\nnames:\n  0: no\n  1: ship\n"
    result = convert(tmp_path, pairs("day1/{}/a", "day2/{}/b") | {"data.yaml": yaml}, src)
    assert (result.splits, result.classes.names) == ({"a": "train", "b": "val"}, ["background", "no", "ship"])


def test_a_split_that_the_yaml_names_but_the_source_lacks_takes_no_images(tmp_path):
    yaml = "train: ../train/images\nval: ../valid/images\nnames: [ship]"
    assert convert(tmp_path, pairs("train/{}/a") | {"data.yaml": yaml}).splits == {"a": "train"}


def test_list_files_give_splits_and_val_wins(tmp_path):
    lists = {"fit.txt": "./images/a.jpg\n./images/b.jpg\n", "check.txt": "/old/images/b.jpg\n"}
    files = pairs("{}/a", "{}/b") | lists | {"x.yaml": "train: fit.txt\nval: check.txt\nnames: [ship]"}
    assert convert(tmp_path, files).splits == {"a": "train", "b": "val"}


def test_darknet_keeps_labels_beside_images(tmp_path):
    files = {"obj_train_data/a.jpg": None, "obj_train_data/a.txt": BOX, "obj.names": "ship\n"}
    assert convert(tmp_path, files | {"train.txt": "data/obj_train_data/a.jpg"})[0].objects[0].label == "ship"


def test_pose_rows_give_their_boxes(tmp_path):
    files = {"images/a.jpg": None, "labels/a.txt": BOX.strip() + " 0.1 0.1 0.9 0.1 0.9 0.9"}
    item = convert(tmp_path, files | {"a.yaml": "kpt_shape: [3, 2]\nnames: [person]"})[0].objects[0]
    assert (item.box, item.mask) == ((24, 18, 40, 30), None)


def label_files(rows):
    files = {
        f"labels/{n}.txt": "0 " + " ".join(f"{value:.6f}" for value in row) for n, row in enumerate(rows)
    }
    return files | {f"images/{n}.jpg": None for n in range(len(rows))}


@pytest.mark.parametrize("largest", [0.1, 0.9])
@pytest.mark.parametrize(("count", "flags"), [(4, ()), (17, ()), (2, (1,)), (17, (0, 1)), (17, (0.3, 0.9))])
def test_pose_rows_never_pass_for_polygons(tmp_path, count, flags, largest):
    rng, rows = np.random.default_rng(count), []
    for size in rng.uniform(largest / 2, largest, (15, 2)):
        centre = rng.uniform(size / 2, 1 - size / 2)
        points = centre + size * rng.uniform(-0.5, 0.5, (count, 2))
        if flags:
            seen = rng.choice(flags, (count, 1))
            points = np.hstack([points * (seen > 0), seen])
        rows.append([*centre, *size, *points.flat])
    assert "no YAML file has kpt_shape" in refusal(tmp_path, label_files(rows))


@pytest.mark.parametrize("largest", [0.05, 0.4])
@pytest.mark.parametrize("count", [3, 4, 5, 19])
def test_polygons_of_one_length_are_no_poses(tmp_path, count, largest):
    rng, rows = np.random.default_rng(count), []
    for radii in rng.uniform(largest / 2, largest, (6, 2)):
        angles = rng.uniform(0, 7) + np.arange(count) * 2 * np.pi / count
        rows.append((rng.uniform(radii, 1 - radii) + radii * np.c_[np.cos(angles), np.sin(angles)]).ravel())
    assert convert(tmp_path, label_files(rows)).summary.objects == 6


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 0.5 0.5 0.1 0.1", "class 1 is not among the 1 names"),
        ("0 32 24 10 10", "not pixels"),
        ("0 0.5 0.5 0.1 0.1 45", "45, is no confidence"),
        ("0 0.1 0.1 0.5 0.1 0.5 0.5 0.9", "7 numbers"),
        ("ship 0.5 0.5 0.1 0.1", "'ship' is not a plain number"),
        ("-1 0.5 0.5 0.1 0.1", "no class number"),
        ("0 nan 0.5 0.1 0.1", "'nan'"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    message = refusal(tmp_path, {"images/a.jpg": None, "labels/a.txt": BOX + row, "classes.txt": "ship"})
    assert "a.txt, line 2" in message
    assert cause in message


def test_a_label_file_without_its_image_is_named(tmp_path):
    assert "b.txt: no one image" in refusal(tmp_path, pairs("{}/a") | {"labels/b.txt": BOX})


def test_two_datasets_with_different_names_are_not_read_under_one(tmp_path):
    files = pairs("one/{}/a", "two/{}/b") | {
        "one/data.yaml": "names: [ship]",
        "two/data.yaml": "names: [buoy]",
    }
    assert "its classes differ" in refusal(tmp_path, files)


def test_stray_files_change_nothing(tmp_path):
    strays = {
        "labels_old/0.txt": "",
        "hyper.yaml": "a: [\n---",
        "notes.json": {"categories": [{"id": 0, "name": "x"}]},
    }
    result = convert(tmp_path, pairs("{}/0", "{}/test") | strays)
    assert (result.summary.splits, result.summary.objects) == ({"train": 2}, 2)
