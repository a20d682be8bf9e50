"""Town houses: fronts full of straight lines that run to true vanishing points."""

import numpy as np

from .mesh import CLOTH, GLASS, Mesh, colours, panes

_WALLS = colours("e6d7bb", "c9805f", "efe8dc", "d9b77e", "a85c48", "b9c2c4", "dcb8a4", "b7bfa3", "f0dca6")
_AWNINGS = colours("a52a2a", "1f5a46", "24456f", "d08a25", "33353a")
_TRIM, _GLASS, _TILES, _SLATE = colours("f3efe6", "1c2833", "96503a", "4d535c")
_GROUND_FLOOR, _STOREY, _DEPTH = 4.0, 3.1, 12.0


def building(rng: np.random.Generator, width: float, detailed: bool, corner: int = 0) -> Mesh:
    """A house centred on x = 0, with its front in the plane y = 0, facing -y.

    `corner` is 1 or -1 if its side towards +x or -x stands on a street too.
    """
    storeys = int(rng.integers(2, 5))
    tall, half = _GROUND_FLOOR + storeys * _STOREY + 0.4, width / 2
    wall = rng.choice(_WALLS) * rng.uniform(0.92, 1.03)
    plan = np.array([(-half, _DEPTH, 0), (-half, 0, 0), (half, 0, 0), (half, _DEPTH, 0)])
    levels = np.array([0, 0.5, _GROUND_FLOOR, tall])[:, None, None] * (0, 0, 1)
    house = Mesh().skin(plan + levels, [wall * 0.35 + 0.2, wall * rng.uniform(0.72, 0.95), wall])
    eaves = plan[[0, 1, 2, 3, 0]] + (0, 0, tall)
    house.skin([eaves, eaves * (0.85, 0.3, 1) + (0, 3, 3.2)], _TILES if rng.random() < 0.6 else _SLATE)
    house.boxes(
        [(-half, -0.4, tall - 0.3), (-half, -0.15, _GROUND_FLOOR - 0.2)],
        [(half, 0, tall), (half, 0, _GROUND_FLOOR + 0.05)],
        _TRIM * 0.6 + wall * 0.4,
    )

    up, bays = (0, 0, storeys * _STOREY), round(width / 2.7)
    for origin, across, outwards, count in (
        ((-half, 0, _GROUND_FLOOR), (width, 0, 0), (0, -0.02, 0), bays),
        ((-half, 0, _GROUND_FLOOR), (0, _DEPTH, 0), (-0.02, 0, 0), 4),
        ((half, 0, _GROUND_FLOOR), (0, _DEPTH, 0), (0.02, 0, 0), 4),
    ):
        grid, proud = (count, storeys), np.array(outwards)
        house.add(panes(origin + proud, across, up, grid, (0.52, 0.66)), _TRIM)
        tint = _GLASS + rng.random((count * storeys, 1)) ** 4 * 0.3
        house.add(panes(origin + 2 * proud, across, up, grid, (0.42, 0.57)), tint, GLASS)
        if detailed:
            house.add(panes(origin + 3 * proud, across, up, grid, (0.025, 0.57)), _TRIM)
    if detailed:
        windows = panes((-half, 0, _GROUND_FLOOR), (width, 0, 0), up, (bays, storeys), (0.56, 0.66))
        house.boxes(windows[:, 0] - (0, 0.16, 0.1), windows[:, 1], _TRIM * 0.92)
    if corner:
        house.include(_shop(rng, _DEPTH), (corner * half, _DEPTH / 2, 0), corner * np.pi / 2)
    return house.include(_shop(rng, width))


def _shop(rng: np.random.Generator, width: float) -> Mesh:
    """A painted shop front with a name board and lit windows, placed as the house is."""
    paint, left, across, bays = rng.choice(_AWNINGS), 0.8 - width / 2, (width - 1.6, 0, 0), round(width / 2.2)
    shop = Mesh().add(panes((left, -0.02, 0), across, (0, 0, 3.65), (1, 1), (1, 1)), paint * 0.8 + 0.1)
    glass = _GLASS + 0.05 + rng.random((bays, 1)) ** 2 * (0.5, 0.36, 0.16)
    shop.add(panes((left, -0.04, 0.55), across, (0, 0, 2.3), (bays, 1), (0.86, 1)), glass, GLASS)
    letters = panes((-width / 5, -0.04, 3.08), (width / 2.5, 0, 0), (0, 0, 0.34), (3 * bays, 1), (0.7, 1))
    shop.add(letters[rng.random(len(letters)) < 0.8], _TRIM)
    if rng.random() < 0.5:
        section = np.array([(0, 0, 3.0), (0, -1.2, 2.55), (0, -1.2, 2.35)])
        ribs = section + np.linspace(left, -left, 4 * bays + 1)[:, None, None] * (1, 0, 0)
        shop.skin(ribs, np.tile([paint, _TRIM], (2 * bays, 1)), CLOTH)
    return shop
