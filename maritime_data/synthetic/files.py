"""Save rendered scenes as the annotation files that labelme, COCO and Cityscapes users have."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import cv2
import msgspec
import numpy as np

from ..dataset import BoolMask, UsageError, rle
from ..dataset.boxes import window
from ..dataset.images import encode_image, encode_mask, encode_preview
from ..dataset.seeds import generator
from ..formats.cityscapes.labels import read_labels
from ..jobs import Runner, write_file
from .camera import Camera
from .harbour import render_harbour
from .scene import SHIP_CLASSES, Scene
from .street import render_street

Saved = TypeVar("Saved")

_JPEG_QUALITY = 95
_CITY = "rendered"
_STUFF = {"sky": "sky", "water": "water", "land": "land", "bow": "__ignore__"}


def write_harbour(
    folder: Path | str,
    count: int,
    seed: int = 0,
    size: tuple[int, int] = (768, 432),
    *,
    val_share: float = 0.25,
    ships_only: bool = False,
    runner: Runner | None = None,
    **options: Any,
) -> dict[str, Camera]:
    """Save `count` harbours as `<split>/harbour_<number>.jpg`, each with a labelme file beside it.

    With `ships_only`, the labels are COCO files instead: `annotations/instances_<split>.json`.
    Scene `number` is `render_harbour(generator(seed, "harbour", number), size, **options)`.

    Returns:
        The true camera of each image, by its name without the suffix.
    """
    folder = Path(folder)
    render = partial(render_harbour, size=size, ships_only=ships_only, **options)
    saved = _each(
        partial(_save_harbour, folder, render, seed), count, val_share, runner, "Rendering harbours"
    )
    if ships_only:
        for split in {split for split, *_ in saved}:
            coco = _coco([rest for other, *rest in saved if other == split])
            write_file(folder / "annotations" / f"instances_{split}.json", msgspec.json.encode(coco))
    return {name: camera for _, name, camera, _ in saved}


def write_street(
    folder: Path | str,
    count: int,
    seed: int = 0,
    size: tuple[int, int] = (768, 432),
    *,
    val_share: float = 0.25,
    camera_files: bool = True,
    runner: Runner | None = None,
    **options: Any,
) -> dict[str, Camera]:
    """Save `count` streets in the Cityscapes layout: `leftImg8bit/`, `gtFine/` and `camera/`.

    Scene `number` is `render_street(generator(seed, "street", number), size, **options)`.

    Returns:
        The true camera of each image, by its name without `_leftImg8bit.png`.
    """
    save = partial(
        _save_street, Path(folder), partial(render_street, size=size, **options), seed, camera_files
    )
    return dict(_each(save, count, val_share, runner, "Rendering streets"))


def _each(
    save: Callable[[tuple[int, str]], Saved], count: int, val_share: float, runner: Runner | None, label: str
) -> list[Saved]:
    if count < 1 or not 0 <= val_share < 1:
        raise UsageError(
            f"count must be at least 1 and val_share from 0 to under 1, not {count} and {val_share}."
        )
    train = max(count - round(count * val_share), 1)
    tasks = ((number, "train" if number < train else "val") for number in range(count))
    return list((runner or Runner(workers=1)).map(save, tasks, count, label))


def _save_harbour(
    folder: Path, render: Callable[[np.random.Generator], Scene], seed: int, task: tuple[int, str]
) -> tuple[str, str, Camera, list[dict[str, Any]]]:
    number, split = task
    scene, name = render(generator(seed, "harbour", number)), f"harbour_{number:04}"
    write_file(folder / split / f"{name}.jpg", encode_preview(scene.image, _JPEG_QUALITY))
    if scene.classes == SHIP_CLASSES:
        return split, name, scene.camera, _coco_annotations(scene)
    document: dict[str, Any] = {
        "version": "5.5.0",
        "flags": {},
        "shapes": _labelme_shapes(scene),
        "imagePath": f"{name}.jpg",
        "imageData": None,
        "imageHeight": scene.camera.size[1],
        "imageWidth": scene.camera.size[0],
    }
    write_file(folder / split / f"{name}.json", msgspec.json.encode(document))
    return split, name, scene.camera, []


def _labelme_shapes(scene: Scene) -> list[dict[str, Any]]:
    """Outline every region. A polygon has no holes, so the large go first and the rest cover them."""
    outlines: list[tuple[str, int | None, np.ndarray]] = [
        (label, None, ring) for name, label in _STUFF.items() for ring in _outlines(scene.region(name))
    ]
    for group, item in enumerate(scene.objects, 1):
        outlines += [(item.label, group, ring + item.box[:2]) for ring in _outlines(item.mask)]
    outlines.sort(key=lambda outline: -cv2.contourArea(outline[2].astype(np.int32)))
    return [
        {"label": label, "points": ring.tolist(), "group_id": group, "shape_type": "polygon", "flags": {}}
        for label, group, ring in outlines
    ]


def _outlines(mask: BoolMask) -> list[np.ndarray]:
    """The outer boundary (N, 2) of each piece of a mask, less specks that enclose no area."""
    rings, nesting = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    return [
        ring[:, 0] for index, ring in enumerate(rings) if nesting[0, index, 3] < 0 and cv2.contourArea(ring)
    ]


def _coco_annotations(scene: Scene) -> list[dict[str, Any]]:
    annotations = []
    for item in scene.objects:
        x0, y0, x1, y1 = item.box
        frame = np.zeros(scene.mask.shape, bool)
        frame[window(item.box)] = item.mask
        annotations.append(
            {
                "category_id": SHIP_CLASSES[item.label].id,
                "segmentation": {"size": frame.shape, "counts": rle.encode(frame)},
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "area": int(item.mask.sum()),
                "iscrowd": 0,
            }
        )
    return annotations


def _coco(scenes: list[list[Any]]) -> dict[str, Any]:
    """A COCO document from the name, camera and annotations of each scene."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, (name, camera, items) in enumerate(scenes, 1):
        images.append(
            {"id": number, "file_name": f"{name}.jpg", "width": camera.size[0], "height": camera.size[1]}
        )
        annotations += [
            {"id": id, "image_id": number, **item} for id, item in enumerate(items, len(annotations) + 1)
        ]
    categories = [{"id": entry.id, "name": entry.name} for entry in SHIP_CLASSES.entries[1:]]
    return {"images": images, "annotations": annotations, "categories": categories}


