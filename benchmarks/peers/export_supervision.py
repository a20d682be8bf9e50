"""Load COCO with supervision and write it with images. Usage: export_supervision.py CASE SRC OUT

Prints the wall-clock and CPU seconds of the writing alone.
"""

import sys
import time

import supervision as sv

if __name__ == "__main__":
    case, src, out = sys.argv[1:]
    masks = case != "yolo-boxes"
    dataset = sv.DetectionDataset.from_coco(f"{src}/train", f"{src}/annotations/instances_train.json", masks)
    if not masks:
        for detections in dataset.annotations.values():
            detections.mask = None
    start = time.perf_counter(), time.process_time()
    if case.startswith("coco"):
        dataset.as_coco(f"{out}/images", f"{out}/instances.json")
    elif case.startswith("yolo"):
        dataset.as_yolo(f"{out}/images", f"{out}/labels", f"{out}/data.yaml")
    else:
        dataset.as_labelme(f"{out}/images", f"{out}/labels")
    print(time.perf_counter() - start[0], time.process_time() - start[1])
