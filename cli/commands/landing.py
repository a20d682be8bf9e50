"""`landing-mark`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..shared import OUTPUT, Result, reports, say

if TYPE_CHECKING:
    from maritime_data.landing import Mark, Report

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FRAMES_BETWEEN_NOTES = 100


@click.command("landing-mark")
@click.argument("source", metavar="IMAGE|VIDEO", type=FILE)
@click.option(
    "--checkpoint", type=FILE, help="A trained detector. Without one, marks are found by their pattern."
)
@click.option("--threshold", type=click.FloatRange(0, 1), default=0.25, help="The detector's lowest score.")
@click.option("--out", type=OUTPUT, help="A folder for marks.json and an overlay picture or video.")
@reports
def landing_mark(source: Path, checkpoint: Path | None, threshold: float, out: Path | None) -> Result:
    """Find landing marks: class, box, lines, circles and centre."""
    from maritime_data.landing import load_detector, scan

    report = scan(source, out, load_detector(checkpoint, threshold) if checkpoint else None, _note)
    lines = _describe(report)
    if out:
        lines.append(f"Overlay: {out / str(report.overlay)}")
    return Result(report, "\n".join(lines))


def _note(frames: int) -> None:
    if frames % FRAMES_BETWEEN_NOTES == 0:
        say(f"Searching: {frames:,} frames")


def _describe(report: Report) -> list[str]:
    if not report.found:
        return [f"No landing mark in {report.source}."]
    if len(report.frames) == 1:
        return [_describe_mark(mark) for mark in report.frames[0].marks]
    marked = [frame for frame in report.frames if frame.marks]
    return [
        f"{len(marked):,} of {len(report.frames):,} frames have a mark, lastly frame {marked[-1].frame}:",
        *map(_describe_mark, marked[-1].marks),
    ]


def _describe_mark(mark: Mark) -> str:
    return (
        f"{mark.label} ({mark.score:.2f}): centre {mark.centre} from its {mark.centre_from}, box {mark.box}, "
        f"lines: {len(mark.lines)}, circles: {len(mark.circles)}"
    )


COMMANDS = [landing_mark]
