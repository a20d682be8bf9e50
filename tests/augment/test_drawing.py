import cv2
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maritime_data.augment import fog, low_light, mixup, mosaic, render, resized, transform
from maritime_data.dataset import ClassTable, Cutout, Donor, Horizon, Part, Paste, Perspective, Sample
from maritime_data.dataset.boxes import window
from maritime_data.rendering.light import match

NAMES = ["sky", "water", "ship"]


def draw(scene, pixels, scale=1.0, *, left=50.0, **changes):
    height, width = pixels.shape[:2]
    paste = Paste(
        id=1,
        parts=(Part(9, "ship"),),
        donor=Donor("", "", 1, (0, 0, width, height), "bitmap"),
        matrix=(scale, 0, left, 0, scale, 60),
        foot=(left + width * scale / 2, 60 + height * scale),
        scale=scale,
        blend="hard",
        perspective="water",
        score=1,
    )
    cutout = Cutout(pixels, np.ones((height, width), np.uint8))
    return render(scene.sample("x"), [msgspec.structs.replace(paste, **changes)], {1: cutout}, scene.classes)


def white(height=20, width=30):
    return np.full((height, width, 3), 255, np.uint8)


def test_an_unscaled_hard_paste_is_the_donor_itself(sketch):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    result = draw(sketch(NAMES), pixels)
    assert result.objects[0].box == (50, 60, 80, 80) and (result.image[60:80, 50:80] == pixels).all()


@pytest.mark.parametrize("scale", [0.1, 0.23, 0.37, 0.5])
def test_shrinking_does_not_alias(sketch, scale):
    checks = (np.indices((100, 100)).sum(axis=0) % 2 * 255).astype(np.uint8)
    result = draw(sketch(NAMES), np.dstack([checks] * 3), scale)
    assert np.abs(result.image[window(result.objects[0].box)] - 127.5).max() < 20


def test_feathering_softens_pixels_but_not_labels(sketch):
    hard, soft = (draw(sketch(NAMES), white(), blend=blend) for blend in ("hard", "feather"))
    assert (hard.mask == soft.mask).all() and hard.image[70, 49, 0] < soft.image[70, 49, 0] < soft.image[
        70, 50, 0
    ]


def test_a_reflection_shows_on_water_alone_and_stays_water(sketch):
    scene = sketch(NAMES).add("ship", (70, 82, 90, 92))
    plain, mirrored = draw(scene, white()), draw(scene, white(), reflection=0.4, mirror=("water",))
    changed = (plain.image != mirrored.image).any(axis=2)
    assert changed[81, 60] and (plain.mask == mirrored.mask).all() and (plain.mask[changed] == 1).all()


@pytest.mark.parametrize("changes", [{"left": 500.0}, {"hidden_by": (1,)}])
def test_a_paste_without_pixels_leaves_no_label(sketch, changes):
    result = draw(sketch(NAMES).add("ship", (40, 50, 100, 100)), white(), **changes)
    assert not result.pastes and len(result.objects) == 1


def test_a_donor_darkens_at_dusk_and_fades_in_haze():
    noon = (150, 150, 150, 10)
    assert match(noon, noon, 1) == ((1, 1, 1), (0, 0, 0))
    assert max(match(noon, (60, 60, 60, 5), 0.6)[0]) < 0.7
    gain, offset = match(noon, (190, 190, 190, 130), 0.6)
    assert max(gain) < 0.8 and min(offset) > 50


def test_a_corrected_horizon_resizes_about_the_foot(sketch):
    paste = draw(sketch(NAMES), white()).pastes[0]
    old, higher, lower = (Perspective("ground", Horizon(row), ("review",)) for row in (40, 20, 90))
    assert resized(paste, old, higher).matrix == (1.5, 0, 42.5, 0, 1.5, 50)
    assert resized(paste, old, lower) is None


def test_fog_thickens_towards_the_horizon_and_keeps_labels(sketch):
    sample = sketch(NAMES).sample("x").replace(perspective=Perspective("ground", Horizon(40)))
    sample.image[:40], sample.image[40:] = 220, 20
    foggy = fog(sample, np.random.default_rng(0), 1.5)
    assert foggy.image[42].mean() > foggy.image[70].mean() > foggy.image[150].mean() > 20
    assert foggy.mask is sample.mask


def test_low_light_follows_exposure_and_adds_noise(sketch):
    sample = sketch(NAMES).sample("x")
    sample.image[:] = 200
    blue = low_light(sample, np.random.default_rng(0), 0.1).image[..., 2]
    assert blue.mean() == pytest.approx(200 * 0.1 ** (1 / 2.2), abs=1) and blue.std() > 0.5


def ship_pixels(sample):
    frame = np.zeros(sample.mask.shape, bool)
    for item in sample.objects:
        frame[window(item.box)] |= item.mask
    return frame


@given(st.sampled_from([0.4, 0.5, 1, 1.25, 2]), st.booleans(), st.integers(-150, 60), st.integers(-80, 40))
def test_objects_follow_the_mask_through_any_crop(sketch, scale, flip, left, top):
    scene = sketch(NAMES).add("ship", (41, 50, 100, 73)).add("ship", (130, 90, 151, 97))
    matrix = [[-scale, 0, left + 240 * scale] if flip else [scale, 0, left], [0, scale, top]]
    moved = transform(scene.sample("x"), matrix, (128, 96), scene.classes)
    assert (ship_pixels(moved) == (moved.mask == 2)).all()


@given(st.integers(0, 10_000))
def test_mosaic_keeps_pixels_masks_and_objects_together(sea, seed):
    result = mosaic(sea[:4], sea.classes, np.random.default_rng(seed), (300, 200))
    assert (ship_pixels(result) == (result.mask == 2)).all()
    known = result.mask != 255
    assert np.abs(result.image[known] - (sea.classes.palette[result.mask[known]] // 2 + 46.0)).max() <= 6
    assert [item.id for item in result.objects] == list(range(1, len(result.objects) + 1))


def test_mixup_keeps_both_sets_of_objects_and_ignores_conflicts(sketch):
    first = sketch(["background", "ship", "buoy"]).add("ship", (10, 10, 40, 40))
    second = sketch(["background", "ship", "buoy"]).add("buoy", (30, 30, 60, 60))
    result = mixup(first.sample("a"), second.sample("b"), first.classes, np.random.default_rng(0))
    assert [item.label for item in result.objects] == ["ship", "buoy"]
    assert [result.mask[n, n] for n in (5, 20, 35, 50)] == [0, 1, 255, 2]


@given(st.sampled_from([0.2, 0.45, 0.8, 1.7]), st.integers(-40, 40), st.integers(-40, 40), st.booleans())
def test_a_small_view_is_that_part_of_a_large_one(zoom, x, y, flip):
    rng, classes = np.random.default_rng(0), ClassTable.from_names("ab")
    image = cv2.resize(rng.integers(256, size=(40, 60, 3), dtype=np.uint8), (480, 320))
    sample = Sample.create(image, (image[..., 0] > 127).view(np.uint8))
    matrix = np.array([[-zoom, 0, 480 * zoom + 40] if flip else [zoom, 0, 40], [0, zoom, 40]])
    large = transform(sample, matrix, (900, 640), classes)
    small = transform(sample, matrix - ((0, 0, 40 + x), (0, 0, 40 + y)), (32, 24), classes)
    part = window((40 + x, 40 + y, 72 + x, 64 + y))
    assert cv2.norm(small.image, large.image[part], cv2.NORM_INF) <= 1
    assert np.array_equal(small.mask, large.mask[part])
