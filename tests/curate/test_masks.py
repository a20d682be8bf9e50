import cv2
import numpy as np
import pytest

import maritime_data as md
from maritime_data.curate.cutouts import cut_out
from maritime_data.dataset import Object, Sample
from maritime_data.dataset.boxes import tighten, window


def boat_at_sea(scale=1.0):
    """A dark hull with a white cabin, across the horizon."""
    rng = np.random.default_rng(0)
    image = np.where(np.arange(120)[:, None, None] < 50, (190, 200, 215), (70, 100, 130)) + rng.normal(
        0, 2, (120, 200, 3)
    )
    truth = np.zeros((120, 200), np.uint8)
    for corners, colour in [
        ([(-30, 0), (30, 0), (22, 12), (-26, 12)], 25),
        ([(-15, -9), (8, -9), (12, 0), (-15, 0)], 250),
    ]:
        points = (np.array(corners) * scale + (60, 50)).astype(np.int32)
        cv2.fillPoly(image, [points], (colour,) * 3)
        cv2.fillPoly(truth, [points], 1)
    return image.clip(0, 255).astype(np.uint8), *tighten(truth > 0)


@pytest.mark.parametrize("scale", [0.3, 1.0, 1.9])
def test_boats_of_any_size_are_cut_out_the_same_each_time(scale):
    image, box, truth = boat_at_sea(scale)
    cut = cut_out(image, box)
    assert (cut.mask & truth).sum() / (cut.mask | truth).sum() > 0.85 and cut.score > 0.65
    assert (cut.mask == cut_out(image, box).mask).all()


@pytest.mark.parametrize("box", [(0, 0, 96, 64), (0, 0, 96, 4), (92, 0, 96, 64), (0, 0, 4, 4), (5, 5, 6, 6)])
def test_boxes_at_the_edges_give_a_fitting_mask_or_none(make, box):
    cut = cut_out(make.texture(0), box)
    assert cut is None or (cut.mask.shape == (box[3] - box[1], box[2] - box[0]) and 0 < cut.score < 1)


def test_good_cut_outs_are_marked_and_empty_water_stays_a_box(make, command, tmp_path):
    image, box, _ = boat_at_sea()
    objects = [
        Object(1, "ship", box, attributes={"difficult": False}),
        Object(2, "ship", (140, 80, 180, 100)),
    ]
    mask = np.zeros(image.shape[:2], np.uint8)
    for item in objects:
        mask[window(item.box)] = 255
    dataset = make.dataset(
        "in", ["background", "ship"], [Sample.create(image, mask, objects, id="a", labels="boxes")]
    )
    assert command("masks", dataset.root, tmp_path / "out")[0] == 0
    sample = md.open_dataset(tmp_path / "out")[0]
    boat, nothing = sample.objects
    assert (
        boat.origin == "machine" and set(boat.attributes) == {"difficult", "score"} and nothing == objects[1]
    )
    assert ((sample.mask[window(boat.box)] == 1) == boat.mask).all() and (
        (sample.mask == 0) == (mask == 0)
    ).all()
    command("masks", dataset.root, tmp_path / "out", "--min-score", 1)
    assert md.open_dataset(tmp_path / "out")[0].objects == tuple(objects)
    assert command("masks", dataset.root, tmp_path / "out", "--class", "shop")[0] == 2
