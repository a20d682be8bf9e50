"""Open an export with another tool. Usage: open_exports.py TOOL CASE FOLDER SPLIT

Prints JSON: for each image's stem, a [class name, pixels] pair for each thing that the tool finds.
Each tool is imported only when it is asked for, because labelme lives in an environment of its own.
"""

import contextlib
import json
import sys
from pathlib import Path

import numpy as np


def with_pycocotools(case, root, split):
    from pycocotools.coco import COCO

    coco = COCO(root / f"annotations/instances_{split}.json")
    for id, image in coco.imgs.items():
        found = [(coco.cats[a["category_id"]]["name"], coco.annToMask(a).sum()) for a in coco.imgToAnns[id]]
        yield Path(image["file_name"]).stem, found


def with_labelme(case, root, split):
    import labelme

    for path in (root / split).glob("*.json"):
        file = labelme.LabelFile(str(path))
        size, objects = labelme.utils.img_data_to_arr(file.image_data).shape, {}
        for number, shape in enumerate(file.shapes):
            objects.setdefault((shape["label"], shape["group_id"] or -number), []).append(shape)
        drawn = (
            (name, labelme.utils.shapes_to_label(size, s, {name: 1})[0]) for (name, _), s in objects.items()
        )
        yield path.stem, [(name, mask.sum()) for name, mask in drawn]


def with_supervision(case, root, split):
    from supervision import DetectionDataset

    images = f"{root}/images/{split}"
    if case.startswith("coco"):
        dataset = DetectionDataset.from_coco(images, f"{root}/annotations/instances_{split}.json", True)
    elif case.startswith("yolo"):
        dataset = DetectionDataset.from_yolo(
            images, f"{root}/labels/{split}", f"{root}/data.yaml", case == "yolo"
        )
    elif case == "voc":
        dataset = DetectionDataset.from_pascal_voc(f"{root}/JPEGImages", f"{root}/Annotations")
    else:
        dataset = DetectionDataset.from_labelme(f"{root}/{split}", f"{root}/{split}", True)
    for path, _, found in dataset:
        yield (
            Path(path).stem,
            [(dataset.classes[k], a) for k, a in zip(found.class_id, found.area, strict=True)],
        )


def with_datumaro(case, root, split):
    import datumaro

    formats = {
        "panoptic": "coco_panoptic",
        "voc": "voc_segmentation",
        "yolo-boxes": "yolo",
        "cityscapes": "cityscapes",
    }
    if case == "cityscapes":  # it wants this folder even for the official dataset
        (root / "imgsFine").mkdir()
        (root / "imgsFine/leftImg8bit").symlink_to(root / "leftImg8bit")
    dataset = datumaro.Dataset.import_from(str(root), formats.get(case, "coco_instances"))
    names = dataset.categories()[datumaro.AnnotationType.label]
    for item in dataset:
        if item.media.data is None:
            raise SystemExit(f"{item.id} has no image")
        shapes = [
            a for a in item.annotations if case == "yolo-boxes" or a.type != datumaro.AnnotationType.bbox
        ]
        yield Path(item.id).name, [(names[a.label].name, a.get_area()) for a in shapes]


if __name__ == "__main__":
    tool, case, folder, split = sys.argv[1:]
    with contextlib.redirect_stdout(sys.stderr):
        result = dict(globals()[f"with_{tool}"](case, Path(folder), split))
    print(json.dumps(result, default=lambda value: np.asarray(value).item()))
