"""Class masks by supervision's readers. Usage: convert_supervision.py CASE SRC OUT

supervision has no writer for masks, so they are painted here and saved by OpenCV, its own codec.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import supervision as sv
from PIL import Image

READERS = {
    "coco": lambda src: sv.DetectionDataset.from_coco(
        f"{src}/train", f"{src}/annotations/instances_train.json", force_masks=True
    ),
    "labelme": lambda src: sv.DetectionDataset.from_labelme(src, src, force_masks=True),
    "voc-boxes": lambda src: sv.DetectionDataset.from_pascal_voc(f"{src}/JPEGImages", f"{src}/Annotations"),
    "yolo": lambda src: sv.DetectionDataset.from_yolo(
        f"{src}/images/train", f"{src}/labels/train", f"{src}/data.yaml", force_masks=True
    ),
}

if __name__ == "__main__":
    case, src, out = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    out.mkdir()
    for path, detections in READERS[case](src).annotations.items():
        with Image.open(path) as image:
            classes = np.zeros(image.size[::-1], np.uint8)
        for (x0, y0, x1, y1), mask, _, class_id, *_ in detections:
            classes[np.s_[int(y0) : int(y1), int(x0) : int(x1)] if mask is None else mask] = class_id + 1
        cv2.imwrite(str(out / f"{Path(path).stem}.png"), classes)
