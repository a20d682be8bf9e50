"""`demo`, `augment`, `build` and `recipes`: the commands that end in a dataset with pastes."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..shared import INPUT, OUTPUT, Result, dataset_result, images_option, per_image, reports, seed_option

if TYPE_CHECKING:
    from maritime_data.jobs import Runner, Summary
    from maritime_data.recipes import Recipe

_PASTE_OPTIONS = (
    click.option("--paste", multiple=True, metavar="CLASS", help="[default: the small-object classes]"),
    click.option("--on", multiple=True, metavar="CLASS", help="[default: what each class really stands on]"),
    click.option(
        "--count", type=click.IntRange(0), help="Pastes wanted per image.  [default: by the real rate]"
    ),
    click.option("--probability", type=click.FloatRange(0, 1), help="Of pasting on an image.  [default: 1]"),
    click.option(
        "--perspective",
        type=click.Choice(["auto", "lines", "none"]),
        help="All evidence, the paper's vanishing points, or random pasting.  [default: auto]",
    ),
    click.option("--detector", type=click.Choice(["opencv", "pylsd"]), help="Of line segments."),
    click.option(
        "--weight", "weights", type=(str, float), multiple=True, metavar="CLASS FACTOR", help="On its share."
    ),
    click.option(
        "--range",
        "ranges",
        type=(str, float, float),
        multiple=True,
        metavar="CLASS FAR NEAR",
        help="How far below the horizon it may stand, as shares of the image's longer side.",
    ),
    click.option(
        "--pixels",
        type=(str, float, float),
        multiple=True,
        metavar="CLASS LEAST MOST",
        help="Its size in the image: the square root of its box's area.",
    ),
    click.option(
        "--size",
        "sizes",
        type=(str, float),
        multiple=True,
        metavar="CLASS METRES",
        help="Its typical height.",
    ),
    click.option("--camera-height", type=float, metavar="METRES", help="Above the water or ground."),
    click.option(
        "--role", "roles", multiple=True, metavar="CLASS=ROLE", help="Such as vessel, buoy or water."
    ),
    click.option(
        "--corrections",
        type=INPUT,
        multiple=True,
        help="A reviewed dataset, whose decisions and pastes hold.",
    ),
    seed_option,
)


def _paste_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_PASTE_OPTIONS):
        command = option(command)
    return command


def _overridden(recipe: Recipe, **typed: Any) -> Recipe:
    """The recipe with the options that the user typed in place of its own."""
    from msgspec.structs import replace

    from maritime_data.dataset.vocabulary import parse_roles

    own = recipe.augment.settings
    settings = replace(
        own,
        detector=typed.pop("detector") or own.detector,
        weights=own.weights | dict(typed.pop("weights")),
        ranges=own.ranges | {name: (far, near) for name, far, near in typed.pop("ranges")},
        pixels=own.pixels | {name: (least, most) for name, least, most in typed.pop("pixels")},
        sizes=own.sizes | dict(typed.pop("sizes")),
        roles=own.roles | parse_roles(typed.pop("roles")),
        camera_height=own.camera_height if (height := typed.pop("camera_height")) is None else height,
        rename=own.rename | dict(typed.pop("rename", ())),
    )
    given = {name: value for name, value in typed.items() if value not in (None, ())}
    stand_ins = {} if "paste" in given else recipe.stand_ins
    return replace(recipe, augment=replace(recipe.augment, settings=settings, **given), stand_ins=stand_ins)


def _result(summary: Summary, out: Path) -> Result:
    from maritime_data.augment import Augmented

    if not isinstance(summary, Augmented):
        return dataset_result(summary, out)
    report = out / summary.report
    lines = [*summary.notes, "Pasted:", *(f"  {choice}" for choice in summary.chosen), "Report:", str(report)]
    return dataset_result(summary, out, lines, report=str(report))


@click.command()
@click.argument("out", type=OUTPUT)
@seed_option
@reports
@per_image
def demo(out: Path, seed: int, runner: Runner) -> Result:
    """Render harbours and streets, convert them, paste into them, and write a report.

    OUT gets the annotation files (sources/), their dataset (plain/) and its copy with pastes (augmented/).
    """
    from maritime_data.recipes import demo as rendered

    return _result(rendered.demo(out, seed=seed, runner=runner), out / rendered.AUGMENTED)


@click.command()
@click.argument("dataset", type=INPUT)
@click.argument("out", type=OUTPUT)
@click.option("--recipe", metavar="NAME|FILE", help="Take the classes and settings from a recipe.")
@_paste_options
@click.option("--donors", type=INPUT, multiple=True, help="Another dataset, or a folder of transparent PNGs.")
@click.option("--rename", type=(str, str), multiple=True, metavar="THEIRS OURS", help="A class of --donors.")
@images_option
@reports
@per_image
def augment(
    dataset: Path,
    out: Path,
    recipe: str | None,
    donors: tuple[Path, ...],
    corrections: tuple[Path, ...],
    seed: int,
    images: Any,
    runner: Runner,
    **typed: Any,
) -> Result:
    """Paste small objects into a dataset's train split, where they could be and at their true size."""
    from maritime_data import open_dataset
    from maritime_data.augment import augment_dataset
    from maritime_data.recipes import Recipe, load_recipe

    opened, chosen = open_dataset(dataset), _overridden(load_recipe(recipe or Recipe()), **typed)
    options, notes = chosen.paste_options(opened.classes)
    summary = augment_dataset(
        opened,
        out,
        options,
        seed=seed,
        donors=donors,
        corrections=corrections,
        images=images,
        notes=notes,
        runner=runner,
    )
    return _result(summary, out)


