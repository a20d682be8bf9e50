"""Looking for the water of each view, in as few of its frames as will do."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from ...dataset import ClassTable, Perspective, Sample
from ...jobs import Runner
from ...jobs.results import ResultCache
from ...perception.surfaces import SurfaceFinder, surface_finder
from ..camera.fitting import fit_cameras
from ..camera.model import Cameras
from ..evidence import Evidence
from ..stance import Stance
from ..water.finding import FoundWater, examine
from ..water.following import WaterLook
from .pooling import frame_view, pool_view, sways
from .view import View

MAX_EXAMINED = 5
"""The frames of a view in which water is looked for. The others share what was found."""


@dataclass(frozen=True)
class WaterSearch:
    """Where and how to look for water that is not labelled."""

    frames: Collection[int]
    """Their numbers among the evidence."""
    load: Callable[[int], tuple[Sample, Sequence[Stance]]]
    """Gives a frame by its number. It must pickle."""
    classes: ClassTable
    afloat: Collection[str] = ()
    runner: Runner = field(default_factory=Runner)
    finder: SurfaceFinder = field(default_factory=surface_finder)
    cache: ResultCache[FoundWater] | None = None
    """For this finder and these classes."""
    keys: Sequence[str] = ()
    """With a cache: of each frame's pixels and labels."""


class _Task(NamedTuple):
    """What a frame is examined with. Little of it rests on other frames, so new ones spoil few results."""

    number: int
    perspective: Perspective
    like: WaterLook | None


def search_views(
    views: Sequence[View],
    members: Sequence[list[int]],
    evidence: Sequence[Evidence],
    hashes: Sequence[str],
    search: WaterSearch,
) -> tuple[list[View], dict[int, View]]:
    """The views with water and horizon and, where a camera sways, each frame's own version of its view."""
    wanted, cameras = set(search.frames), fit_cameras(evidence)
    dry = [[frame for frame in frames if frame in wanted] for frames in members]
    chosen = [sorted(sorted(some, key=hashes.__getitem__)[:MAX_EXAMINED]) for some in dry]
    found = _findings(_tasks([n for some in chosen for n in some], evidence, cameras, search), search)
    pooled, swaying = list(views), dict[int, View]()
    for number, (some, frames) in enumerate(zip(chosen, dry, strict=True)):
        if seen := [found[n] for n in some]:
            pooled[number] = view = pool_view(views[number], seen, [evidence[n] for n in frames])
            swaying |= dict.fromkeys(frames if sways(view, seen) else (), view)
    found |= _findings(_tasks([n for n in swaying if n not in found], evidence, cameras, search), search)
    return pooled, {n: frame_view(view, found[n], evidence[n]) for n, view in swaying.items()}


def _tasks(
    numbers: list[int], evidence: Sequence[Evidence], cameras: Cameras, search: WaterSearch
) -> list[_Task]:
    """Each rests on its own frame as far as it can, so that its result holds when the dataset grows."""
    usual = None if search.finder.pretrained else cameras.water and cameras.water.rounded()
    tasks = []
    for number, alone in zip(numbers, Cameras().estimates([evidence[n] for n in numbers]), strict=True):
        camera, own = cameras.camera_of(item := evidence[number]), item.water
        perspective = Perspective("overhead") if camera and camera.overhead and not item.cues else alone
        tasks.append(_Task(number, perspective, WaterLook.about(own, own) if own else usual))
    return tasks


def _findings(tasks: Sequence[_Task], search: WaterSearch) -> dict[int, FoundWater]:
    def key(task: _Task) -> object:
        return search.keys[task.number], task.perspective.view, task.like

    cache = search.cache
    found = {task.number: known for task in tasks if cache and (known := cache.get(key(task)))}
    if not (missing := [task for task in tasks if task.number not in found]):
        return found
    maps: Iterator[np.ndarray | None] = iter([None] * len(missing))
    if search.finder.pretrained and not search.runner.scheduler:  # forked workers can run no network
        maps = search.finder(search.load(task.number)[0].image for task in missing)
    look = partial(_examine, search=dataclasses.replace(search, runner=Runner(), keys=()))
    results = search.runner.map(look, zip(missing, maps, strict=True), len(missing), "Finding water")
    for task, result in zip(missing, results, strict=True):
        found[task.number] = result
        if cache:
            cache.put(key(task), result)
    return found


def _examine(task: tuple[_Task, np.ndarray | None], *, search: WaterSearch) -> FoundWater:
    (number, perspective, like), surfaces = task
    sample, stances = search.load(number)
    surfaces = next(search.finder([sample.image])) if surfaces is None else surfaces
    pretrained = search.finder.pretrained
    return examine(sample, search.classes, stances, perspective, surfaces, pretrained, like, search.afloat)
