"""Fitting on any samples, the model's file, and knowing an image again."""

import pickle
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import maritime_data as md
from maritime_data.augment import Corrections, PasteOptions, PasteSettings, paste_like, undo
from maritime_data.augment.fitting.survey import Surveyor
from maritime_data.dataset import DataError, Horizon, Object, Sample, UsageError
from maritime_data.dataset.boxes import window
from maritime_data.dataset.cropping import cropped
from maritime_data.dataset.seeds import generator
from maritime_data.jobs.files import pack
from maritime_data.synthetic import render_harbour

ONE = md.Runner(1)


@pytest.fixture(scope="module")
def paste(sea):
    return md.CopyPaste(sea, count=4, runner=ONE)


@pytest.fixture(scope="module")
def boxed():
    """Rendered seas with bare boxes of a class called `sea`, and no class mask. The last two are held out."""
    samples = []
    for number in range(8):
        scene = render_harbour(generator("boxed", number), (384, 216), ships_only=True).to_sample(
            f"f{number}"
        )
        boxes = [Object(item.id, "sea", item.box) for item in scene.objects]
        samples.append(
            Sample.create(scene.image, None, boxes, id=scene.id, split="val" if number > 5 else "train")
        )
    return samples


@pytest.fixture(scope="module")
def box_paste(boxed):
    return md.CopyPaste(boxed, classes=["sea"], count=2, runner=ONE)


@pytest.fixture
def surveyed(monkeypatch):
    """The ids of the images that are surveyed from here on."""
    ids, evidence = [], Surveyor.evidence
    monkeypatch.setattr(
        Surveyor, "evidence", lambda self, s, *more: ids.append(s.id) or evidence(self, s, *more)
    )
    return ids


def places(sample):
    return [(paste.donor.key, paste.matrix) for paste in sample.pastes]


def test_a_list_of_samples_pastes_like_its_folder(sea, paste):
    listed = md.CopyPaste(list(sea), classes=sea.classes, count=4, runner=ONE)
    assert places(listed(sea[1], 2)) == places(paste(sea[1], 2)) != []


def test_bare_boxes_give_donors_and_get_pastes(boxed, box_paste):
    assert box_paste.classes.names == ["background", "sea"] and box_paste.classes["sea"].kind == "thing"
    results = [box_paste(sample) for sample in boxed[:6]]
    assert sum(len(result.pastes) for result in results) >= 6
    for sample, result in zip(boxed, results, strict=False):
        assert result.objects[: len(sample.objects)] == sample.objects
        for item in result.objects[len(sample.objects) :]:
            assert item.origin == "machine" and (result.mask[window(item.box)][item.mask] == 1).all()


def test_boxes_and_masks_are_taken_as_loaders_give_them(sea, paste, boxed, box_paste):
    def loose(sample):
        boxes = [item.replace(box=list(np.float32(item.box) + 0.2)) for item in sample.objects]
        return sample.replace(objects=tuple(boxes))

    again = md.CopyPaste(map(loose, boxed), classes={0: "sea"}, count=2, runner=ONE)
    assert places(again(loose(boxed[1]))) == places(box_paste(boxed[1])) != []
    wide = [sample.replace(mask=sample.mask.astype(np.int64)) for sample in sea]
    assert places(md.CopyPaste(wide, classes=sea.classes, count=4, runner=ONE)(wide[1])) == places(
        paste(sea[1])
    )


def test_a_listed_class_without_pixels_does_not_count_as_labelled_water(boxed):
    paste = md.CopyPaste(boxed, classes=["water", "sea"], count=2, runner=ONE)
    assert any(paste(sample).pastes for sample in boxed[:3])


def test_boxes_of_water_and_sky_neither_block_pastes_nor_get_lost(boxed, box_paste):
    surfaces = (Object(90, "sky", (0, 0, 384, 40)), Object(91, "water", (0, 40, 384, 216)))
    framed = [sample.replace(objects=sample.objects + surfaces) for sample in boxed]
    paste = md.CopyPaste(framed, classes=["sea", "water", "sky"], count=2, runner=ONE)
    assert paste.labels == ["sea"] and paste.chosen[0].donors == box_paste.chosen[0].donors
    results = [paste(sample) for sample in framed[:6]]
    assert [len(r.pastes) for r in results] == [len(box_paste(sample).pastes) for sample in boxed[:6]]
    for sample, result in zip(framed, results, strict=False):
        assert result.objects[: len(sample.objects)] == sample.objects
        assert set(np.unique(result.mask).tolist()) <= {1, 255}


