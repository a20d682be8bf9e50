"""Box-sized drawing against the libraries' own full-frame fills."""

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

from maritime_data.dataset import rle
from maritime_data.dataset.boxes import tighten, window
from maritime_data.formats.canvas import value_boxes
from maritime_data.formats.fills import opencv_polygon, pillow_polygon


def in_frame(region, width, height):
    frame = np.zeros((height, width), bool)
    if region:
        frame[window(region[0])] = region[1]
        assert tighten(frame)[0] == region[0]
    return frame


def random_polygons(count, width, height):
    """Small and large, self-crossing, and partly or wholly outside the frame."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        centre = rng.uniform(-0.1, 1.1, 2) * (width, height)
        yield centre + rng.normal(0, rng.choice([2, 20, 300]), (rng.integers(3, 12), 2))


def test_pillow_fill_is_that_of_the_whole_frame():
    for points in random_polygons(1500, 1100, 160):
        frame = Image.new("L", (1100, 160))
        ImageDraw.Draw(frame).polygon(points.ravel().tolist(), fill=1, outline=1)
        assert np.array_equal(in_frame(pillow_polygon(points.ravel().tolist(), 1100, 160), 1100, 160), frame)


def test_opencv_fill_is_that_of_the_whole_frame():
    for points in random_polygons(1500, 700, 200):
        whole = points.astype(np.int32)
        frame = cv2.fillPoly(np.zeros((200, 700), np.uint8), [whole], 1)
        assert np.array_equal(in_frame(opencv_polygon(whole, 700, 200), 700, 200), frame)


@settings(max_examples=150)
@given(st.lists(arrays(bool, (5, 6)).filter(np.any), min_size=1, max_size=4))
def test_batched_runs_crop_to_the_mask(frames):
    strings = [coco_mask.encode(np.asfortranarray(frame, np.uint8))["counts"] for frame in frames]
    for frame, runs in zip(frames, rle.parse_all(strings), strict=True):
        box, pixels = tighten(frame)
        assert np.array_equal(rle.crop(runs, 5, box), pixels)


@given(arrays(np.uint16, (7, 9), elements=st.sampled_from([0, 7, 26000, 26001])))
def test_value_boxes_are_tight(values):
    assert value_boxes(values, "") == {value: tighten(values == value)[0] for value in np.unique(values)}
