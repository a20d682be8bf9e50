"""Camera and IMU readings, from a CSV file with a row for each image."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from ..dataset import Calibration, DataError
from .source import Item, SourceFolder
from .text import csv_rows, number

_ANGLES = ("pitch", "roll")
_COLUMNS = {
    "image": ("image", "file", "filename", "imagename", "name", "id", "frame"),
    **{angle: (angle, f"{angle}deg", f"{angle}degrees") for angle in _ANGLES},
    **{f"{angle}_rad": (f"{angle}rad", f"{angle}radians") for angle in _ANGLES},
    **{length: (length,) for length in ("fx", "fy", "cx", "cy")},
    "height": ("cameraheight", "heightm", "cameraheightm"),
}
_FILE_NAMES = ("imu.csv", "calibration.csv")


def _reading(cells: dict[str, str], path: str, place: str) -> dict[str, float]:
    values = {}
    for column, text in cells.items():
        value = number(text.removesuffix("°"), path, place)
        field = column.removesuffix("_rad")
        values[field] = math.radians(value) if column in _ANGLES else value
        if abs(values[field]) > math.pi if field in _ANGLES else value <= 0 and field not in ("cx", "cy"):
            remedy = "Give angles in degrees (or in columns pitch_rad and roll_rad), and lengths above 0."
            raise DataError.of(path, f"{text} is out of range for {field}", remedy, place)
    return values


def attach_calibration(source: SourceFolder, items: Sequence[Item]) -> None:
    """Give items the readings of the file that the options name, or of `imu.csv` or `calibration.csv`."""
    found = [str(source.root / name) for name in _FILE_NAMES if (source.root / name).is_file()]
    if not (path := source.options.calibration or next(iter(found), None)):
        return
    if (rows := csv_rows(path, source.encoding, _COLUMNS, "image")) is None:
        if source.options.calibration:
            raise DataError.of(path, "it has no header that names columns", "Start it with: image,pitch,roll")
        source.tally["calibration files left out, having no column `image`"] += 1
        return
    by_name = defaultdict(list)
    for item in items:
        for name in {item.id, item.image.stem, item.image.stem + item.image.suffix, item.image.name}:
            by_name[name.casefold()].append(item)
    readings: dict[str, dict[str, float]] = {}
    for place, cells in rows:
        with source.collecting():
            name = cells.pop("image", "").replace("\\", "/").casefold()
            matches = by_name.get(name) or by_name.get(name.rpartition("/")[2], [])
            values = _reading(cells, path, place)
            if len(matches) > 1:
                raise DataError.of(path, f"several images are named {name!r}", "Give its folder too.", place)
            source.tally["calibration rows left out, naming no image"] += not matches
            for item in matches if values else ():
                if readings.setdefault(item.id, values) != values:
                    raise DataError.of(path, f"{name!r} has two different rows", "Remove one.", place)
                item.calibration = msgspec.structs.replace(item.calibration or Calibration(), **values)
    source.tally["images given a calibration row"] += len(readings)