@given(st.integers(0, 5), st.integers(0, 280), st.integers(40, 150))
def test_a_crop_is_that_part_of_the_whole_frame(boxed, box_paste, number, x, y):
    box = (x, y, x + 100, y + 60)
    whole, part = cropped(box_paste(boxed[number], x), box), box_paste.crop(boxed[number], box, x)
    assert np.array_equal(part.image, whole.image) and np.array_equal(part.mask, whole.mask)
    assert [(o.id, o.box, o.rle) for o in part.objects] == [(o.id, o.box, o.rle) for o in whole.objects]


def test_a_saved_file_needs_no_dataset_and_no_cache(sea, store, tmp_path, monkeypatch):
    monkeypatch.setenv("MARITIME_DATA_CACHE", str(tmp_path / "cache"))
    dataset = store(list(sea), sea.classes)
    paste = md.CopyPaste(dataset, count=3, seed=5, settings=PasteSettings(flip=False), runner=ONE)
    paste.save(tmp_path / "ships.paste")
    expected = paste(sea[2], 7)
    for folder in (dataset.root, tmp_path / "cache"):
        shutil.rmtree(folder)
    loaded = pickle.loads(pickle.dumps(md.CopyPaste.load(tmp_path / "ships.paste")))
    assert np.array_equal(loaded(sea[2], 7).image, expected.image) and len(expected.pastes) == 3
    assert loaded.fingerprint == paste.fingerprint and not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data[99:],
        lambda d: d[:400] + b"!" * 9 + d[409:],
    ],
)
def test_a_damaged_file_is_refused(paste, tmp_path, damage):
    paste.save(file := tmp_path / "ships.paste")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(DataError, match=r"ships\.paste.*not a whole paste model"):
        md.CopyPaste.load(file)


@pytest.mark.parametrize("listed", [False, True])
def test_a_pickle_outlives_its_cache(sea, tmp_path, monkeypatch, listed):
    monkeypatch.setenv("MARITIME_DATA_CACHE", str(tmp_path))
    paste = md.CopyPaste(list(sea) if listed else sea, classes=sea.classes, count=2, runner=ONE)
    data, expected = pickle.dumps(paste), places(paste(sea[0]))
    shutil.rmtree(tmp_path)
    assert places(pickle.loads(data)(sea[0])) == expected


@pytest.mark.parametrize("key", ["f3", "/data/images/f3.jpg", 41, ""])
@pytest.mark.parametrize("size", [(384, 216), (640, 360), (256, 256)])
def test_a_fitted_image_is_known_when_resized_and_darkened(boxed, box_paste, surveyed, key, size):
    sample, zoom = boxed[3], np.tile(np.divide(size, (384, 216)), 2)
    image = cv2.resize(md.low_light(sample, generator("dark"), 0.3).image, size)
    boxes = [
        item.replace(box=tuple(np.rint(item.box * zoom).astype(int).tolist())) for item in sample.objects
    ]
    result, native = box_paste.on_arrays(image, None, boxes, key=key), box_paste(sample).perspective.horizon
    assert not surveyed and result.perspective.horizon.y_at(size[0]) == pytest.approx(
        native.y_at(384) * zoom[1]
    )


def test_a_stretched_image_gets_stretched_pastes_of_the_true_size(sea, paste):
    image, mask = (
        cv2.resize(a, (240, 320), interpolation=cv2.INTER_NEAREST) for a in (sea[0].image, sea[0].mask)
    )
    ships = [
        o for n in range(5) for o in paste.on_arrays(image, mask, key="sea0", epoch=n).objects if o.pasted
    ]
    assert np.median([ship.height / (ship.box[3] - 60) for ship in ships]) == pytest.approx(0.3, abs=0.02)
    assert np.median([ship.width / ship.height for ship in ships]) == pytest.approx(1, abs=0.1)


def test_a_flipped_or_shifted_image_is_surveyed_afresh(boxed, box_paste, surveyed):
    box_paste.on_arrays(boxed[3].image[:, ::-1], None, key="f3")
    box_paste.on_arrays(boxed[3].image[40:], None, key="f3")
    for rows in (2, -3, 8):
        box_paste.on_arrays(
            cv2.warpAffine(
                boxed[3].image,
                np.float32([[1, 0, 0], [0, 1, rows]]),
                (384, 216),
                borderMode=cv2.BORDER_REPLICATE,
            ),
            None,
            key="f3",
        )
    assert surveyed == ["f3"] * 5


