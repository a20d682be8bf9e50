from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from maritime_data import recipes
from maritime_data.dataset import DataError, UsageError, open_dataset
from maritime_data.dataset.boxes import window
from maritime_data.jobs import Runner
from maritime_data.landing import DESIGNS, H_MARK, PicturedMark, find_marks
from maritime_data.synthetic import Camera, build_landing_marks, drone_camera, render_landing

SIZE = (320, 240)
GREY = np.full((50, 50, 3), 120, np.uint8)


def ground(seed):
    coarse = np.random.default_rng(seed).integers(40, 200, (24, 32, 3), np.uint8)
    return Image.fromarray(cv2.resize(coarse, (400, 300), interpolation=cv2.INTER_CUBIC))


def build(backgrounds, out, workers=1, **options):
    return build_landing_marks(backgrounds, out, size=SIZE, runner=Runner(workers), **options)


@pytest.fixture(scope="module")
def backgrounds(tmp_path_factory):
    """Five scenes, each also saved smaller and as a JPEG under an unrelated name."""
    folder = tmp_path_factory.mktemp("backgrounds")
    for seed, (name, copy) in enumerate(zip("abcde", "zvxwy", strict=True)):
        ground(seed).save(folder / f"{name}.png")
        ground(seed).resize((300, 225)).save(folder / f"{copy}.JPG", quality=70)
    (folder / "._a.png").write_bytes(b"resource fork")
    return folder


@pytest.fixture(scope="module")
def built(backgrounds, tmp_path_factory):
    out = tmp_path_factory.mktemp("marks") / "out"
    build(backgrounds, out, count=30)
    return out


def test_a_mark_straight_below_has_its_true_size():
    camera = Camera(SIZE, 300, 3, np.pi / 2)
    (mark,) = render_landing(np.random.default_rng(0), GREY, camera, [H_MARK]).marks
    assert mark.mask.sum() == pytest.approx(np.pi * 50**2, rel=0.01)
    rows, columns = np.nonzero(mark.mask)
    assert mark.centre == pytest.approx(np.array([columns.mean(), rows.mean()]) + 0.5 + mark.box[:2], abs=0.1)


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.label)
def test_the_mask_is_the_outline_in_perspective(design):
    rng = np.random.default_rng(1)
    scene = render_landing(rng, GREY, drone_camera(rng, SIZE, 3, 30), [design])
    outline = cv2.perspectiveTransform(design.outline[None], scene.marks[0].homography)[0]
    on_ground = scene.camera.ground(outline) - scene.camera.ground(scene.marks[0].centre)
    np.testing.assert_allclose(np.linalg.norm(on_ground, axis=1), 0.5)
    fine = Image.new("L", (SIZE[0] * 16, SIZE[1] * 16))
    ImageDraw.Draw(fine).polygon((outline * 16).ravel().tolist(), 255)
    expected, mask = np.asarray(fine.reduce(16)) > 127, scene.to_sample().mask > 0
    assert (expected ^ mask).sum() < 0.006 * mask.sum()


def test_copies_of_a_background_stay_on_one_side(built):
    train, val = ({sample.group for sample in open_dataset(built, split=split)} for split in ("train", "val"))
    assert (len(train), len(val), len(train | val)) == (4, 1, 5)


def test_labels_describe_the_saved_pictures(built):
    dataset, errors = open_dataset(built), []
    assert dataset.manifest.splits == {"train": 24, "val": 6}
    assert {len(sample.objects) for sample in dataset} == {0, 1, 2}
    for sample in dataset:
        assert np.count_nonzero(sample.mask) == sum(item.area for item in sample.objects)
        centres = [mark.centre for mark in find_marks(sample.image)] or [(np.inf, np.inf)]
        for item in sample.objects:
            assert (sample.mask[window(item.box)][item.mask] == dataset.classes[item.label].id).all()
            truth = item.attributes["centre_x"], item.attributes["centre_y"]
            errors.append(np.linalg.norm(np.subtract(centres, truth), axis=1).min())
    assert np.median(errors) < 0.5


