"""What moves along a street or stands beside it, at real sizes. Each faces +x and stands on z = 0."""

import numpy as np

from .mesh import CLOTH, GLASS, LAMP, PAINT, Mesh, both_sides, circle, colours, cross, unit

_DARK, _METAL, _WHITE, _RED, _BLUE, _AMBER, _GREEN, _GLASS = colours(
    "17181b", "8e949a", "f2f2ee", "cf2420", "1856b4", "ffb020", "2be08a", "131b22"
)
_BODIES = colours("e9eaec", "b4b9bf", "24272d", "a51e22", "1e4686", "5d666f", "2f5f55", "d9a629", "e9eaec")
_TOPS = colours("c4362f", "2a5fa8", "e9e5da", "e0a62c", "2f7356", "30333b", "d86f35", "7a4a8c")
_TROUSERS = colours("24334f", "22242a", "5b5548", "3f5876", "a2957a")
_SKINS = colours("eec3a2", "d6a27c", "a8724e", "6e4630")
_HAIR = colours("231a14", "50341f", "b38b4d", "9a9a98")
_LEAVES = colours("4c7d2b", "5f8c2f", "3c6e33", "7f9631")
_BARK = colours("54432f")
_FACING = np.array([(0, 1, 0), (0, 0, 1)])  # the axes of a disc that faces +x
_SIDEWAYS = np.array([(1, 0, 0), (0, 0, 1)])


def car(rng: np.random.Generator) -> Mesh:
    """A saloon or a hatchback, 4.3 m long and 1.48 m tall."""
    paint = rng.choice(_BODIES)
    x = np.array([-2.15, -2.13, -1.95, -1.2, 0, 1.05, 1.75, 2.05, 2.15])[:, None]
    top = np.array([0.5, 0.88, 1.0, 1.0, 0.97, 0.95, 0.85, 0.72, 0.45])[:, None]
    half = np.array([0.76, 0.8, 0.86, 0.9, 0.9, 0.9, 0.86, 0.78, 0.68])[:, None]
    y = half * np.array([0.93, 1, 0.99, 0.9, 0.5, 0])
    z = 0.22 + (top - 0.22) * np.array([0, 0.35, 0.75, 0.97, 1.02, 1.03])
    mesh = Mesh().skin(both_sides(np.stack(np.broadcast_arrays(x, y, z), -1)), paint, PAINT)
    mesh.boxes((-2.16, -0.72, 0.2), (2.16, 0.72, 0.47), _DARK * 0.7 + paint * 0.2)

    tail, roof_end = (-1.6, -0.95) if rng.random() < 0.5 else (-2.03, -1.6)
    sill = np.array([(tail, 0.78, 0.97), (-0.3, 0.82, 0.95), (1.1, 0.78, 0.93)])
    eaves = np.array([(roof_end, 0.6, 1.42), (-0.3, 0.63, 1.44), (0.35, 0.6, 1.41)])
    rings = [np.concatenate([line, line[::-1] * (1, -1, 1), line[:1]]) for line in (sill, eaves)]
    mesh.skin(rings, _GLASS, GLASS)
    mesh.skin(
        both_sides([eaves, eaves * (1, 0.6, 1) + (0, 0, 0.035), eaves * (1, 0, 1) + (0, 0, 0.04)]),
        paint,
        PAINT,
    )
    mesh.tubes(both_sides(np.stack([sill, eaves], 1)), 0.045, paint, finish=PAINT)

    hubs = np.array([(-1.3, 0.91, 0.32), (1.35, 0.91, 0.32)])
    mesh.tubes(both_sides(np.stack([hubs, hubs - (0, 0.24, 0)], 1)), 0.32, _DARK, 12)
    mesh.disc(both_sides(hubs), _SIDEWAYS * 0.33, _DARK)
    mesh.disc(both_sides(hubs + np.array([0, 0.01, 0])), _SIDEWAYS * 0.2, _METAL + 0.15)
    for low, high, colour in (
        ((-2.16, 0.42, 0.72), (-2.0, 0.82, 0.86), _RED * 0.85),
        ((1.9, 0.42, 0.6), (2.11, 0.79, 0.73), _WHITE),
        ((-2.18, 0, 0.52), (-2.1, 0.26, 0.63), _WHITE * 0.8),
        ((2.1, 0, 0.34), (2.18, 0.26, 0.45), _WHITE * 0.8),
        ((2.0, 0, 0.52), (2.14, 0.37, 0.68), _DARK),
    ):
        mesh.boxes(both_sides(low), both_sides(high), colour, LAMP)
    return mesh.boxes(both_sides((0.75, 0.85, 0.97)), both_sides((0.85, 1.03, 1.08)), paint)


