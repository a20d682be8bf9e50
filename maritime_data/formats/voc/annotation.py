"""One VOC XML file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree import ElementTree

from ...dataset import DataError
from ...dataset.images import read_bytes
from ...dataset.objects import Attributes
from ..canvas import check_count
from ..fills import check_coordinates
from ..naming import File
from ..text import clean_name, decode_text, number

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = ("difficult", "truncated", "occluded")
_DECLARED = re.compile(rb"""<\?xml[^>]*encoding=["'](?!(?i:utf-?16))([\w-]+)""")
_NAMESPACE = re.compile(r"""\sxmlns\s*=\s*("[^"]*"|'[^']*')""")


class Boxed(NamedTuple):
    name: str
    edges: tuple[float, ...]
    """0-based and half-open."""
    attributes: Attributes


class Annotation(NamedTuple):
    filename: str
    size: tuple[float, ...]
    objects: list[Boxed]
    official: bool
    """Whether it says that it is part of Pascal VOC itself, where all 20 classes are labelled."""


@dataclass
class LabelFiles:
    """Whichever of its label files one image has."""

    xml: File | None = None
    annotation: Annotation | None = None
    """The content of the XML file."""
    classes: File | None = None
    objects: File | None = None


def _object(element: ElementTree.Element, path: str, place: str) -> Boxed:
    name, box = clean_name(element.findtext("name", "")), element.find("bndbox")
    if not name or box is None:
        raise DataError.of(
            path, f"it has no <{'bndbox' if name else 'name'}>", "Add it, or remove the object.", place
        )
    corners = [number(box.findtext(edge, ""), path, f"{place}, <{edge}>") for edge in _EDGES]
    check_coordinates(corners, path, place)
    (x0, x1), (y0, y1) = sorted(corners[::2]), sorted(corners[1::2])
    attributes: Attributes = {
        flag: text.strip().casefold() in ("1", "true", "yes")
        for flag in _FLAGS
        if (text := element.findtext(flag))
    }
    if (pose := clean_name(element.findtext("pose", ""))) not in ("", "Unspecified"):
        attributes["pose"] = pose
    return Boxed(name, (x0 - 1, y0 - 1, x1, y1), attributes)


def read_annotation(encoding: str | None, file: File) -> Annotation | None:
    """None if the XML is not VOC's."""
    data = read_bytes(file.path)
    declared = _DECLARED.match(data)
    text = decode_text(data, file.path, encoding or (declared[1].decode() if declared else None))
    if "<!ENTITY" in text:
        raise DataError.of(
            file.path, "it declares XML entities, which are refused", "Write their text in place."
        )
    try:
        root = ElementTree.fromstring(_NAMESPACE.sub("", text).lstrip())
    except ElementTree.ParseError as error:
        raise DataError.of(
            file.path, f"it is not valid XML ({error})", "Mend it or export it again."
        ) from error
    if root.tag.casefold() != "annotation":
        return None
    elements = root.findall("object")  # not their <part>s, which have names and boxes too
    check_count(len(elements), file.path)
    sides = {side: root.findtext(f"size/{side}", "").strip() or "0" for side in ("width", "height")}
    return Annotation(
        root.findtext("filename", "").strip(),
        tuple(number(text, file.path, f"<{side}>") for side, text in sides.items()),
        [_object(element, file.path, f"object {index}") for index, element in enumerate(elements, 1)],
        bool(re.search(r"VOC20[01]\d", root.findtext("source/database", ""))),
    )
