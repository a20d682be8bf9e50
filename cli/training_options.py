"""The options that the commands which train or run a network share."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

import click

Command = Callable[..., Any]


class Size(click.ParamType):
    name = "WxH"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        sides = value.lower().replace("×", "x").split("x")
        if len(sides) > 2 or not all(side.isdecimal() and 32 <= int(side) <= 8192 for side in sides):
            self.fail(f"{value!r} is no size such as 640x360 or 416, with sides of 32 to 8192.", param, ctx)
        return int(sides[0]), int(sides[-1])


def _pairs(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> dict[str, Any]:
    """NAME=VALUE, where a value is JSON or else plain text."""
    pairs = {}
    for name, sign, text in (text.partition("=") for text in texts):
        if not sign:
            raise click.BadParameter(f"{name!r} must look like NAME=VALUE.")
        try:
            pairs[name.replace("-", "_")] = json.loads(text)
        except ValueError:
            pairs[name.replace("-", "_")] = text
    return pairs


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


device_option = click.option("--device", help="cpu, cuda or cuda:N.  [default: cuda if there is one]")
trust_option = click.option("--trust-code", is_flag=True, help="Let a checkpoint import the module it names.")
split_option = click.option("--split", help="The split to score on.  [default: val, or else test]")
network_options = _options(
    click.option("--preset", help="A paper's settings, by the name of its network."),
    click.option("--model", help="A network's name, smp:ARCHITECTURE/ENCODER or package.module:factory."),
    click.option(
        "--option",
        "options",
        multiple=True,
        callback=_pairs,
        metavar="NAME=VALUE",
        help="An option of the network, such as width=0.25.",
    ),
    click.option("--pretrained/--no-pretrained", default=None, help="Start from ImageNet's features."),
)
run_options = _options(
    click.option("--steps", type=click.IntRange(1), help="Optimiser steps in a run."),
    click.option("--size", type=Size(), help="The size of a training crop."),
    click.option("--batch", type=click.IntRange(1), help="Crops in a step, for each process."),
    click.option(
        "--set",
        "more",
        multiple=True,
        callback=_pairs,
        metavar="NAME=VALUE",
        help="Any other setting, such as rate=0.002.",
    ),
    device_option,
)
paste_options = _options(
    click.option("--paste", multiple=True, metavar="CLASS", help="A class to paste."),
    click.option("--on", multiple=True, metavar="CLASS", help="A class to paste on."),
    click.option("--count", type=click.IntRange(0), help="Pastes wanted in each image."),
)
long_run_options = _options(
    click.option("--minutes", type=click.FloatRange(0, min_open=True), help="Train for this long instead."),
    click.option("--epochs", type=click.FloatRange(0, min_open=True), help="Or for this many epochs."),
    click.option("--seed", type=int, help="The same seed gives the same weights.  [default: 0]"),
    click.option(
        "--augment", is_flag=True, help="Paste afresh each epoch. --paste, --on and --count imply it."
    ),
    paste_options,
    click.option(
        "--workers",
        type=click.IntRange(0),
        help="Processes that survey the data and load examples.  [default: no loaders on a CPU]",
    ),
    trust_option,
)
predictor_options = _options(
    click.option("--tile", type=int, default=2048, help="The longest side that the network sees at once."),
    click.option(
        "--precision",
        type=click.Choice(["auto", "fp32"]),
        default="auto",
        help="auto is 16-bit where native.",
    ),
    device_option,
    trust_option,
)


def changes_of(more: dict[str, Any], **given: Any) -> dict[str, Any]:
    """The settings that the user gave. A length of any kind replaces the preset's."""
    changes = more | {name: value for name, value in given.items() if value not in (None, {})}
    return (
        {"steps": None, "minutes": None} | changes
        if changes.keys() & {"steps", "minutes", "epochs"}
        else changes
    )


def paste_keywords(paste: Sequence[str], on: Sequence[str], count: int | None) -> dict[str, Any]:
    given = {"paste": list(paste) or None, "on": list(on) or None, "count": count}
    return {name: value for name, value in given.items() if value is not None}
