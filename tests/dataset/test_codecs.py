import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask

from maritime_data.dataset import ClassTable, DataError, ImageFile, Object, rle
from maritime_data.dataset.boxes import tighten
from maritime_data.dataset.images import decode_image, decode_raw, encode_image, encode_mask

frames = array_shapes(min_dims=2, max_dims=2, max_side=40)


def saved(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def noise(height=24, width=40, channels=3):
    return np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)


def test_the_run_length_test_vector():
    assert rle.parse("5220003").tolist() == [5, 2, 2, 2, 2, 2, 5]


@given(arrays(np.bool_, frames), st.integers(1, 30))
def test_frame_runs_agree_with_pycocotools(small, zoom):
    frame = small.repeat(zoom, 0).repeat(zoom, 1)
    text = coco_mask.encode(np.asfortranarray(frame, np.uint8))["counts"].decode()
    assert (rle.decode(text, *frame.shape) == frame).all()
    assert rle.encode(frame) == text
    if tight := tighten(frame):
        assert np.array_equal(rle.crop(rle.parse(text), len(frame), tight[0]), tight[1])


@given(st.text(st.characters(min_codepoint=40, max_codepoint=120), max_size=12))
def test_any_string_decodes_or_is_refused(text):
    try:
        mask = rle.decode(text, 4, 5)
    except ValueError:
        return
    assert (mask == coco_mask.decode({"size": [4, 5], "counts": text})).all()


@given(arrays(st.sampled_from([np.uint8, np.uint16]), frames))
def test_masks_read_back_in_pillow(mask):
    data = encode_mask(mask, ClassTable.from_names(["background", "ship"]).palette)
    image = Image.open(io.BytesIO(data))
    assert image.mode == ("P" if mask.dtype == np.uint8 else "I;16")
    assert (np.asarray(image) == mask).all() and (decode_raw(data) == mask).all()


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "LA"])
@pytest.mark.parametrize("options", [{}, {"transparency": 0}, {"bits": 4}])
def test_every_kind_of_png_reads_as_in_pillow(mode, options):
    picture = Image.fromarray(noise())
    picture = picture.quantize(16 if "bits" in options else 200) if mode == "P" else picture.convert(mode)
    if "transparency" in options and mode not in ("L", "P"):
        options = {"transparency": (0, 0, 0)} if mode == "RGB" else {}
    data = saved(picture, "PNG", **options)
    picture = Image.open(io.BytesIO(data))
    assert (decode_raw(data) == np.asarray(picture)).all()
    assert (decode_image(data) == np.asarray(picture.convert("RGB"))).all()


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"subsampling": 1}, {"progressive": True}, {"keep_rgb": True}])
def test_every_kind_of_jpeg_reads_as_in_pillow_unless_it_is_cut_short(mode, options):
    data = saved(Image.fromarray(noise(37, 53)).convert(mode), "JPEG", **options)
    assert np.array_equal(decode_image(data), Image.open(io.BytesIO(data)).convert("RGB"))
    with pytest.raises(DataError, match="photo"):
        decode_image(data[:-200], "photo")


def test_written_images_are_lossless_and_decode_writable():
    data = encode_image(noise())
    assert (cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) == noise()).all()
    assert decode_image(data).flags.writeable


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_matches_pillow(orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(Image.fromarray(noise()), format, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    file = ImageFile.from_bytes(data, "photo")
    assert (file.height, file.width) == upright.shape[:2] and (file.decode() == upright).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP"])
def test_a_file_cut_short_is_named(format):
    data = saved(Image.fromarray(noise(64, 64)), format)
    with pytest.raises(DataError, match="photo"):
        ImageFile.from_bytes(data[: len(data) * 2 // 3], "photo")


def test_a_corrupt_png_is_a_data_error():
    data = bytearray(encode_image(noise()))
    data[100:140] = bytes(40)
    with pytest.raises(DataError, match="corrupt"):
        decode_image(bytes(data), "photo")


def test_covering_an_object_tightens_its_box():
    ship = Object.from_mask(1, "ship", np.ones((4, 6), bool), 10, 20)
    assert ship.without([((0, 0, 12, 30), np.ones((30, 12), bool))]).box == (12, 20, 16, 24)
    assert ship.without([((0, 0, 30, 30), np.ones((30, 30), bool))]) is None
    assert ship.without([((0, 0, 30, 30), np.zeros((30, 30), bool))]) is ship
