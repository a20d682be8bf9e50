"""Recipes: TOML files that say how a named dataset is made."""

from __future__ import annotations

import os
import tomllib
from importlib.resources import files
from pathlib import Path

import msgspec

from ..augment import PasteOptions
from ..curate import MergeOptions, SplitOptions
from ..dataset import ClassTable, DataError, UsageError
from ..dataset.vocabulary import plain_name
from ..formats.options import ConvertOptions

MAX_RECIPE_BYTES = 1 << 20


class DonorOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    classes: tuple[str, ...]
    """Classes of the other sources, which are all pasted as the recipe's first class."""


class MarkOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    count: int = 1000
    size: tuple[int, int] = (640, 480)
    val_share: float = 0.2
    pictures: tuple[str, ...] = ()
    harsh: float = 0.75


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The steps run in the order of these fields. docs/recipes.md explains each."""

    description: str = ""
    convert: ConvertOptions = msgspec.field(default_factory=ConvertOptions)
    merge: MergeOptions | None = None
    split: SplitOptions | None = None
    resplit: bool = False
    masks: bool = False
    donors: DonorOptions | None = None
    augment: PasteOptions = msgspec.field(default_factory=PasteOptions)
    stand_ins: dict[str, tuple[str, ...]] = {}
    marks: MarkOptions | None = None

    def paste_options(self, classes: ClassTable) -> tuple[PasteOptions, list[str]]:
        """The paste options in a dataset's own class names, and a note on each name that had to change.

        Only a name that is listed in `stand_ins` may be missing: any other is left for the engine to refuse.
        """
        chosen, notes = [], []
        renamed = {plain_name(old): new for old, new in self.merge.rename.items()} if self.merge else {}
        for asked in self.augment.paste:
            name = asked if classes.find(asked) else renamed.get(plain_name(asked), asked)
            if classes.find(name) or name not in self.stand_ins:
                chosen.append(name)
            elif match := next(filter(None, map(classes.find, self.stand_ins[name])), None):
                chosen.append(match.name)
                notes.append(f"The source has no {name!r}: {match.name!r} stands in for it.")
            else:
                notes.append(f"The source has no {name!r}, nor a stand-in for it.")
        if self.augment.paste and not chosen:
            if self.donors:  # they bring the class with them
                return self.augment, []
            notes.append("It has none of the recipe's classes, so its own small classes are pasted.")
        return msgspec.structs.replace(self.augment, paste=tuple(dict.fromkeys(chosen))), notes


def recipe_names() -> list[str]:
    return sorted(
        f.name.removesuffix(".toml") for f in files(__package__).iterdir() if f.name.endswith(".toml")
    )


def recipe_text(recipe: str | os.PathLike[str]) -> str:
    """The TOML of a built-in recipe, or of a file."""
    if recipe in recipe_names():
        return files(__package__).joinpath(f"{recipe}.toml").read_text("utf-8")
    path = Path(recipe)
    if not path.is_file():
        raise UsageError(f"{path} is neither a file nor one of the recipes: {', '.join(recipe_names())}.")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise DataError.of(path, f"it is over {MAX_RECIPE_BYTES:,} bytes", "Name a recipe's TOML file.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise DataError.of(path, "it is not UTF-8 text", "Save it as UTF-8.") from error


def load_recipe(recipe: str | os.PathLike[str] | Recipe) -> Recipe:
    """A built-in recipe by name, or a file. Paths inside a file are relative to it."""
    if isinstance(recipe, Recipe):
        return recipe
    text = recipe_text(recipe)
    try:
        loaded = msgspec.convert(tomllib.loads(text), Recipe)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        remedy = "Mend it; `maritime-data recipes field` prints a recipe to start from."
        raise DataError.of(Path(recipe), str(error), remedy) from error
    paths = {
        name: str(Path(recipe).parent / value)
        for name in ("classes", "image_folder", "calibration")
        if isinstance(value := getattr(loaded.convert, name), str)
    }
    if marks := loaded.marks:
        pictures = tuple(str(Path(recipe).parent / name) for name in marks.pictures)
        loaded = msgspec.structs.replace(loaded, marks=msgspec.structs.replace(marks, pictures=pictures))
    return msgspec.structs.replace(loaded, convert=msgspec.structs.replace(loaded.convert, **paths))
