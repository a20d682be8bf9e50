"""The `landing-marks` dataset: marks on a user's backgrounds, and the marks for printing."""

import io
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..dataset import TRAIN, DataError, ImageFile, Problem, Sample, Source, Step, UsageError
from ..dataset.images import IMAGE_SUFFIXES, check_size, content_hash, encode_preview
from ..dataset.manifest import MANIFEST
from ..dataset.seeds import generator
from ..jobs import Runner, Summary, Tally, staged, walk_files, write_dataset, write_file
from ..landing.designs import DESIGNS
from ..landing.pictures import PicturedMark
from ..leaks import Shot, find_links, join
from .marks import MARK_METRES, Artwork, drone_camera, mark_classes, render_landing

NAME = "landing-marks"
PRINT_FOLDER = "print"
MIN_SIDE = 192
"""Pixels. In a smaller frame, a mark 10 m below shows no pattern."""

_MARKS_IN_A_FRAME = (0.1, 0.7, 0.2)  # the shares of frames with 0, 1 and 2
_PRINT_PIXELS = 2000
_INCH = 0.0254


class _Frame(NamedTuple):
    number: int
    split: str
    group: str
    background: Path


def build_landing_marks(
    backgrounds: Path | str,
    out: Path | str,
    *,
    count: int = 1000,
    seed: int = 0,
    runner: Runner | None = None,
    size: tuple[int, int] = (640, 480),
    val_share: float = 0.2,
    pictures: Sequence[Path | str] = (),
    harsh: float = 0.75,
    skip_invalid: bool = False,
) -> Summary:
    """Write a dataset folder of `count` frames, with the marks for printing in its `print/`.

    `backgrounds` is a folder of pictures, searched to any depth, or a dataset folder. No background of
    val, nor a near-duplicate of one, is used in train.

    Args:
        pictures: Face-on pictures of your own marks, in place of ours. Each is a class named after its file.
        harsh: The share of frames with altered ground, look-alikes, wear, and wider light and blur.
    """
    if count < 1 or min(size) < MIN_SIDE or not 0 <= val_share < 1:
        raise UsageError(
            f"count must be at least 1, the frame at least {MIN_SIDE} pixels a side, and the share of val "
            f"from 0 to under 1; got {count}, {size[0]}×{size[1]} and {val_share}."
        )
    if not 0 <= harsh <= 1:
        raise UsageError(f"harsh is a share of the frames, from 0 to 1; got {harsh}.")
    check_size(*size, "")
    designs: Sequence[Artwork] = [PicturedMark.open(path) for path in pictures] or DESIGNS
    labels = tuple(design.label for design in designs)
    if len({"background", *labels}) <= len(labels):
        raise UsageError("A mark's class is its file's name: give each its own, other than 'background'.")
    backgrounds = Path(backgrounds)
    settings = {"count": count, "seed": seed, "size": list(size), "val_share": val_share, "harsh": harsh}
    with staged(
        out,
        command=f"build {NAME}",
        inputs=[backgrounds],
        reads=list(map(Path, pictures)),
        settings=(settings, labels, skip_invalid),
        runner=runner,
    ) as stage:
        files = _pictures(backgrounds)
        looked = list(stage.runner.map(_look, files, len(files), "Comparing backgrounds"))
        problems = [problem for result in looked if isinstance(result, tuple) for problem in result]
        usable = [
            (shot, path) for shot, (_, path) in zip(looked, files, strict=True) if isinstance(shot, Shot)
        ]
        if problems and not (skip_invalid and usable):
            raise DataError(problems, "Nothing was written.")
        frames, counts = _plan(backgrounds, usable, count, val_share, generator(NAME, seed))
        if not pictures:
            write_printable_marks(stage.path / PRINT_FOLDER)
        return write_dataset(
            stage,
            partial(_render, seed, size, designs, harsh),
            frames,
            count,
            classes=mark_classes(designs),
            sources=[Source(NAME, "rendered", labels)],
            history=[Step(NAME, settings)],
            label="Rendering marks",
            skip_invalid=skip_invalid,
            problems=problems,
            counts=counts,
        )


