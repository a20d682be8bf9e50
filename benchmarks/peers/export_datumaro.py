"""Load COCO with Datumaro and write it with images. Usage: export_datumaro.py CASE SRC OUT

Prints the wall-clock and CPU seconds of the writing alone.
"""

import sys
import time

import datumaro

MASKS = "polygons_to_masks"
WRITERS = {
    "coco": ("coco_instances", None, {"segmentation_mode": "mask"}),
    "coco-polygons": ("coco_instances", None, {"segmentation_mode": "polygons"}),
    "panoptic": ("coco_panoptic", MASKS, {}),
    "voc": ("voc", MASKS, {"label_map": "source"}),
    "yolo-boxes": ("yolo", "shapes_to_boxes", {}),
    "cityscapes": ("cityscapes", MASKS, {"label_map": "source", "image_ext": ".png"}),
    "masks": ("camvid", MASKS, {"label_map": "source"}),
}

if __name__ == "__main__":
    case, src, out = sys.argv[1:]
    format, transform, options = WRITERS[case]
    dataset = datumaro.Dataset.import_from(src, "coco_instances")
    if transform:
        dataset = dataset.transform(transform)
    if case == "panoptic":  # its writer overflows on annotation ids past 255
        dataset = dataset.transform("reindex_annotations", start=1, reindex_each_item=True)
    dataset.init_cache()
    start = time.perf_counter(), time.process_time()
    dataset.export(out, format, save_media=True, **options)
    print(time.perf_counter() - start[0], time.process_time() - start[1])