def test_a_corrected_horizon_follows_the_image(sea):
    sample = sea[0]
    paste = md.CopyPaste(sea, corrections=[Corrections(horizons={sample.hash: Horizon(12.0)})], runner=ONE)
    dark = paste(md.low_light(sample, generator("dark")))
    arrays = paste.on_arrays(sample.image, sample.mask, sample.objects, key=0)
    assert dark.perspective.horizon.y0 == arrays.perspective.horizon.y0 == 12


@pytest.mark.parametrize("key", ["f7", "val/f7.png", 0, "f0"])
def test_a_held_out_image_is_never_pasted_on(boxed, box_paste, key):
    sample = boxed[7]
    assert not box_paste.on_arrays(sample.image, None, sample.objects, key=key).pastes
    assert not box_paste.on_arrays(cv2.resize(sample.image, (320, 180)), None, key=key).pastes
    assert not box_paste(sample.replace(split="train")).pastes


def test_labels_that_cannot_be_used_are_explained(sea, paste, boxed, box_paste):
    with pytest.raises(UsageError, match=r"class mask.*water"):
        paste.on_arrays(sea[0].image, None, key=0)
    with pytest.raises(UsageError, match=r"'whale'.*sea"):
        box_paste.on_arrays(boxed[0].image, None, [Object(1, "whale", (5, 5, 9, 9))], key=0)
    with pytest.raises(UsageError, match="outside the image"):
        box_paste.on_arrays(boxed[0].image, None, [Object(1, "sea", (500, 5, 900, 9))], key=0)
    with pytest.raises(UsageError, match="classes"):
        md.CopyPaste(list(sea))
    with pytest.raises(DataError, match="'ship', which is not among its classes"):
        md.CopyPaste(list(sea), classes=["sky", "water", "boat"])


def test_what_has_no_surface_is_refused_before_any_survey(surveyed):
    sample = Sample.create(np.zeros((40, 40, 3), np.uint8), None, [Object(1, "car", (5, 5, 20, 20))])
    with pytest.raises(DataError, match="no labelled surface"):
        md.CopyPaste([sample])
    assert not surveyed


def test_undo_leaves_no_objects_in_mask_only_data(sea, store):
    dataset = store([sample.replace(objects=()) for sample in sea], sea.classes)
    result = md.CopyPaste(dataset, count=2, runner=ONE)(dataset[0])
    assert len(result.objects) == 5 and undo(result).objects == ()


def test_an_edit_that_keeps_a_files_size_gives_fresh_donors(sea, store):
    dataset = store(list(sea.select("train")), sea.classes)

    def brightest(level):
        for sample in dataset:
            Image.fromarray(np.minimum(sea[dataset.positions[sample.id]].image, level)).save(
                sample.image_from, "BMP"
            )
        return max(
            crop.packed.unpack().pixels.max() for crop in md.CopyPaste(dataset, runner=ONE).model.donors.crops
        )

    assert brightest(255) > 60 >= brightest(60)


def test_pngs_count_against_the_banks_memory(sketch, store, tmp_path, monkeypatch):
    monkeypatch.setattr("maritime_data.augment.fitting.choosing.MAX_BYTES", 600_000)
    (tmp_path / "buoy").mkdir()
    for number in range(20):
        rgba = generator(number).integers(128, 256, (100, 100, 4), np.uint8)
        rgba[0, 0] = 0
        Image.fromarray(rgba).save(tmp_path / f"buoy/{number}.png")
    scene = sketch(["sky", "water"])
    bank = md.CopyPaste(
        store([scene.sample("empty")], scene.classes), donors=[tmp_path], runner=ONE
    ).model.donors
    assert len(bank) > 1 and sum(len(pack(crop)) for crop in bank.crops) <= 600_000


def test_a_pasted_dataset_that_grows_surveys_only_its_new_images(sea, store, tmp_path, surveyed):
    old = [sample.replace(id=f"old-{sample.id}") for sample in sea.select("train")]
    md.augment_dataset(
        store(old[:-1], sea.classes), tmp_path / "out", PasteOptions(count=2), seed=3, runner=ONE
    )
    grown = store([*md.open_dataset(tmp_path / "out"), old[-1]], sea.classes)
    (grown.root / "dataset.json").write_text(
        (tmp_path / "out/dataset.json").read_text().replace('"train": 8', '"train": 9')
    )
    surveyed.clear()
    paste = paste_like(md.open_dataset(grown.root), runner=ONE)
    assert len(paste(grown[-1]).pastes) == 2 and paste.seed == 3 and surveyed == [old[-1].id]
