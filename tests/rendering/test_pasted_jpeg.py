"""Pastes stored in their JPEG, as Pillow and OpenCV decode it."""

import io
import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from maritime_data.dataset import ClassTable, Cutout, Donor, ImageFile, Part, Paste, Sample
from maritime_data.dataset.boxes import window
from maritime_data.dataset.pastes import encode_patches, read_patches
from maritime_data.rendering import redraw, render, undo
from maritime_data.rendering.jpeg import keeping_jpeg

pytest.importorskip("jpeglib")
CLASSES = ClassTable.from_names(["background", "ship"])


def photograph(folder, rng, size=(120, 90), mode="RGB", pixels=None, **saving):
    if pixels is None:
        pixels = cv2.resize(rng.integers(60, 200, (9, 9, 3), np.uint8), size) + rng.integers(
            0, 9, (*size[::-1], 1), np.uint8
        )
    Image.fromarray(pixels).convert(mode).save(path := folder / "photograph.jpg", **saving)
    return Sample.create(ImageFile.open(path), np.zeros(size[::-1], np.uint8)).replace(image_from=path)


def with_pastes(source, rng, colour=(200, 40, 90)):
    cutout, pastes = Cutout(np.full((13, 21, 3), colour, np.uint8), np.ones((13, 21), np.uint8)), []
    for id in (1, 2, 3):
        x, y = int(rng.integers(-9, source.width - 5)), int(rng.integers(-5, source.height - 5))
        donor = Donor(image="d", sample="d", object=1, box=(0, 0, 21, 13), origin="bitmap")
        where = {"matrix": (1, 0, x, 0, 1, y), "foot": (x, y), "scale": 1, "perspective": "none", "score": 1}
        pastes.append(Paste(id=id, donor=donor, parts=(Part(id, "ship"),), blend="hard", **where))
    return render(source, pastes, dict.fromkeys((1, 2, 3), cutout), CLASSES)


def as_jpeg(drawn, source):
    return keeping_jpeg(lambda _: drawn, source)


@given(st.integers(0, 10_000), st.sampled_from([0, 1, 2]), st.sampled_from([30, 75, 100]), st.booleans())
def test_only_the_pasted_blocks_change_and_undo_is_exact(
    tmp_path_factory, seed, subsampling, quality, progressive
):
    rng = np.random.default_rng(seed)
    saving = {"subsampling": subsampling, "quality": quality, "progressive": progressive}
    source = photograph(tmp_path_factory.mktemp("jpeg"), rng, rng.integers(17, 150, 2).tolist(), **saving)
    drawn = with_pastes(source, rng)
    stored = as_jpeg(drawn, source)
    data = stored.image_from.data
    assert stored.suffix == ".jpg" and stored.source_hash == source.hash
    assert (undo(stored).image == source.image).all() and not undo(stored).mask.any()

    untouched = np.ones(source.mask.shape, bool)
    for patch in stored.patches.values():
        untouched[window(patch.box)] = False
    assert (cv2.imdecode(np.frombuffer(data, np.uint8), 1) == cv2.imread(source.image_from))[untouched].all()
    grey = [
        np.asarray(image.convert("L"), int)
        for image in (Image.open(io.BytesIO(data)), Image.fromarray(drawn.image))
    ]
    assert np.abs(grey[0] - grey[1]).max() <= 3
    assert subsampling or np.abs(stored.image.astype(int) - drawn.image).max() <= 5
    inner = cv2.erode(drawn.mask, np.ones((7, 7), np.uint8)) > 0
    assert np.abs(stored.image.astype(int) - drawn.image)[inner].max(initial=0) <= 20


def test_what_a_jpeg_cannot_hold_stays_lossless(tmp_path):
    rng = np.random.default_rng(0)
    for mode, colour, suffix in (("L", 9, ".jpg"), ("L", (9, 90, 9), ".png"), ("CMYK", 9, ".png")):
        source = photograph(tmp_path, rng, mode=mode)
        stored = as_jpeg(with_pastes(source, rng, colour), source)
        assert stored.suffix == suffix and (undo(stored).image == source.image).all()


@given(st.integers(0, 10_000), st.sampled_from([0, 1, 2]), st.booleans())
def test_what_was_covered_is_stored_as_the_photographs_own_blocks(tmp_path_factory, seed, subsampling, grey):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("jpeg")
    size, mode = rng.integers(17, 150, 2).tolist(), "L" if grey else "RGB"
    source = photograph(folder, rng, size, mode, subsampling=subsampling)
    patches = as_jpeg(with_pastes(source, rng, 200), source).patches
    for patch in patches.values():
        blocks = np.asarray(Image.open(io.BytesIO(patch.jpeg.data)).convert("RGB"))
        assert np.array_equal(blocks[window(patch.jpeg.inner)], source.image[window(patch.box)])
    first = patches[min(patches)]
    patches[8], patches[9] = replace(first, image=255 - first.image), replace(first, image=first.image[1:])
    (path := folder / "patches.zip").write_bytes(encode_patches(patches))
    read = read_patches(path, list(patches))
    assert all(np.array_equal(read[id].image, patch.image) for id, patch in patches.items())
    assert encode_patches(read) == path.read_bytes()
    pictures = {
        name for name in zipfile.ZipFile(path).namelist() if name.endswith(("image.png", "difference.png"))
    }
    assert pictures == {"8/difference.png", "9/covered-image.png"}


@pytest.mark.parametrize("quality", [5, 40, 72, 90])
@pytest.mark.parametrize("width", [4, 8])
def test_black_beside_white_survives_a_coarse_quantiser(tmp_path, quality, width):
    rng, stripes = np.random.default_rng(0), np.zeros((90, 120, 3), np.uint8)
    stripes[:, np.arange(120) // width % 2 == 1] = 255
    source = photograph(tmp_path, rng, pixels=stripes, quality=quality)
    assert (undo(as_jpeg(with_pastes(source, rng), source)).image == source.image).all()


@given(st.integers(0, 10_000))
def test_drawing_again_changes_only_what_must_change(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    source = photograph(tmp_path_factory.mktemp("jpeg"), rng)
    stored = as_jpeg(with_pastes(source, rng), source)
    assert redraw(stored, stored.pastes, CLASSES).hash == stored.hash
    gone, *kept = stored.pastes
    again = redraw(stored, kept, CLASSES)
    changed = (again.image != stored.image).any(axis=2)
    changed[window(stored.patches[gone.id].box)] = False
    assert not changed.any() and (undo(again).image == source.image).all() and not undo(again).mask.any()
