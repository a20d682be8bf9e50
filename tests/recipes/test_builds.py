import json

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

import maritime_data as md
from maritime_data.augment import undo
from maritime_data.dataset import DataError, UsageError
from maritime_data.geometry import read_views
from maritime_data.recipes import load_recipe, recipe_names, recipe_text
from maritime_data.synthetic import write_harbour


def some_of(source, folder, keep):
    """Link the files of a source whose names pass `keep`."""
    for path in source.rglob("*.*"):
        if keep(path):
            (folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            (folder / path.relative_to(source)).symlink_to(path)
    return folder


def feet(dataset):
    """The class that was beneath each paste's foot."""
    for sample in dataset:
        mask = undo(sample).mask
        yield from (dataset.classes[mask[int(p.foot[1]), int(p.foot[0])]].name for p in sample.pastes)


@pytest.mark.parametrize("name", recipe_names())
def test_a_printed_recipe_loads_again_as_windows_saves_it(name, tmp_path):
    (tmp_path / "mine.toml").write_text(recipe_text(name), "utf-8-sig", newline="\r\n")
    assert load_recipe(tmp_path / "mine.toml") == load_recipe(name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[augment]\ncuont = 3", "cuont"),
        ("[augment]\ncount = three", "line 2"),
        ("[augment.settings]\nlight = 7", "light"),
    ],
)
def test_a_faulty_recipe_names_the_fault(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(DataError, match=f"mine.toml.*{cause}"):
        load_recipe(tmp_path / "mine.toml")


def test_an_unknown_recipe_lists_the_known_ones():
    with pytest.raises(UsageError, match="a-cityscapes"):
        load_recipe("a-citiscapes")


def test_bad_files_of_all_sources_come_in_one_run(tmp_path):
    for name in ("first", "second"):
        write_harbour(tmp_path / name, 2, size=(96, 64), runner=md.Runner(1))
        next((tmp_path / name).rglob("*.json")).write_text('{"shapes": [')
    with pytest.raises(DataError) as caught:
        md.build("ships", [tmp_path / "first", tmp_path / "second"], tmp_path / "out")
    assert len(caught.value.problems) == 2 and not (tmp_path / "out").exists()


def test_a_cityscapes(shared_data, tmp_path):
    result = md.build("a-cityscapes", [shared_data / "cityscapes"], tmp_path / "out")
    train = md.open_dataset(tmp_path / "out", "train")
    assert result.splits == {"train": 8, "val": 3} and min(len(sample.pastes) for sample in train) >= 7
    assert set(feet(train)) <= {"road", "sidewalk", "terrain"}
    assert {p.label for s in train for p in s.pastes} == {
        "person",
        "bicycle",
        "traffic light",
        "traffic sign",
    }


def test_a_idd_pastes_the_stand_in_of_idd_lite(shared_data, tmp_path):
    source = some_of(shared_data / "idd-lite", tmp_path / "idd", lambda path: path.parent.name.endswith("7"))
    result = md.build("a-idd", [source], tmp_path / "out")
    assert "'living thing' stands in" in result.notes[0]
    built = md.open_dataset(tmp_path / "out")
    assert set(feet(built)) == {"drivable", "non-drivable"}
    teams = {tuple(part.label for part in p.parts) for record in built.records() for p in record.pastes}
    assert {("living thing",), ("living thing", "vehicle"), ("vehicle",)} <= teams


def test_field_splits_labelme_files_before_it_pastes(shared_data, tmp_path):
    obstacle = (shared_data / "offroad/classes.txt").read_text().splitlines().index("obstacle")
    masks = (shared_data / "offroad/masks").iterdir()
    stems = {path.stem for path in masks if (np.asarray(Image.open(path)) == obstacle).any()}
    source = some_of(
        shared_data / "offroad", tmp_path / "offroad", lambda path: path.stem in {*stems, "classes"}
    )
    md.convert(source, tmp_path / "masks")
    md.export(md.open_dataset(tmp_path / "masks"), tmp_path / "labelme", "labelme")
    result = md.build("field", [tmp_path / "labelme"], tmp_path / "out")
    assert [choice.label for choice in result.chosen] == ["obstacle"] and result.pastes > result.splits[
        "train"
    ]
    assert result.splits["val"] / result.samples == pytest.approx(0.2, abs=0.05)
    built = md.open_dataset(tmp_path / "out")
    assert {p.donor.image for s in built for p in s.pastes} <= {s.source_hash for s in built.select("train")}
    assert [step["command"] for step in json.loads((built.root / "dataset.json").read_text())["history"]] == [
        "convert",
        "split",
        "augment",
    ]


def test_ships_pools_three_formats(shared_data, tmp_path):
    write_harbour(tmp_path / "ours", 6, size=(384, 216))
    result = md.build(
        "ships", [shared_data / "voc", shared_data / "coco", tmp_path / "ours"], tmp_path / "out"
    )
    assert (
        result.classes == ["background", "ship"] and set(result.splits) == {"train", "val"} and result.pastes
    )
    assert not md.validate_dataset(md.open_dataset(tmp_path / "out")).faults


def test_oil(shared_data, tmp_path):
    source = some_of(shared_data / "oil", tmp_path / "oil", lambda path: path.stem[-1] in "1s")
    result = md.build("oil", [source], tmp_path / "out")
    assert result.pastes > 10 and all(p.flat for s in md.open_dataset(tmp_path / "out") for p in s.pastes)


def test_obstacles_borrows_boats_but_not_their_images(shared_data, tmp_path):
    scenes = some_of(
        shared_data / "mastr", tmp_path / "mastr", lambda p: p.suffix == ".csv" or "11" in p.stem[-3:]
    )
    boats = some_of(
        shared_data / "boats", tmp_path / "boats", lambda p: p.stem[-1] == "0" and p.stem[-2] in "012"
    )
    md.build("obstacles", [scenes, boats, shared_data / "coco"], tmp_path / "out")
    built = md.open_dataset(tmp_path / "out")
    assert {sample.source for sample in built} == {"mastr"} and set(feet(built)) == {"water"}
    assert {"machine", "polygon"} <= {paste.donor.origin for sample in built for paste in sample.pastes}


@pytest.mark.parametrize(
    ("names", "paste", "classes", "pasted"),
    [
        ("land\nsea", "sea", ["land", "sea"], "sea"),
        ("boat\nbuoy", "buoy", ["ship", "buoy"], "buoy"),
        ("land\nboat", "boat", ["ship"], "ship"),
    ],
)
def test_ships_pastes_the_class_that_is_named_from_boxes_alone(tmp_path, names, paste, classes, pasted):
    source, rng = tmp_path / "webcam", np.random.default_rng(0)
    for folder in ("images", "labels"):
        (source / folder).mkdir(parents=True)
    (source / "classes.txt").write_text(names)
    for number in range(6):
        image, top, x = np.full((180, 320, 3), (190, 205, 225), float), 30 + 9 * number, 30 + 40 * number
        image[top:], image[120:136, x : x + 32] = (50, 90, 120), rng.uniform(170, 240, 3)
        image = (image + rng.normal(0, 2, image.shape)).astype(np.uint8)
        Image.fromarray(image).save(source / "images" / f"{'abcdef'[number]}.png")
        boxes = f"1 {(x + 16) / 320} {128 / 180} {36 / 320} {20 / 180}\n0 0.9 0.95 0.05 0.05"
        (source / "labels" / f"{'abcdef'[number]}.txt").write_text(boxes)
    recipe = load_recipe("ships")
    md.build(replace(recipe, augment=replace(recipe.augment, paste=(paste,))), [source], tmp_path / "out")
    built = md.open_dataset(tmp_path / "out")
    assert built.classes.names[1:] == classes
    assert {one.label for sample in built.select("train") for one in sample.pastes} == {pasted}
    assert not any(item.rle for sample in built.select("val") for item in sample.objects)
    assert built.manifest.history[-1].settings["surface_finder"] == "colour and texture"
    views = {view.id for view in read_views(tmp_path / "out")}
    assert {sample.perspective.view_id for sample in built.select("train")} == views