def _figure(
    rng: np.random.Generator, hip: np.ndarray, neck: np.ndarray, legs: np.ndarray, arms: np.ndarray
) -> Mesh:
    """Dress a skeleton. `legs` and `arms` are (2, 3, 3): left and right, three joints each."""
    top, trousers, skin, hair = (rng.choice(options) for options in (_TOPS, _TROUSERS, _SKINS, _HAIR))
    mesh = (
        Mesh().tubes(legs[:, :2], (0.098, 0.068), trousers, 6).tubes(legs[:, 1:], (0.068, 0.048), trousers, 6)
    )
    mesh.tubes(arms[:, :2], (0.058, 0.046), top, 6)
    mesh.tubes(arms[:, 1:], (0.046, 0.034), top if rng.random() < 0.6 else skin, 6)
    mesh.boxes(legs[:, 2] - (0.07, 0.05, 0.08), legs[:, 2] + (0.17, 0.05, 0), _DARK)
    spine = hip + np.array([-0.1, 0.35, 0.75, 0.93, 1.02])[:, None, None] * (neck - hip)
    section = circle(8) @ np.array([(0.68, 0, 0), (0, 1, 0)])
    mesh.skin(spine + np.array([0.195, 0.175, 0.205, 0.21, 0.05])[:, None, None] * section, top)
    head = [(0.045, 0), (0.05, 0.04), (0.088, 0.09), (0.1, 0.16), (0.08, 0.23), (0, 0.26)]
    return mesh.lathe(head, [skin, skin, skin, hair, hair], neck, sides=8, stretch=(1, 0.88))


def person(rng: np.random.Generator) -> Mesh:
    """Someone 1.72 m tall, in mid-stride."""
    step = rng.uniform(-0.32, 0.32)
    legs, arms = [], []
    for side in (1, -1):
        swing = side * step
        legs.append(
            [(0, side * 0.09, 0.92), (0.05 + swing * 0.55, side * 0.1, 0.5), (swing, side * 0.1, 0.08)]
        )
        arms.append(
            [(0, side * 0.2, 1.41), (-swing * 0.4, side * 0.25, 1.1), (0.08 - swing * 0.8, side * 0.25, 0.8)]
        )
    return _figure(rng, np.array([0, 0, 0.92]), np.array([0.02, 0, 1.46]), np.array(legs), np.array(arms))


def rider(rng: np.random.Generator) -> Mesh:
    """Someone seated on `bicycle`."""
    legs = [
        [(-0.22, 0.1, 0.98), (0.17, 0.15, 0.85), (0.02, 0.14, 0.48)],
        [(-0.22, -0.1, 0.98), (-0.02, -0.15, 0.6), (-0.16, -0.14, 0.23)],
    ]
    arms = both_sides([(0.02, 0.2, 1.42), (0.18, 0.26, 1.2), (0.4, 0.26, 1.04)])
    return _figure(rng, np.array([-0.22, 0, 1.0]), np.array([0.05, 0, 1.48]), np.array(legs), arms)


def bicycle(rng: np.random.Generator) -> Mesh:
    rear, front, crank, seat, head = (
        (-0.54, 0, 0.35),
        (0.54, 0, 0.35),
        (-0.08, 0, 0.3),
        (-0.24, 0, 0.92),
        (0.38, 0, 1.02),
    )
    rims = np.array([rear, front])[:, None] + circle(14) @ _SIDEWAYS * 0.32
    mesh = Mesh().tubes(np.stack([rims[:, :-1], rims[:, 1:]], 2), 0.032, _DARK)
    frame = [(rear, crank), (rear, seat), (crank, seat), (crank, head), (seat, head), (head, front)]
    mesh.tubes(frame, 0.028, rng.choice(_TOPS))
    return mesh.tubes([(0.4, -0.3, 1.03), (0.4, 0.3, 1.03)], 0.02, _DARK)


