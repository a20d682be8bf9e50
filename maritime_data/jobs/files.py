"""Small file operations that every writing command shares."""

from __future__ import annotations

import errno
import hashlib
import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import msgspec

from .. import __version__
from ..dataset.images import IMAGE_SUFFIXES

_LINKABLE = tuple(IMAGE_SUFFIXES)


def pack(value: object) -> bytes:
    """MessagePack, in which NumPy's scalars are plain numbers."""
    return msgspec.msgpack.encode(value, enc_hook=lambda number: number.item())


def _create(path: Path, make: Callable[[], object]) -> None:
    """Run `make`, which must refuse a path that exists: a killed run may have left a link to a source."""
    try:
        make()
    except (FileExistsError, FileNotFoundError):
        path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        make()


def write_file(path: Path, data: bytes) -> None:
    """Write a file inside a staged output, making its folders."""

    def write() -> None:
        with path.open("xb") as file:
            file.write(data)

    _create(path, write)


def link_file(path: Path, target: Path) -> None:
    """Make a hard link, or a symbolic one where the system allows no hard link to `target`."""
    real = target.resolve() if target.is_symlink() else target
    try:
        _create(path, lambda: os.link(real, path))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        _create(path, lambda: path.symlink_to(real.absolute()))


def walk_files(root: Path) -> Iterator[tuple[str, str]]:
    """Yield (path from `root`, full path) for each file below it, in order.

    A folder that links lead to is visited through the first of them, and under its own name too.
    """
    linked: set[Path] = set()

    def enters(folder: Path) -> bool:
        if not folder.is_symlink():
            return True
        target = Path(os.path.realpath(folder))
        fresh = target not in linked and not folder.parent.resolve().is_relative_to(target)
        linked.add(target)
        return fresh

    for folder, children, names in os.walk(root, followlinks=True):
        children[:] = [child for child in sorted(children) if enters(Path(folder, child))]
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        for name in sorted(names):
            yield prefix + name, f"{folder}/{name}"


def stamp(path: Path | str | bytes) -> str:
    """Changes whenever a file does. An image's time of status change is left out, as linking moves it."""
    try:
        status = os.stat(path)  # noqa: PTH116 (called for every file of a source, so no Path is built)
    except OSError:
        return ""
    changed = 0 if str(path).lower().endswith(_LINKABLE) else status.st_ctime_ns
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ino} {changed}"


def stamp_tree(root: Path) -> str:
    """Changes whenever a file below `root` is added, removed or written."""
    digest = hashlib.sha256(stamp(root).encode() if root.is_file() else b"")
    for name, path in walk_files(root):
        digest.update(os.fsencode(f"{name}\0{stamp(path)}\0"))
    return digest.hexdigest()


@cache
def code_stamp() -> str:
    """Changes with this package's code, so that no work or cache outlives the code that made it."""
    package = Path(__file__).parents[1]
    stamps = [stamp(path) for name, path in walk_files(package) if name.endswith((".py", ".toml", ".csv"))]
    return hashlib.sha256(f"{__version__}{stamps}".encode()).hexdigest()


def cache_folder() -> Path:
    """Where derived data is kept. Anything in it may be deleted while nothing runs."""
    if chosen := os.environ.get("MARITIME_DATA_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "maritime-data"
