"""Text, JSON, YAML and CSV files, with every fault turned into a DataError that gives its place."""

from __future__ import annotations

import codecs
import csv
import math
import re
import unicodedata
from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar, cast

import msgspec

from ..dataset import DataError
from ..dataset.images import read_bytes

Parsed = TypeVar("Parsed")

Flag = bool | float | None
"""Yes or no in JSON, which tools also write as 1 or 1.0."""

MAX_YAML_BYTES = 1 << 20
ENCODING_REMEDY = "Name its encoding with --encoding (such as gbk, cp1252 or utf-16), or save it as UTF-8."
_INVISIBLE = re.compile("[\x00-\x1f\x7f\u200b\ufeff]")
_COMMENT = re.compile(r"#(?![0-9a-fA-F]{6}\b)")  # but not a colour
_HEADER_LINES = 20
"""Lines of a CSV file that may precede its header."""


def read_text(path: str, encoding: str | None) -> str:
    return decode_text(read_bytes(path), path, encoding)


def decode_text(data: bytes, path: str, encoding: str | None) -> str:
    try:
        text = data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise DataError.of(path, f"it is not {encoding or 'UTF-8'} text", ENCODING_REMEDY) from error
    if "\0" in text:
        raise DataError.of(path, "it holds NUL bytes, so it is binary or UTF-16", ENCODING_REMEDY)
    return text


def read_lines(path: str, encoding: str | None) -> list[tuple[str, str]]:
    """(place, text) of each line that is neither blank nor a `#` comment."""
    lines = enumerate(map(str.strip, read_text(path, encoding).splitlines()), 1)
    return [(f"line {number}", line) for number, line in lines if line and not _COMMENT.match(line)]


def clean_name(name: str) -> str:
    """A class name without what nobody sees: stray spaces, control characters, and how accents are stored."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub(" ", name).split()))


def number(text: str, file: str, place: str) -> float:
    """A finite number. A comma is a decimal mark, unless it could as well separate thousands."""
    spelled = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", spelled):
        spelled = spelled.replace(",", ".")
    try:
        if math.isfinite(value := float(spelled)):
            return value
    except ValueError:
        pass
    raise DataError.of(file, f"{text[:40]!r} is not a plain number", "Write it like 48 or 48.5.", place)


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, strict=False)


def parse_json(data: bytes | msgspec.Raw, shape: type[Parsed], file: str, place: str = "") -> Parsed:
    """Decode UTF-8 JSON into `shape`. Numbers may be quoted, and integers may be written as 3.0."""
    try:
        return _decoder(cast(Hashable, shape)).decode(data)
    except msgspec.ValidationError as error:
        raise DataError.of(file, str(error), "Correct that value.", place) from error
    except UnicodeError as error:
        raise DataError.of(file, "it is not UTF-8 text", ENCODING_REMEDY, place) from error
    except RecursionError as error:
        raise DataError.of(file, "its JSON is nested too deeply", "Export it again.", place) from error
    except msgspec.DecodeError as error:
        if isinstance(data, bytes) and (offset := re.search(r"\(byte (\d+)\)", str(error))):
            line = 1 + data.count(b"\n", 0, int(offset[1]))
            place = f"line {line}"
        remedy = "Mend the JSON or export it again; if it is not UTF-8, name its encoding with --encoding."
        raise DataError.of(file, str(error), remedy, place) from error


def read_json(path: str, shape: type[Parsed], encoding: str | None) -> Parsed:
    # UTF-8 goes to the parser as it is: a copy as text would double the memory that COCO needs.
    data = read_text(path, encoding).encode() if encoding else read_bytes(path)
    return parse_json(data.removeprefix(codecs.BOM_UTF8), shape, path)


def read_yaml(path: str, encoding: str | None) -> dict[str, Any]:
    """A YAML mapping whose scalars all stay text, so that a class named `no` is not False."""
    import yaml

    if len(text := read_text(path, encoding)) > MAX_YAML_BYTES:
        raise DataError.of(path, f"it has over {MAX_YAML_BYTES:,} characters", "Keep only splits and names.")
    try:
        content = yaml.load(text, yaml.BaseLoader)  # builds only strings, lists and dicts
    except (yaml.YAMLError, RecursionError) as error:
        raise DataError.of(path, f"it is not valid YAML ({clean_name(str(error))})", "Mend it.") from error
    return content if isinstance(content, dict) else {}


def csv_rows(
    path: str, encoding: str | None, columns: Mapping[str, Collection[str]], required: str
) -> list[tuple[str, dict[str, str]]] | None:
    """(place, filled cells by column) of each row below the header. None if there is no header.

    `columns` gives each column's spellings, best first, in lower case without punctuation. The header
    is the first line that has the `required` column and one more, between commas, semicolons or tabs.
    """
    lines = read_text(path, encoding).splitlines(keepends=True)
    try:
        for start, line in enumerate(lines[:_HEADER_LINES]):
            for delimiter in ",;\t":
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                titles = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
                used = {next((s for s in names if s in titles), None): key for key, names in columns.items()}
                header = [used.get(title) for title in titles]
                if required in header and len(set(header) - {None}) > 1:
                    return list(_rows(path, lines, start, delimiter, header))
    except csv.Error as error:
        raise DataError.of(path, f"it is not valid CSV ({error})", "Mend it.") from error
    return None


def _rows(
    path: str, lines: list[str], start: int, delimiter: str, header: list[str | None]
) -> Iterator[tuple[str, dict[str, str]]]:
    if repeated := [column for column in header if column and header.count(column) > 1]:
        raise DataError.of(path, f"two columns give the {repeated[0]}", "Remove one.", f"line {start + 1}")
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    titles = next(reader)
    for cells in reader:
        place = f"line {start + reader.line_num}"
        if cells == titles or not "".join(cells).strip() or _COMMENT.match(cells[0]):
            continue
        if "".join(cells[len(header) :]).strip():
            raise DataError.of(path, "the row has more cells than the header", "Quote or remove them.", place)
        yield (
            place,
            {key: cell.strip() for key, cell in zip(header, cells, strict=False) if key and cell.strip()},
        )
