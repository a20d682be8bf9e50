"""A build's report: one HTML file that holds its own pictures, and says why the build is as it is."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import msgspec

from ..dataset import TRAIN, Dataset, Record, Sample
from ..jobs import write_file
from ..rendering import undo
from .comparison import Comparison, spread_over
from .pictures import close_up, embedded, fit_width, marked, paste_box
from .placement.shortfall import Shortfall
from .settings import PasteOptions

if TYPE_CHECKING:
    from .building import Pasting

REPORT = "report.html"
PICTURES, EXAMPLES = 6, 2
"""Images that are shown with their pastes, and for each cause of having none."""
PICTURE_WIDTH, EXAMPLE_WIDTH, CLOSE_UP_SIDE = 768, 320, 128


def write_report(dataset: Dataset, pasting: Pasting, notes: Sequence[str]) -> None:
    """Describe the pastes on a staged dataset's train split. Only a few of its images are decoded."""
    from jinja2 import Environment

    train = dataset.select(TRAIN)
    comparison = Comparison([each.label for each in pasting.chosen])
    objects, sizing, fallbacks = Counter[tuple[str, str]](), Counter[str](), Counter[str]()
    negatives = Counter[str]()
    pasted_on, empty = list[int](), defaultdict[str, list[int]](list)
    for index, record in enumerate(train.records()):
        objects.update(_kinds(record))
        comparison.measure(index, record)
        sizing.update(paste.perspective for paste in record.pastes)
        negatives.update(negative.kind for negative in record.negatives)
        if record.pastes:
            pasted_on.append(index)
            fallbacks.update(filter(None, record.note.split("; ")))
        else:
            empty["no labels" if record.labels == "none" else record.note].append(index)
    shown, pictures = spread_over(pasted_on, PICTURES), []
    for index in sorted(comparison.images_to_look_at(shown)):
        comparison.look_at(sample := train[index])
        pictures += [_picture(sample)] if index in shown else []
    chosen = {each.label: each for each in pasting.chosen}
    left_out = defaultdict[str, list[str]](list)
    for name, reason in pasting.reasons.items():
        left_out[reason] += [name] * (name not in chosen)
    template = files(__package__).joinpath("report.html").read_text("utf-8")
    environment = Environment(autoescape=True)
    environment.filters["count"] = "{:,}".format
    page = environment.from_string(template).render(
        manifest=dataset.manifest,
        pasting=pasting,
        options=list(_options(pasting.options, PasteOptions())),
        notes=notes,
        chosen=chosen,
        objects=objects,
        labels=list(dict.fromkeys([*chosen, *(label for label, kind in objects if kind != "real")])),
        left_out={reason: names for reason, names in left_out.items() if names},
        pastes=sizing.total(),
        pasted_on=len(pasted_on),
        sizing=sizing.most_common(),
        negatives=negatives.most_common(),
        fallbacks=fallbacks.most_common(),
        empty=[
            _cause(note, indices, train) for note, indices in sorted(empty.items(), key=lambda e: -len(e[1]))
        ],
        comparisons=comparison.by_class(),
        pictures=pictures,
    )
    write_file(dataset.root / REPORT, page.encode())


def _kinds(record: Record) -> Iterator[tuple[str, str]]:
    """Each object's class, and whether it is real, a paste, or came along with a paste. A crowd is none."""
    leads = {paste.parts[0].object for paste in record.pastes}
    for item in record.objects:
        if not item.crowd:
            yield item.label, "pasted" if item.id in leads else "carried" if item.pasted else "real"


def _options(given: msgspec.Struct, default: msgspec.Struct) -> Iterator[tuple[str, str, bool]]:
    """Each option's name and value, and whether that is the default."""
    for name, value in msgspec.structs.asdict(given).items():
        if isinstance(value, msgspec.Struct):
            yield from _options(value, getattr(default, name))
        else:
            text = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
            yield name, text, msgspec.to_builtins(value) == msgspec.to_builtins(getattr(default, name))


def _cause(note: str, indices: list[int], train: Dataset) -> dict[str, Any]:
    examples = [train[index] for index in spread_over(indices, EXAMPLES)] if note else []
    return {
        "cause": note or "no paste drawn for them, by chance or after a rejection",
        "remedy": next((each.remedy for each in Shortfall if each.cause in note), ""),
        "count": len(indices),
        "examples": [(sample.id, embedded(marked(sample, EXAMPLE_WIDTH))) for sample in examples],
    }


def _picture(sample: Sample) -> dict[str, Any]:
    boxes = [(paste, paste_box(sample, paste)) for paste in sample.pastes[:12]]
    return {
        "sample": sample.record(),
        "before": embedded(fit_width(undo(sample).image, PICTURE_WIDTH)),
        "after": embedded(marked(sample, PICTURE_WIDTH)),
        "pastes": [
            (paste, embedded(close_up(sample.image, box, CLOSE_UP_SIDE))) for paste, box in boxes if box
        ],
    }