def _save_street(
    folder: Path,
    render: Callable[[np.random.Generator], Scene],
    seed: int,
    camera_file: bool,
    task: tuple[int, str],
) -> tuple[str, Camera]:
    number, split = task
    scene, name = render(generator(seed, "street", number)), f"{_CITY}_{number:06}_000019"
    labels = np.array([entry.source_id for entry in scene.classes], np.uint8)[scene.mask]
    instances = labels.astype(np.uint16)
    next_ids = {label.name: label.ids["id"] * 1000 for label in read_labels() if label.instances}
    for item in scene.objects:
        if item.label in next_ids:
            instances[window(item.box)][item.mask] = next_ids[item.label]
            next_ids[item.label] += 1
    files = [
        ("leftImg8bit", ".png", encode_image(scene.image)),
        ("gtFine", "_labelIds.png", encode_mask(labels)),
        ("gtFine", "_instanceIds.png", encode_mask(instances)),
    ]
    if camera_file:
        files.append(("camera", ".json", msgspec.json.encode(_cityscapes_camera(scene.camera))))
    for kind, ending, content in files:
        write_file(folder / kind / split / _CITY / f"{name}_{kind}{ending}", content)
    return name, scene.camera


def _cityscapes_camera(camera: Camera) -> dict[str, Any]:
    """Cityscapes rolls about a forward x axis with z up, so its roll lifts the horizon's right end."""
    u0, v0 = camera.centre.tolist()
    pose = {"pitch": camera.pitch, "roll": -camera.roll, "yaw": 0.0, "x": 1.7, "y": 0.0, "z": camera.height}
    return {
        "extrinsic": {"baseline": 0.21, **pose},
        "intrinsic": {"fx": camera.focal, "fy": camera.focal, "u0": u0, "v0": v0},
    }