def pole(height: float, radius: float = 0.045) -> Mesh:
    return Mesh().lathe([(radius * 1.2, 0), (radius, height), (0, height)], _METAL * 0.75, sides=6)


def street_lamp() -> Mesh:
    arm = np.array([(0, 0, 6.9), (0.3, 0, 7.4), (0.9, 0, 7.65), (1.7, 0, 7.7)])
    lamp = pole(7, 0.07).tubes(np.stack([arm[:-1], arm[1:]], 1), 0.05, _METAL * 0.75)
    return lamp.boxes((1.5, -0.14, 7.6), (2.2, 0.14, 7.74), _METAL)


def traffic_sign(rng: np.random.Generator) -> Mesh:
    """A plate about 0.7 m across, whose top is 2.95 m up."""
    sign, centre, proud = Mesh(), np.array([0.07, 0, 2.6]), np.array([0.01, 0, 0])
    design = rng.integers(4)
    if design == 0:  # give way
        corners = np.array([(0, -0.42, 0.23), (0, 0.42, 0.23), (0, 0, -0.47), (0, 0, -0.47)])
        centre += (0, 0, 0.12)
        return sign.add([centre + corners, centre + proud + corners * 0.62], [_RED, _WHITE], CLOTH)
    sign.disc(centre, _FACING * 0.35, _BLUE if design == 1 else _RED, CLOTH)
    if design == 1:  # straight on
        shaft = [(0, -0.05, -0.24), (0, 0.05, -0.24), (0, 0.05, 0.05), (0, -0.05, 0.05)]
        tip = [(0, -0.16, 0.04), (0, 0.16, 0.04), (0, 0, 0.26), (0, 0, 0.26)]
        return sign.add(centre + proud + np.array([shaft, tip]), _WHITE, CLOTH)
    if design == 2:  # no entry
        return sign.boxes(centre - (0, 0.26, 0.06), centre + np.array([0.01, 0.26, 0.06]), _WHITE, CLOTH)
    return sign.disc(centre + proud, _FACING * 0.25, _WHITE, CLOTH)


def traffic_light(rng: np.random.Generator) -> Mesh:
    """A three-lamp head whose top is 3.5 m up."""
    head = Mesh().boxes((0.05, -0.18, 2.5), (0.28, 0.18, 3.5), _DARK)
    lamps = (
        np.array([_RED * 1.25, _AMBER, _GREEN])
        * np.where(np.arange(3) == rng.choice([0, 2]), 1, 0.2)[:, None]
    )
    return head.disc([(0.29, 0, z) for z in (3.3, 3.0, 2.7)], _FACING * 0.115, lamps, LAMP)


def tree(rng: np.random.Generator, sprays: int) -> Mesh:
    """A tree about 8 m tall, whose crown is made of `sprays` small patches of leaves."""
    clumps = unit(rng.standard_normal((11, 3))) * rng.uniform(0.5, 1, (11, 1)) * (1.6, 1.6, 1.9) + (0, 0, 5.4)
    mesh = Mesh().lathe([(0.22, 0), (0.16, 0.6), (0.12, 3.6)], _BARK, sides=6)
    mesh.tubes([[(0, 0, 3.1), clump] for clump in clumps[:6]], (0.09, 0.03), _BARK)
    outwards = unit(rng.standard_normal((sprays, 3)))
    centres = rng.choice(clumps, sprays) + outwards * rng.uniform(0.55, 1.05, (sprays, 1))
    normals = unit(outwards + rng.normal(0, 0.45, (sprays, 3)))
    across = unit(cross(normals, rng.standard_normal((sprays, 3)))) * 7.5 / np.sqrt(sprays)
    along = cross(normals, across) * 0.7
    brightness = rng.uniform(0.8, 1.15, (sprays, 1)) * (
        0.95 + 0.11 * (centres[:, 2:] - 5.4) + 0.15 * outwards[:, 2:]
    )
    leaves = centres[:, None] + np.stack([across, along, -across, -along], 1)
    return mesh.add(leaves, rng.choice(_LEAVES) * brightness, CLOTH)
