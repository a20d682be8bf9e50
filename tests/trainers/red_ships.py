"""Red ships on a blue sea, so that an image itself shows where its labels must be."""

import cv2
import numpy as np

import maritime_data as md
from maritime_data.dataset import ClassTable, Object, Sample, Source
from maritime_data.dataset.boxes import window
from maritime_data.jobs import staged, write_dataset

CLASSES = ClassTable.from_names(["sky", "water", "buoy", "ship"])
WIDTH, HEIGHT, REAL, ONE = 256, 192, 3, md.Runner(1)
UNMIRRORED = md.PasteSettings(negative_kinds={"reflections": 0})
"""A mirrored ship is red too, and rightly has no label."""


def scene(number):
    rng, horizon = np.random.default_rng(number), 40 + 3 * number
    mask = (np.arange(HEIGHT) >= horizon).astype(np.uint8)[:, None].repeat(WIDTH, axis=1)
    objects = []
    for id, drop in enumerate(rng.permutation([40, 60, 80]).tolist(), 1):
        tall = drop // 5
        hull = np.ones((tall, 2 * tall + int(rng.integers(6))), bool)
        hull[: tall // 3, : tall // 2] = False
        x = 80 * id - 70 + int(rng.integers(30))
        objects.append(item := Object.from_mask(id, "ship", hull, x, horizon + drop - tall))
        mask[window(item.box)][hull] = CLASSES["ship"].id
    colours = np.array([(150, 190, 225), (20, 60, 110), (0, 0, 0), (215, 25, 25)], np.uint8)
    clouds = cv2.resize(rng.integers(0, 20, (6, 8, 1), np.uint8), (WIDTH, HEIGHT))[..., None]
    image = colours[mask] + clouds + rng.integers(0, 10, (HEIGHT, WIDTH, 1), np.uint8)
    return Sample.create(image, mask, objects, id=f"sea{number}", split="val" if number % 5 == 4 else "train")


def write(folder):
    header = {"classes": CLASSES, "sources": [Source("", "test", tuple(CLASSES.names))], "history": []}
    with staged(folder, command="test", inputs=[], settings=0, runner=ONE) as stage:
        write_dataset(stage, lambda number, _: scene(number), range(10), 10, label="", **header)
    return md.open_dataset(folder)


def planes(sample):
    """(N, H, W) masks of a sample's objects."""
    masks = np.zeros((len(sample.objects), sample.height, sample.width), np.uint8)
    for plane, item in zip(masks, sample.objects, strict=True):
        plane[window(item.box)] = item.mask
    return masks


def red(image):
    return image[..., 0].astype(int) > image[..., 2]


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def check(image, boxes, masks=None, slack=1):
    """Every box of an RGB image is tight on a ship, and no ship lacks one. So too the masks."""
    ships, boxed = red(image), np.zeros(image.shape[:2], bool)
    for row, corners in enumerate(np.asarray(boxes)):
        x0, y0, x1, y1 = np.rint(corners).astype(int).tolist()
        boxed[max(y0 - slack, 0) : y1 + slack, max(x0 - slack, 0) : x1 + slack] = True
        assert ships[y0:y1, x0:x1].mean() > 0.6
        if masks is not None:
            x, y, across, down = cv2.boundingRect(np.asarray(masks[row], np.uint8))
            assert np.abs(np.array([x, y, x + across, y + down]) - corners).max() <= slack
    assert ships[~boxed].sum() <= 0.02 * ships.sum()
    assert masks is None or (len(masks) == len(boxes) and iou(np.asarray(masks).any(axis=0), ships) > 0.85)
