"""The far side of a harbour: hills, a town, a container quay and a lighthouse."""

import numpy as np

from .mesh import Mesh, both_sides, colours, panes
from .sky import TILE, noise
from .vessels import BLACK, RED, WHITE, WINDOW, containers

_FOREST, _MEADOW, _ROCK, _CONCRETE = colours("1c3620", "55683a", "8d8572", "9b9890")
_WALLS = colours("efe9dc", "e2d3b8", "d9dde0", "c98f6d", "f4f1ea")
_CRANES = colours("c23b2a", "2867a8", "e0a526", "dfe3e6")


def shore(rng: np.random.Generator, distance: float, spread: float) -> Mesh:
    """Land beyond `distance` metres, on one side of a view `spread` radians either side of +y."""
    side = rng.choice([-1, 1])
    land = Mesh()
    for far, tall, tip in ((5.0, 0.075, -0.5), (2.8, 0.06, -0.15), (1.5, 0.045, 0.15)):
        bearings = side * spread * np.linspace(tip + rng.uniform(-0.35, 0.25), 1.4, 110)
        _hills(rng, land, bearings, far * distance, tall * rng.uniform(0.7, 1.3), town=far < 2)
    start = distance * np.tan(spread) * rng.uniform(0.05, 0.45)
    return land.include(_quay(rng, side), (side * start, distance, 0))


def _hills(
    rng: np.random.Generator, land: Mesh, bearings: np.ndarray, distance: float, tall: float, town: bool
) -> None:
    """Add a headland that rises from its tip, at the first bearing, to about `tall` radians."""
    count = len(bearings)
    inland = np.linspace(0, 1, 10)[:, None]
    patch = np.ix_(rng.integers(TILE - 30) + 3 * np.arange(10), rng.integers(TILE - count) + np.arange(count))
    rise = (1 - np.exp(np.arange(count) / -22)) * np.sin(inland * np.pi / 2) ** 0.8
    z = distance * tall * rise * (1 + 0.3 * noise(1.9)[patch]).clip(0.25)
    reach = distance * (1 + 0.22 * inland)
    grid = np.stack([reach * np.sin(bearings), reach * np.cos(bearings), z], -1)
    paint = _FOREST + (_MEADOW - _FOREST) * (0.35 + 0.25 * noise(0.8)[patch][1:, 1:, None]).clip(0, 1)
    land.skin(grid, paint)
    land.skin([grid[0] * 0.999, grid[0] * 0.999 + (0, 0, 1) * np.minimum(z[1, :, None], 2)], _ROCK)
    if town:
        row, column, share = (
            rng.geometric(0.45, 170).clip(1, 6),
            rng.integers(12, count, 170),
            rng.random((170, 1)),
        )
        plots = grid[row, column] * share + grid[row - 1, column - 1] * (1 - share)
        extent = rng.uniform((5, 5, 3), (13, 10, 7), (170, 3))
        land.boxes(plots, plots + extent, rng.choice(_WALLS, 170))
        land.boxes(plots + extent * (0, 0, 1), plots + extent + (0, 0, 1.3), RED * 0.6 + 0.15)


def _quay(rng: np.random.Generator, side: int) -> Mesh:
    """A terminal whose face runs from the origin along x, towards `side`."""
    quay = Mesh().boxes((0, 0, 0), (side * 900, 120, 3.2), _CONCRETE)
    quay.add(panes((0, -0.2, 0), (side * 900, 0, 0), (0, 0, 2.8), (75, 1), (0.14, 0.9)), BLACK)
    tower = [(3.2, 3), (2.9, 8), (2.6, 13), (2.3, 18), (3.2, 18.6), (1.7, 18.7), (1.7, 21), (0, 23.5)]
    quay.lathe(tower, [WHITE, RED, WHITE, WHITE, BLACK, WINDOW, RED], (side * 9, 8, 0))
    crane_paint = rng.choice(_CRANES)
    for x in 75 + np.cumsum(rng.uniform(35, 75, rng.integers(3, 6))):
        quay.include(_crane(crane_paint, rng.random() < 0.5), (side * x, 20, 3.2), -np.pi / 2 - side * 0.9)
    yard = containers(rng, (-150, 0, 0), rng.integers(0, 6, (24, 2)))
    quay.include(yard, (side * 215, 45, 3.2))
    for x in np.arange(380, 850, 75):
        corner, tall = np.array([side * x, 30, 3.2]), rng.uniform(9, 24)
        quay.boxes(corner, corner + np.array([side * 58, 40, tall]), rng.choice(_WALLS))
        grid = (12, int(tall / 4))
        quay.add(panes(corner - (0, 0.3, 0), (side * 58, 0, 0), (0, 0, tall), grid, (0.6, 0.4)), WINDOW + 0.2)
    return quay


def _crane(paint: np.ndarray, raised: bool) -> Mesh:
    """A gantry crane whose boom points along +x."""
    tip = (22, 2, 74) if raised else (52, 2, 34)
    frame = [
        [(9, 8, 0), (9, 8, 34)],
        [(-9, 8, 0), (-9, 8, 34)],
        [(-9, 8, 13), (9, 8, 13)],
        [(-9, 8, 33), (9, 8, 13)],
        [(9, 8, 34), (9, 0, 34)],
        [(-9, 8, 34), (-9, 0, 34)],
        [(9, 8, 13), (9, 0, 13)],
        [(9, 8, 34), (6, 0, 54)],
        [(-24, 2, 34), (10, 2, 34)],
        [(10, 2, 34), tip],
    ]
    stays = [[(6, 0, 54), tip], [(6, 0, 54), (-22, 0, 34)], [(6, 0, 54), (-9, 0, 34)]]
    crane = Mesh().tubes(both_sides(frame), 0.9, paint).tubes(stays, 0.35, paint)
    return crane.boxes((-20, -4, 35), (-8, 4, 40), WHITE)
