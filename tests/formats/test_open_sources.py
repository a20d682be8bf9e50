"""Sources opened as they lie, and what their classes mean."""

import json
import pickle

import pytest
from click.testing import CliRunner
from maritime_data_cli.main import main
from source_files import coco, convert, labelme, photo, polygon, shape, write

import maritime_data as md

HARBOUR = {
    "data.yaml": "train: images/train\nval: images/val\nnames: [land, sea]\n",
    "images/train/a.jpg": None,
    "labels/train/a.txt": "1 0.5 0.5 0.25 0.25\n0 0.2 0.2 0.1 0.1\n",
    "images/val/b.jpg": None,
    "labels/val/b.txt": "",
}


def opened(path, split=None, **options):
    return md.open_dataset(path, split, runner=md.Runner(1), **options)


def test_a_source_opens_as_it_would_convert_and_is_left_alone(tmp_path, tree_bytes):
    converted = convert(tmp_path, HARBOUR)
    before = tree_bytes(tmp_path / "source")
    for path in ("", "data.yaml"):
        train = pickle.loads(pickle.dumps(opened(tmp_path / "source" / path, "train")))
        assert [sample.record() for sample in train] == [converted["a"].record()]
        assert (train[0].image == converted["a"].image).all()
    assert tree_bytes(tmp_path / "source") == before
    with pytest.raises(md.DataError, match=r"source: it has no 'test' split"):
        opened(tmp_path / "source", "test")


def test_a_source_is_read_again_only_after_an_edit(tmp_path):
    src = write(tmp_path / "source", HARBOUR)
    first = opened(src)
    write(src, {"labels/train.cache": b"left by a trainer"})
    assert opened(src).root == first.root
    write(src, {"labels/train/a.txt": "1 0.5 0.5 0.50 0.25\n0 0.2 0.2 0.1 0.1\n"})
    assert opened(src)[0].objects[0].box == (16, 18, 48, 30)
    write(src, {"images/train/a.jpg": photo(seed=1)})
    assert opened(src)[0].hash != first[0].hash
    assert opened(src, classes=["car", "ship"]).classes.names == ["background", "car", "ship"]


def test_an_edit_to_images_beside_the_source_is_seen(tmp_path):
    write(tmp_path, {"json/a.json": labelme(shape(), image="../images/a.jpg"), "images/a.jpg": None})
    first = opened(tmp_path / "json")[0].hash
    write(tmp_path, {"images/a.jpg": photo(seed=1)})
    assert opened(tmp_path / "json")[0].hash != first


def test_a_class_with_boxes_is_a_thing_whatever_its_name(tmp_path):
    result = convert(tmp_path, HARBOUR)
    assert [(c.kind, c.role) for c in result.classes.entries[1:]] == [("thing", None)] * 2
    assert result.counted("taken as things, whatever their names say: land, sea") == 2


def test_boxes_that_span_the_frame_are_the_water_that_their_name_says(tmp_path):
    classes = convert(
        tmp_path, HARBOUR | {"labels/train/a.txt": "1 0.5 0.75 1 0.5\n0 0.2 0.2 0.1 0.1\n"}
    ).classes
    assert (classes["sea"].kind, classes["sea"].role, classes["land"].kind) == ("stuff", "water", "thing")


def test_small_outlines_are_things_and_wide_ones_stay_stuff(tmp_path):
    boats = [{"segmentation": [[x, 30, x + 6, 30, x + 3, 25]]} for x in range(0, 50, 10)]
    document = coco(*boats, polygon(0, 20, 64, 48, category_id=2), categories=((1, "sea"), (2, "water")))
    classes = convert(tmp_path, {"a.jpg": None, "a.json": document}).classes
    assert (classes["sea"].kind, classes["water"].kind, classes["water"].role) == ("thing", "stuff", "water")


def test_roles_and_sizes_are_the_users_to_set(tmp_path):
    def run(*more):
        arguments = ["convert", str(tmp_path / "in"), str(tmp_path / "out"), "--workers", "1", "--json"]
        return CliRunner().invoke(main, [*arguments, *more])

    write(tmp_path / "in", HARBOUR)
    assert "ROLE is one of" in json.loads(run("--role", "sea=fish").stdout)["error"]
    assert "there is no class 'tug'" in json.loads(run("--role", "tug=vessel").stdout)["error"]
    assert run("--role", "Sea=vessel", "--role", "land=land", "--size", "sea", "12").exit_code == 0
    land, sea = md.open_dataset(tmp_path / "out").classes.entries[1:]
    assert (sea.kind, sea.role, sea.size, land.kind, land.role) == ("thing", "vessel", 12, "stuff", "land")
