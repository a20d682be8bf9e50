"""Ships and buoys at their real sizes. Each faces +x, with its waterline at z = 0."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .mesh import CLOTH, GLASS, PAINT, Mesh, both_sides, colours, panes

WHITE, WINDOW, BLACK, RED, ORANGE, YELLOW, GREEN, TEAK, STEEL = colours(
    "f6f6f2", "14222e", "1c1d21", "b8291f", "f2691c", "f2bf1d", "158a4a", "b99a6e", "8b9298"
)
_HULLS = colours("16294d", "1d1f26", "1d5c8f", "9e2620", "14503f", "2b7fb0")
_CARGO = colours("a83426", "1f5a9c", "d9772a", "2c7a5a", "c9ccce", "7a2a2a", "4fa3c7", "d9b23a", "59626b")


def hull(length: float, beam: float, freeboard: float, strakes: ArrayLike, deck: ArrayLike) -> Mesh:
    """A hull with a raked, flared bow. `strakes` colours its boot-top, side and sheer."""
    along = np.array([0, 0.04, 0.12, 0.3, 0.5, 0.62, 0.7, 0.77, 0.83, 0.88, 0.93, 0.97, 1])
    level = np.array([0, 0.17, 0.86, 1])[:, None]
    bow, stern = ((along - 0.6) / 0.4).clip(0), (1 - along / 0.2).clip(0)
    x = (along - 0.5) * length + (1 - level) * freeboard * (0.4 * stern - 0.9 * bow**2)
    y = beam / 2 * (1 - bow ** (1.7 + level)) * (1 - 0.2 * stern**2) * (0.92 + 0.08 * level)
    z = level * freeboard * (1 + 0.4 * bow**2)
    starboard, port = both_sides(np.stack([x, y, z], -1))
    outline = np.concatenate([port[:, ::-1], starboard], 1)
    return Mesh().skin(outline, strakes, PAINT).skin([port[-1], starboard[-1]], deck)


def _deckhouse(
    ship: Mesh, span: tuple[float, float], half: float, z: float, tall: float, pane: float
) -> None:
    """Add one white storey with an overhanging roof and windows `pane` metres apart."""
    aft, fore = span
    ship.boxes(
        [(aft, -half, z), (aft - 0.2 * tall, -half - 0.08 * tall, z + 0.92 * tall)],
        [(fore, half, z + 0.92 * tall), (fore + 0.15 * tall, half + 0.08 * tall, z + tall)],
        WHITE,
    )
    sill, up, fill = z + 0.2 * tall, (0, 0, 0.7 * tall), (0.72 if pane < 2.2 else 0.4, 0.5)
    along, across = max(round((fore - aft) / pane), 1), max(round(2 * half / pane), 1)
    sides = both_sides(panes((aft, half + 0.03, sill), (fore - aft, 0, 0), up, (along, 1), fill))
    ends = [
        panes((x, -half, sill), (0, 2 * half, 0), up, (across, 1), fill) for x in (aft - 0.03, fore + 0.03)
    ]
    ship.add(np.concatenate([*sides, *ends]), WINDOW, GLASS)


def _mast(ship: Mesh, x: float, z: float, tall: float) -> None:
    yard, radar = z + 0.7 * tall, z + 0.4 * tall
    spars: list[list[tuple[float, ...]]] = [
        [(x, 0, z), (x, 0, z + tall)],
        [(x, -0.25 * tall, yard), (x, 0.25 * tall, yard)],
        [(x - 0.1 * tall, 0, radar), (x + 0.25 * tall, 0, radar)],
    ]
    ship.tubes(spars, 0.03 * tall, WHITE)


def _funnel(ship: Mesh, at: ArrayLike, radius: float, tall: float, colour: np.ndarray) -> None:
    profile = np.array([(1, 0), (0.93, 0.55), (0.9, 0.72), (0.87, 0.86), (0.85, 1), (0, 1)]) * (radius, tall)
    ship.lathe(profile, [colour, WHITE, colour, BLACK, BLACK], at, stretch=(1.4, 1))


def containers(rng: np.random.Generator, corner: ArrayLike, tiers: np.ndarray) -> Mesh:
    """Stacks of forty-foot containers; `tiers` (bays, rows) gives the height of each stack."""
    cells = np.argwhere(np.arange(tiers.max()) < tiers[..., None])
    low = np.asarray(corner) + cells * (13.0, 2.55, 2.6)
    paint = rng.choice(_CARGO, len(low)) * rng.uniform(0.85, 1.1, (len(low), 1))
    return Mesh().boxes(low, low + np.array([12.2, 2.44, 2.55]), paint)


def container_ship(rng: np.random.Generator) -> Mesh:
    paint = rng.choice(_HULLS)
    ship = hull(140, 21, 7.5, [RED * 0.8, paint, paint], RED * 0.6)
    ship.include(containers(rng, (-42, -8.9, 7.6), rng.integers(2, 5, (7, 1)) + rng.integers(0, 2, (7, 7))))
    for storey in range(6):
        _deckhouse(ship, (-57, -46), 8, 7.5 + 2.8 * storey, 2.8, 2.6)
    _deckhouse(ship, (-54, -46), 10.5, 24.3, 3, 1.8)
    _funnel(ship, (-62, 0, 7.5), 2.8, 19, paint)
    _mast(ship, -50, 27.3, 7)
    _mast(ship, 62, 9, 10)
    return ship.boxes((-68, -2, 9), (-63, 2, 12), ORANGE)


def ferry(rng: np.random.Generator) -> Mesh:
    paint = rng.choice(_HULLS[[0, 2, 3, 5]])
    ship = hull(62, 13, 4, [BLACK, paint, WHITE], GREEN * 0.6)
    for storey, (span, half) in enumerate([((-27, 17), 5.7), ((-23, 14), 5.4), ((-7, 11), 4.8)]):
        _deckhouse(ship, span, half, 4 + 2.7 * storey, 2.7, 2.0)
    _deckhouse(ship, (3, 9), 5.2, 12.1, 2.4, 1.3)
    _funnel(ship, (-14, 0, 9.4), 2.1, 6, paint)
    _mast(ship, 4.5, 14.5, 4.5)
    boats = both_sides([[(x, 4.7, 10.2), (x + 4, 4.7, 10.2)] for x in (-22, -13)])
    return ship.tubes(boats, 0.75, ORANGE, 6)


def tug(rng: np.random.Generator) -> Mesh:
    paint = rng.choice([RED, _HULLS[0], _HULLS[4], ORANGE])
    ship = hull(26, 9, 2.2, [BLACK, paint, BLACK], GREEN * 0.5)
    _deckhouse(ship, (-3.5, 6), 2.9, 2.2, 2.7, 2.4)
    _deckhouse(ship, (0.5, 4.8), 2.1, 4.9, 2.6, 1.1)
    for side in (-1.8, 1.8):
        _funnel(ship, (-2.2, side, 4.9), 0.6, 3, paint)
    _mast(ship, 1.8, 7.5, 4.5)
    tyres = both_sides([(x, 4.55, 1.35) for x in np.linspace(-8, 3.5, 6)])
    ship.disc(tyres, [(0.6, 0, 0), (0, 0, 0.6)], BLACK)
    ship.tubes([(-6.5, -1.2, 3), (-6.5, 1.2, 3)], 0.8, STEEL, 8)
    posts = both_sides([[(x, 2.9, 4.9), (x, 2.9, 5.9)] for x in np.linspace(-3.5, 6, 7)])
    return ship.tubes(posts, 0.04, WHITE).tubes(posts[:, [0, -1], 1], 0.04, WHITE)


def sailing_boat(rng: np.random.Generator) -> Mesh:
    paint = rng.choice([WHITE, WHITE, _HULLS[0], _HULLS[3]])
    boat = hull(11, 3.4, 1.05, [_HULLS[0], paint, WHITE], TEAK)
    _deckhouse(boat, (-1.8, 1.8), 0.95, 1.0, 0.65, 0.9)
    boat.tubes([(0.8, 0, 1), (0.8, 0, 14), (0.8, 0, 2.2), (-4.2, 1, 2.2)], 0.08, STEEL)
    boat.tubes([(-5.4, 0, 1), (0.8, 0, 14)], 0.015, STEEL)
    up, aft = np.linspace(0, 1, 7)[:, None, None], np.linspace(0, 1, 6)[:, None]
    jib = rng.choice([WHITE, WHITE, RED, _HULLS[5], YELLOW])
    for corners, cloth in (
        ([(0.7, 0, 2.3), (-4.1, 1, 2.3), (0.7, 0, 13.8)], WHITE),
        ([(5.4, 0, 1.6), (0.9, 1.3, 1.9), (0.9, 0, 12.4)], jib),
    ):
        tack, clew, head = np.array(corners)
        belly = np.sin(np.pi * aft) * (1 - up) * (0, 0.7, 0)
        boat.skin(tack + up * (head - tack) + aft * (1 - up**1.35) * (clew - tack) + belly, cloth, CLOTH)
    return boat.lathe(
        [(0.22, 1), (0.24, 1.7), (0.1, 1.8), (0.11, 2), (0, 2.05)], ORANGE, (-3.8, 0, 0), sides=6
    )


def motor_boat(rng: np.random.Generator) -> Mesh:
    paint = rng.choice([WHITE, _HULLS[2], _HULLS[4], RED, ORANGE])
    boat = hull(12, 3.9, 1.3, [BLACK, paint, WHITE], TEAK)
    _deckhouse(boat, (-1.5, 1.7), 1.25, 1.3, 2, 0.9)
    _deckhouse(boat, (1.7, 3.3), 0.95, 1.3, 0.9, 0.8)
    _mast(boat, -0.5, 3.3, 1.9)
    return boat.boxes(
        [(-5, -1, 1.3), (-3.4, 0, 1.3)], [(-4, 0.4, 1.8), (-2.5, 1.1, 1.9)], [ORANGE, _HULLS[5]]
    )


def buoy(rng: np.random.Generator) -> Mesh:
    """A pillar buoy: port, starboard, cardinal or special."""
    low, high = [(RED, RED), (GREEN, GREEN), (YELLOW, BLACK), (YELLOW, YELLOW)][rng.integers(4)]
    profile = [(1, 0), (1.05, 0.15), (1.05, 0.6), (0.55, 0.8), (0.43, 1.5), (0.35, 2), (0.28, 2.45), (0, 2.5)]
    mesh = Mesh().lathe(profile, [BLACK, low, low, low, high, low, low], sides=12)
    top = [(0.3, 2.75), (0.3, 3.2), (0, 3.2)] if low is RED else [(0, 2.75), (0.36, 2.75), (0, 3.2)]
    return mesh.lathe(top, high).tubes([(0, 0, 2.4), (0, 0, 2.8)], 0.06, BLACK)


SHIPS: dict[str, Callable[[np.random.Generator], Mesh]] = {
    "container ship": container_ship,
    "ferry": ferry,
    "tug": tug,
    "sailing boat": sailing_boat,
    "motor boat": motor_boat,
}
