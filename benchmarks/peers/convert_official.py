"""Class and instance PNGs by each format's own library. Usage: convert_official.py CASE SRC OUT"""

import sys
from pathlib import Path


def coco(src, out):
    import numpy as np
    from PIL import Image
    from pycocotools.coco import COCO

    index = COCO(src / "annotations" / "instances_train.json")
    for image in index.dataset["images"]:
        classes = np.zeros((image["height"], image["width"]), np.uint8)
        instances = np.zeros(classes.shape, np.uint16)
        in_order = sorted(index.imgToAnns[image["id"]], key=lambda a: (not a["iscrowd"], -a["area"]))
        for number, annotation in enumerate(in_order, 1):
            mask = index.annToMask(annotation).astype(bool)
            classes[mask], instances[mask] = annotation["category_id"], number
        Image.fromarray(classes).save(out / f"{image['id']}.png")
        Image.fromarray(instances).save(out / f"{image['id']}_instances.png")


def cityscapes_polygons(src, out):
    from cityscapesscripts.preparation.json2instanceImg import json2instanceImg
    from cityscapesscripts.preparation.json2labelImg import json2labelImg

    for file in sorted(src.glob("gtFine/*/*/*_polygons.json")):
        json2labelImg(str(file), str(out / f"{file.stem}.png"), "trainIds")
        json2instanceImg(str(file), str(out / f"{file.stem}_instances.png"), "trainIds")


def labelme(src, out):
    """The calls of labelme's VOC example, without its pictures, arrays and image copies."""
    import imgviz
    import labelme

    values = {"__ignore__": -1, "_background_": 0}
    for file in sorted(src.glob("*.json")):
        document = labelme.LabelFile(filename=str(file))
        image = labelme.utils.img_data_to_arr(document.image_data)
        for shape in document.shapes:
            values.setdefault(shape["label"], len(values) - 1)
        classes, instances = labelme.utils.shapes_to_label(image.shape, document.shapes, values)
        instances[classes == -1] = 0
        imgviz.io.lblsave(out / f"{file.stem}.png", classes.astype("uint8"))
        imgviz.io.lblsave(out / f"{file.stem}_instances.png", instances.astype("uint8"))


if __name__ == "__main__":
    case, src, out = sys.argv[1], *map(Path, sys.argv[2:])
    out.mkdir()
    {"coco": coco, "cityscapes-polygons": cityscapes_polygons, "labelme": labelme}[case](src, out)
