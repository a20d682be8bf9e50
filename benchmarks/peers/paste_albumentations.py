"""AlbumentationsX's CopyAndPaste with a class mask, instances and boxes.

memory FOLDER: the median CPU milliseconds for frames and donors that are saved in FOLDER, for each blend.
files SRC OUT SCALE: a Cityscapes folder to pasted images and masks, with OpenCV, and with no geometry.
"""

import json
import pickle
import statistics
import sys
import time
from pathlib import Path

import albumentations as A
import cv2
import numpy as np

SMALL_CLASSES = (24, 33)  # person and bicycle; signs and lights have no instances
PASTES = 8


def pipeline(blend, scale=1.0):
    boxes = A.BboxParams(coord_format="pascal_voc", label_fields=["labels"])
    return A.Compose(
        [A.CopyAndPaste(blend_mode=blend, scale_range=(scale, scale), p=1)], bbox_params=boxes, seed=0
    )


def donor(pixels, mask, label):
    semantic = np.full(mask.shape, label, np.uint8)
    return {"image": pixels, "mask": mask, "semantic_mask": semantic, "bbox_labels": {"labels": label}}


def memory(folder):
    times = {"hard": [], "gaussian": []}
    for path in sorted(Path(folder).glob("*.pickle")):
        frame = pickle.loads(path.read_bytes())
        masks = np.zeros((len(frame["objects"]), *frame["mask"].shape), np.uint8)
        for plane, ((x0, y0, x1, y1), mask, _) in zip(masks, frame["objects"], strict=True):
            plane[y0:y1, x0:x1] = mask
        targets = {
            "image": frame["image"],
            "mask": frame["mask"],
            "masks": masks,
            "bboxes": np.array([box for box, _, _ in frame["objects"]], np.float32),
            "labels": [label for _, _, label in frame["objects"]],
            "copy_paste_metadata": [donor(*fields) for fields in frame["donors"]],
        }
        for blend, taken in times.items():
            transform = pipeline(blend)
            transform(**targets)
            for _ in range(3):
                start = time.process_time()
                transform(**targets)
                taken.append(1000 * (time.process_time() - start))
    print(json.dumps({blend: statistics.median(taken) for blend, taken in times.items()}))


def files(src, out, scale):
    """Donors are kept in memory from the frames so far, so no image is decoded twice."""
    from cityscapesscripts.helpers.labels import labels

    train_ids = np.full(256, 255, np.uint8)
    train_ids[[label.id for label in labels[:-1]]] = [label.trainId for label in labels[:-1]]
    transform, rng, donors = pipeline("gaussian", float(scale)), np.random.default_rng(0), []
    Path(out).mkdir()
    for path in sorted(Path(src).glob("leftImg8bit/train/*/*.png")):
        stem = str(path).replace("/leftImg8bit/", "/gtFine/").removesuffix("leftImg8bit.png")
        image = cv2.imread(str(path))
        mask = cv2.LUT(cv2.imread(f"{stem}gtFine_labelIds.png", cv2.IMREAD_UNCHANGED), train_ids)
        instances = cv2.imread(f"{stem}gtFine_instanceIds.png", cv2.IMREAD_UNCHANGED)
        ids = np.unique(instances[instances >= 1000]).tolist()
        masks = np.array([instances == id for id in ids]).view(np.uint8)
        boxes = [(x, y, x + w, y + h) for x, y, w, h in map(cv2.boundingRect, masks)]
        for id, plane, (x0, y0, x1, y1) in zip(ids, masks, boxes, strict=True):
            if id // 1000 in SMALL_CLASSES:
                crops = (array[y0:y1, x0:x1].copy() for array in (image, plane))
                donors.append(donor(*crops, int(train_ids[id // 1000])))
        result = transform(
            image=image,
            mask=mask,
            masks=masks,
            bboxes=np.array(boxes, np.float32),
            labels=[id // 1000 for id in ids],
            copy_paste_metadata=[donors[index] for index in rng.integers(len(donors), size=PASTES)],
        )
        cv2.imwrite(f"{out}/{path.stem}.png", result["image"])
        cv2.imwrite(f"{out}/{path.stem}_mask.png", result["mask"])


cv2.setNumThreads(0)
{"memory": memory, "files": files}[sys.argv[1]](*sys.argv[2:])