def test_the_marks_print_a_metre_across(built):
    for name, circles in (("hexagon-mark", 3), ("h-mark", 2)):
        drawing = ElementTree.parse(built / "print" / f"{name}.svg").getroot()
        assert drawing.get("width") == "1000mm"
        assert len(drawing.findall("{*}circle")) == circles
        with Image.open(built / "print" / f"{name}.png") as picture:
            assert picture.width / picture.info["dpi"][0] * 0.0254 == pytest.approx(1)


def test_workers_change_no_byte(backgrounds, built, tmp_path):
    build(backgrounds, tmp_path / "out", workers=2, count=30)
    for path in built.rglob("*.*"):
        assert path.read_bytes() == (tmp_path / "out" / path.relative_to(built)).read_bytes()


def test_one_scene_cannot_be_split(tmp_path):
    (folder := tmp_path / "in").mkdir()
    with pytest.raises(DataError, match="not a folder of pictures"):
        build(folder, tmp_path / "out")
    ground(0).save(folder / "a.png")
    ground(0).save(folder / "b.jpg")
    with pytest.raises(DataError, match="one scene"):
        build(folder, tmp_path / "out", count=5)
    assert build(folder, tmp_path / "out", count=2, val_share=0).splits == {"train": 2}


def test_every_bad_background_is_named(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for seed, name in enumerate("ab"):
        ground(seed).save(folder / f"{name}.png")
        (folder / f"{name}-bad.jpg").write_bytes(b"text")
    with pytest.raises(DataError, match=r"(?s)a-bad.*b-bad"):
        build(folder, tmp_path / "out", count=5)
    assert not (tmp_path / "out").exists()
    assert len(build(folder, tmp_path / "out", count=5, skip_invalid=True).skipped) == 2
    with pytest.raises(UsageError):
        build(folder, tmp_path / "out", count=0)


def own_mark(path, side=90):
    """A green triangle, off the middle of a transparent picture."""
    picture = Image.new("RGBA", (200, 120), (255, 0, 0, 0))
    ImageDraw.Draw(picture).regular_polygon((140, 60, side // 2), 3, fill=(0, 200, 0, 255))
    picture.save(path)
    return path


@pytest.mark.parametrize("seed", range(6))
def test_a_pictured_mark_keeps_its_shape_and_its_sheet_is_not_labelled(seed, tmp_path):
    mark, camera = PicturedMark.open(own_mark(tmp_path / "pad.png")), Camera(SIZE, 300, 3, np.pi / 2)
    assert mark.draw(64)[..., 0].max() == 0, "what is transparent must not bleed in"
    (laid,) = render_landing(np.random.default_rng(seed), GREY, camera, [mark], harsh=True).marks
    assert laid.mask.sum() == pytest.approx(3 * 3**0.5 / 4 * 50**2, rel=0.06)
    rows, columns = np.nonzero(laid.mask)
    assert laid.centre == pytest.approx(np.array([columns.mean(), rows.mean()]) + 0.5 + laid.box[:2], abs=1.5)


def test_a_recipe_finds_its_pictures_beside_it_and_names_their_classes(backgrounds, tmp_path):
    own_mark(tmp_path / "my pad.png")
    (tmp_path / "mine.toml").write_text('[marks]\ncount = 4\nsize = [320, 240]\npictures = ["my pad.png"]')
    recipes.build(tmp_path / "mine.toml", [backgrounds], tmp_path / "out", runner=Runner(1))
    dataset = open_dataset(tmp_path / "out")
    assert {item.label for sample in dataset for item in sample.objects} == {"my pad"}
    assert dataset.classes["my pad"].kind != "stuff" and not (tmp_path / "out" / "print").exists()


def test_bad_pictures_of_marks_are_named(backgrounds, tmp_path):
    (tmp_path / "text.png").write_text("no picture")
    for path in (own_mark(tmp_path / "speck.png", 8), tmp_path / "text.png", tmp_path / "absent.png"):
        with pytest.raises(DataError, match=path.name):
            build(backgrounds, tmp_path / "out", pictures=[path])
    with pytest.raises(UsageError, match="give each its own"):
        build(backgrounds, tmp_path / "out", pictures=[own_mark(tmp_path / "pad.png")] * 2)