def write_printable_marks(folder: Path, metres: float = MARK_METRES) -> None:
    """Save each mark as an SVG and a PNG that print `metres` across at 100% scale."""
    for design in DESIGNS:
        stem = design.label.lower().replace(" ", "-")
        artwork, png = design.draw(_PRINT_PIXELS), io.BytesIO()
        on_paper = Image.fromarray(artwork[..., :3] + (255 - artwork[..., 3:]))
        on_paper.save(png, "PNG", dpi=(_PRINT_PIXELS * _INCH / metres,) * 2, compress_level=3)
        write_file(folder / f"{stem}.png", png.getvalue())
        write_file(folder / f"{stem}.svg", design.svg(metres).encode())


def _pictures(backgrounds: Path) -> list[tuple[str, Path]]:
    root = backgrounds / "images" if (backgrounds / MANIFEST).is_file() else backgrounds
    files = [
        (str(Path(name).with_suffix("")), Path(path))
        for name, path in walk_files(root)
        if Path(name).suffix.lower() in IMAGE_SUFFIXES and not any(part[0] == "." for part in name.split("/"))
    ]
    if not files:
        raise DataError.of(
            backgrounds, "it is not a folder of pictures", "Give a folder of photographs of the ground."
        )
    return files


def _look(file: tuple[str, Path]) -> Shot | tuple[Problem, ...]:
    try:
        image = ImageFile.open(file[1])
        blank = np.zeros((image.height, image.width), np.uint8)
        return Shot.of(Sample.create(image, blank, id=file[0], labels="none"))
    except DataError as error:
        return error.problems


def _plan(
    folder: Path, usable: Sequence[tuple[Shot, Path]], count: int, val_share: float, rng: np.random.Generator
) -> tuple[list[_Frame], Tally]:
    """Deal whole groups of look-alike backgrounds to val, and then backgrounds to frames."""
    links = find_links([shot for shot, _ in usable])
    # Neighbours by name alone are kept together only as far as that leaves something to split.
    groups = join(len(usable), (link for link in links if link.reason != "sequence"), links, len(usable) / 2)
    names, sizes = np.unique(groups, return_counts=True)
    val_frames = min(round(count * val_share), count - 1)
    if val_frames and len(names) < 2:
        cause = "its pictures all show one scene, so val could not have backgrounds that train lacks"
        raise DataError.of(folder, cause, "Add photographs of other ground.")
    chosen, room = [], val_share * len(usable)
    for index in rng.permutation(len(names)):
        if sizes[index] <= room:
            chosen.append(names[index])
            room -= sizes[index]
    in_val = np.isin(groups, chosen or names[sizes.argmin()]) & (val_frames > 0)

    frames: list[_Frame] = []
    for split, members, wanted in ((TRAIN, ~in_val, count - val_frames), ("val", in_val, val_frames)):
        for index in np.resize(rng.permutation(np.flatnonzero(members)), wanted):
            frames.append(_Frame(len(frames), split, f"background-{groups[index]}", usable[index][1]))
    parted = sum(bool(in_val[link.first] != in_val[link.second]) for link in links)
    return frames, Tally(
        {
            "backgrounds for train": int((~in_val).sum()),
            "backgrounds for val": int(in_val.sum()),
            "pairs of consecutively named backgrounds lie in different splits": parted,
        }
    )


def _render(
    seed: int, size: tuple[int, int], designs: Sequence[Artwork], harsh: float, frame: _Frame, tally: Tally
) -> Sample:
    rng = generator(NAME, seed, frame.number)
    shown = [designs[index] for index in rng.integers(len(designs), size=rng.choice(3, p=_MARKS_IN_A_FRAME))]
    background = ImageFile.open(frame.background).decode()
    camera, decoys = drone_camera(rng, size), rng.poisson(0.6)
    is_harsh = generator(NAME, seed, frame.number, "harsh").random() < harsh
    scene = render_landing(rng, background, camera, shown, decoys=decoys, harsh=is_harsh)
    tally["frames without a mark"] += not scene.marks
    jpeg = encode_preview(scene.image, int(rng.integers(75, 96)))
    sample = scene.to_sample(f"frame_{frame.number:06}", frame.split, mark_classes(designs))
    return sample.replace(
        image_from=ImageFile.from_bytes(jpeg, sample.id),
        suffix=".jpg",
        hash=content_hash(jpeg),
        source=NAME,
        group=frame.group,
    )
