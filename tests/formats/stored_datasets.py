"""Small datasets for the tests of exports."""

import io

import numpy as np
from PIL import Image

import maritime_data as md
from maritime_data.dataset import ClassTable, ImageFile, Object, Sample, Source
from maritime_data.dataset.boxes import window
from maritime_data.formats.exporting import export
from maritime_data.jobs import Runner, staged, write_dataset

CLASSES = ClassTable.from_names(["background", "ship", "R&D <buoy> 船"])
SIZE, ONE = (48, 64), Runner(1)


def rectangles(*boxes, minus=()):
    mask = np.zeros(SIZE, bool)
    for box in (*boxes, *minus):
        mask[window(box)] = box not in minus
    return mask


RING = rectangles((2, 2, 30, 30), minus=[(8, 8, 14, 14)])
PIECES = rectangles((40, 2, 46, 8), (48, 2, 54, 8), (40, 10, 46, 16), (48, 10, 54, 16))
NESTED, DOT, CROWD = rectangles((18, 18, 24, 24)), rectangles((63, 47, 64, 48)), rectangles((0, 36, 40, 48))


def sample(id, shapes=(), classes=CLASSES, base=0, **more):
    """`shapes` are (class id, frame mask) or (class id, frame mask, crowd), painted in order."""
    mask, objects = np.full(SIZE, base, classes.dtype), []
    for number, (class_id, pixels, *crowd) in enumerate(shapes, 1):
        mask[pixels] = class_id
        objects.append(Object.from_mask(number, classes[class_id].name, pixels, crowd=bool(crowd)))
    Image.new("RGB", SIZE[::-1], (9, 90, len(id))).save(buffer := io.BytesIO(), "JPEG")
    return Sample.create(
        ImageFile.from_bytes(buffer.getvalue(), id), mask, objects, id=id, **{"source": "a", **more}
    )


def store(out, samples, classes=CLASSES, sources=None):
    sources = sources or [Source("a", "test", tuple(classes.names[classes.has_background :]))]
    with staged(out, command="test", inputs=[], settings=0, runner=ONE) as stage:
        write_dataset(
            stage,
            lambda s, _: s,
            samples,
            len(samples),
            classes=classes,
            sources=sources,
            history=[],
            label="w",
        )
    return md.open_dataset(out)


def there_and_back(dataset, tmp_path, format, **options):
    result = export(dataset, tmp_path / "out", format, runner=ONE, **options)
    md.convert(tmp_path / "out", tmp_path / "back", runner=ONE)
    return result, {found.id: found for found in md.open_dataset(tmp_path / "back")}


def shapes_of(found):
    return sorted((item.label, item.box, item.rle, item.crowd) for item in found.objects)


def png(path):
    return np.asarray(Image.open(path))
