import io

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from benchmarks import copies
from maritime_data.curate import near_duplicates
from maritime_data.dataset import ImageFile, Sample
from maritime_data.jobs import Runner
from maritime_data.leaks import find_leaks, groups_of, looks, names, with_origin

ONE = Runner(1)


def photo(seed, size=(240, 180)):
    """Detail at every scale, as in a photograph."""
    rng = np.random.default_rng(seed)
    layers = [
        rng.normal(0, 20, (size[1] // n + 2, size[0] // n + 2, 1)) + rng.normal(0, 3, 3) for n in (3, 8, 24)
    ]
    total = sum(cv2.resize(layer, size, interpolation=cv2.INTER_CUBIC) for layer in layers)
    return (128 + total).clip(0, 255).astype(np.uint8)


def sample(pixels, id=""):
    return Sample.create(np.ascontiguousarray(pixels), id=id)


def groups(images, ids=None):
    return groups_of(list(map(sample, images, ids or [""] * len(images))), runner=ONE).tolist()


def leaks(held_out, others):
    return find_leaks(list(map(sample, held_out)), list(map(sample, others)), runner=ONE)


def test_each_edit_is_a_certain_leak_and_nothing_else_is():
    rng, edits = np.random.default_rng(0), [*copies.EDITS, *[copies.combined] * 5]
    originals = [photo(seed) for seed in range(len(edits) + 3)]
    edited = [edit(image, rng) for edit, image in zip(edits, originals, strict=False)]
    edited = [cv2.imdecode(np.frombuffer(copies.saved(image, rng), np.uint8), 1) for image in edited]
    expected = {(k, k, "copy") for k in range(len(edits))}
    assert {leak[:3] for leak in leaks(originals, edited)} == expected
    assert {leak[:3] for leak in leaks(edited, originals)} == expected


def test_overlapping_tiles_of_each_scene_make_one_group():
    scenes = [photo(seed, (370, 250)) for seed in range(3)]
    tiles = [s[y : y + 136, x : x + 136] for s in scenes for y in (0, 114) for x in (0, 117, 234)]
    assert groups(tiles) == [6 * (k // 6) for k in range(18)]


def test_every_one_of_many_copies_is_found():
    rng, original = np.random.default_rng(1), photo(0)
    edited = [copies.cropped(copies.mirrored(original, rng), rng) for _ in range(24)]
    found = [leak for leak in leaks([original] * 2, [*edited, edited[0]]) if leak.certain]
    assert {leak.other for leak in found} == set(range(25)) and {leak.held_out for leak in found} == {0, 1}


def test_watermarks_time_stamps_and_plain_sea_join_nothing():
    images = []
    for k in range(16):
        sea = np.linspace(90, 140, 180)[:, None, None] + (photo(k) - 128.0) * (0.04 if k % 2 else 0.5)
        image = sea.astype(np.uint8)
        image[:60] = 200 if k % 2 else image[:60]
        cv2.putText(image, "AGENCY", (20 + 30 * (k % 3), 165), 0, 0.9, (255, 255, 255), 2)
        cv2.putText(image, "2024-05-01 10:00", (4, 16), 0, 0.5, (20, 20, 20), 1)
        image[80 + 3 * k : 86 + 3 * k, 10 + 13 * k : 24 + 13 * k] = 30
        images.append(image)
    assert groups(images) == list(range(16))


def test_a_still_camera_is_no_leak_but_a_copy_of_one_frame_is():
    rng, frames = np.random.default_rng(0), []
    for k in range(20):
        frame = photo(0) + rng.normal(0, 1.5, (180, 240, 3))
        if k % 4:  # every fourth shows nothing at all
            frame[100:110, 10 * k : 10 * k + 16] = 20
        frames.append(frame.clip(0, 255).astype(np.uint8))
    resaved = cv2.imdecode(cv2.imencode(".jpg", frames[1])[1], 1)
    found = leaks(frames[:5], [*frames[5:], resaved])
    assert [leak[:2] for leak in found if leak.certain] == [(1, 15)]
    assert {leak.reason for leak in found if leak.held_out in (2, 3)} == {"same view"}


def test_a_fixed_camera_gives_bursts_and_not_one_chain():
    def frame(k):
        view, waves, noise = (photo(seed, (128, 96)) for seed in (0, 100 + k // 3, 1000 + k))
        return (0.7 * view + 0.25 * waves + 0.04 * noise).astype(np.uint8)

    assert groups(list(map(frame, range(36)))) == [3 * (k // 3) for k in range(36)]


def test_slow_video_is_one_group():
    scene = photo(0, (260, 96))
    assert set(groups([scene[:, k * 6 : k * 6 + 128] for k in range(20)])) == {0}


@pytest.mark.parametrize("size", [(1, 1), (9, 400), (400, 2), (33, 33)])
def test_tiny_thin_and_blank_images_are_compared_too(size):
    found = groups([photo(0, size), photo(0, size), np.zeros((*size[::-1], 3), np.uint8), photo(1)])
    assert found[1] == 0 and found[3] == 3


def test_timestamps_make_bursts_but_a_time_lapse_is_no_burst():
    ids = ["cam_2020-01-01_23-59-57", "cam_2020-01-02_00-00-03", "cam_2020-01-02_00-01-00"]
    ids += ["other_2020-01-02_00-00-04", *(f"lapse_{1600000000 + 10 * k}" for k in range(20))]
    assert groups([photo(k, (48, 32)) for k in range(24)], ids) == [0, 0, *range(2, 24)]


@pytest.mark.parametrize(
    ("id", "expected"),
    [
        ("IMG_20190818_133810_123", ("IMG_*", 1566135490)),
        ("a/2019-08-18T13.38.10Z", ("a/*Z", 1566135490)),
        ("1566135490123_left", ("*_left", 1566135490)),
        ("cam_2019-08-18_13-38_out", ("cam_*_out", 1566135480)),
        ("20190818_0012", None),
        ("000000139872", None),
        ("2019-18-18_13-38-10", None),
    ],
)
def test_times_are_read_from_ids(id, expected):
    assert names.timestamp(id) == expected


@pytest.mark.parametrize(
    ("id", "group"),
    [
        ("DJI_0001_video-frame_000030", "DJI_0001"),
        (f"dock_jpg.rf.{'0f' * 16}", "dock_jpg"),
        ("scene_7_410_0_922_512", "scene_7"),
        ("a_video-frame_000030_0_0_64_64", "a"),
        ("P0001__1024__824___0", "P0001"),
        ("cam_2021_05_01_12", None),
        ("cam_1_2_30_4", None),
    ],
)
def test_groups_are_read_from_the_names_that_tools_give(id, group):
    assert with_origin(sample(photo(0, (8, 8)), id)).group == group


def test_two_sets_are_compared_by_pixels_hash_and_exif_clock():
    def shot(id, seed, second):
        tags, buffer = Image.Exif(), io.BytesIO()
        tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2020:05:01 10:00:{second:02d}"
        Image.fromarray(photo(seed)).save(buffer, "JPEG", exif=tags)
        return Sample.create(ImageFile.from_bytes(buffer.getvalue(), id), id=id)

    train = [sample(photo(k), name) for k, name in enumerate("abc")] + [shot("d", 3, 0)]
    val = [sample(photo(0), "same"), sample(photo(0), "again"), sample(photo(9), "new")]
    val += [sample(photo(1) // 2, "dark"), shot("next", 8, 2), shot("late", 7, 50)]
    assert [(pair.id, pair.other, pair.reason) for pair in near_duplicates(val, train, runner=ONE)] == [
        ("same", "a", "same file"), ("again", "a", "same file"),
        ("dark", "b", "copy"), ("next", "d", "burst"),
    ]  # fmt: skip


def test_an_image_is_described_once(monkeypatch):
    images = [photo(70), photo(70)[::-1]]
    first = groups(images)
    monkeypatch.setattr(looks, "keypoints_of", None)
    assert groups(images) == first == [0, 0]


def test_the_same_images_are_searched_once_and_others_anew(monkeypatch):
    images = [photo(71), photo(71)[:, ::-1], photo(72)]
    assert groups(images) == [0, 0, 2]
    with monkeypatch.context() as patch:
        patch.setattr("maritime_data.leaks.pixels.overlaps_of", None)
        assert groups(images) == [0, 0, 2]
    assert groups(images[::-1]) == [0, 1, 1]
    assert groups([images[0], photo(73), images[2]]) == [0, 1, 2]


def test_consecutive_camvid_frames_are_one_group(shared_data):
    paths = sorted((shared_data / "camvid/val").glob("*.jpg"))[:24]
    assert not groups_of([Sample.create(ImageFile.open(path)) for path in paths], runner=ONE).any()


def test_photographs_that_the_oil_set_holds_twice_are_found(shared_data):
    paths = [shared_data / f"oil/images/NAFTA-{number:03d}.jpg" for number in (2, 16, 69, 231, 146, 226)]
    found = groups_of([Sample.create(ImageFile.open(path)) for path in paths], runner=ONE)
    assert found.tolist() == [0, 0, 2, 2, 4, 4]