@click.command()
@click.argument("recipe")
@click.argument("sources", metavar="SRC...", type=INPUT, nargs=-1, required=True)
@click.argument("out", type=OUTPUT)
@_paste_options
@click.option("--format", help="Of every source.  [default: detected]")
@click.option("--images", type=click.Choice(["copy", "link"]), help="[default: copy]")
@click.option("--encoding", help="Of the annotation files, such as gbk.  [default: utf-8]")
@click.option("--skip-invalid", is_flag=True, help="Leave bad files out, instead of writing nothing.")
@click.option("--mark", "marks", type=INPUT, multiple=True, help="A picture of your own landing mark.")
@reports
@per_image
def build(
    recipe: str,
    sources: tuple[Path, ...],
    out: Path,
    corrections: tuple[Path, ...],
    marks: tuple[Path, ...],
    seed: int,
    runner: Runner,
    **typed: Any,
) -> Result:
    """Convert, split and augment, as RECIPE says: a name that `recipes` lists, or a TOML file."""
    from msgspec.structs import replace

    from maritime_data import recipes
    from maritime_data.augment.settings import checked

    reading = {name: typed.pop(name) for name in ("format", "images", "encoding", "skip_invalid")}
    chosen = _overridden(recipes.load_recipe(recipe), **typed)
    convert = replace(chosen.convert, **{name: value for name, value in reading.items() if value})
    if chosen.marks and typed["count"] is not None:
        chosen = replace(chosen, marks=replace(chosen.marks, count=typed["count"]))
    if marks:
        if not chosen.marks:
            raise click.UsageError("--mark belongs to a recipe of landing marks, such as landing-marks.")
        chosen = replace(chosen, marks=replace(chosen.marks, pictures=tuple(map(str, marks))))
    chosen = replace(chosen, convert=checked(convert, type(convert), "option"))
    return _result(
        recipes.build(chosen, sources, out, seed=seed, corrections=corrections, runner=runner), out
    )


@click.command("recipes")
@click.argument("name", required=False)
@reports
def list_recipes(name: str | None) -> Result:
    """List the built-in recipes, or print one to copy and edit."""
    from maritime_data.recipes import load_recipe, recipe_names, recipe_text

    if name:
        return Result(load_recipe(name), recipe_text(name).rstrip())
    listed = {name: load_recipe(name).description for name in recipe_names()}
    return Result(listed, "\n".join(f"{name:<15}{description}" for name, description in listed.items()))


COMMANDS = [demo, augment, build, list_recipes]
