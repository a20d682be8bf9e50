import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from maritime_data.dataset import ClassTable, Sample
from maritime_data.dataset.boxes import window
from maritime_data.dataset.regions import class_areas, region_objects

CLASSES = ClassTable.from_names(["background", "ship"])


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.floats(0.05, 0.95), st.integers(1, 30), st.integers(1, 30))
def test_regions_are_opencvs_connected_components(seed, density, height, width):
    mask = (np.random.default_rng(seed).random((height, width)) < density).astype(np.uint8)
    found = np.zeros(mask.shape, int)
    for item in region_objects(
        Sample.create(np.zeros((height, width, 3), np.uint8), mask), CLASSES, ["ship"]
    ):
        found[window(item.box)] += item.id * item.mask
    count, expected = cv2.connectedComponents(mask, connectivity=8)
    assert len(set(zip(found.flat, expected.flat, strict=True)) - {(0, 0)}) == count - 1 == found.max()
    assert class_areas(mask, CLASSES)[:2].tolist() == np.bincount(mask.ravel(), minlength=2).tolist()
