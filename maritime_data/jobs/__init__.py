"""Running per-image work in parallel, into outputs that are safe to kill."""

from .cache import Shelf, cached, stock_shelf
from .files import cache_folder, link_file, walk_files, write_file
from .runner import Progress, Runner, WorkerError
from .staging import Stage, staged
from .writer import Images, Summary, Tally, id_key, write_dataset, write_sample

__all__ = [
    "Images",
    "Progress",
    "Runner",
    "Shelf",
    "Stage",
    "Summary",
    "Tally",
    "WorkerError",
    "cache_folder",
    "cached",
    "id_key",
    "link_file",
    "staged",
    "stock_shelf",
    "walk_files",
    "write_dataset",
    "write_file",
    "write_sample",
]
