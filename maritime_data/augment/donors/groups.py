"""What moves as one: an object alone, a rider with the bicycle, or signs with their pole."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ...dataset import ClassTable, Object, Sample
from ...dataset.boxes import enclose, intersect, shared_areas
from ...geometry.stance import Stance, pixels_in, stance_of

MAX_MEMBERS = 6


class ObjectGroup(NamedTuple):
    members: tuple[Object, ...]
    """The first gives it its class."""
    stance: Stance
    """Of all members together."""
    complete: bool
    """False for a rider with no bicycle in view, or a sign with no pole down to the ground."""


def find_groups(sample: Sample, classes: ClassTable, stances: Sequence[Stance]) -> list[ObjectGroup]:
    """One group for each stance. The sample's objects must include its regions."""
    roles = {entry.name: entry.role for entry in classes}
    things = [item for item in sample.objects if classes[item.label].kind == "thing" and item.rle]
    riders = [item for item in things if roles[item.label] == "rider"]
    mounts = [item for item in things if roles[item.label] == "mount"]
    seats = {
        rider.id: max(mounts, key=lambda mount: _contact(rider, mount), default=None) for rider in riders
    }
    pairs = [(rider, mount) for rider in riders if (mount := seats[rider.id]) and _contact(rider, mount)]
    partners = _partners([item for item in things if roles[item.label] in (None, "person")])
    pairs += _unnamed_riders(things, partners, roles)
    paired = {item.id for pair in pairs for item in pair}
    furniture = [item for item in things if roles[item.label] in ("pole", "mounted")]
    has_poles = "pole" in roles.values()

    groups = []
    for stance in stances:
        item, role = stance.item, roles[stance.item.label]
        members, complete = [item], True
        if role in ("rider", "mount") or item.id in paired:
            mount = next((mount for rider, mount in pairs if item.id in (rider.id, mount.id)), None)
            team = [mount, *(rider for rider, seat in pairs if seat is mount)] if mount else []
            members += [other for other in team if other.id != item.id]
            complete = bool(team) or role == "mount" or not classes.ids_with_role("mount")
        elif role == "mounted" and has_poles:
            members = _connected(item, furniture)
            complete = _is_signpost(members, roles)
        elif stance.whole:
            complete = not partners.get(item.id)
        if len(members) > 1 and complete:
            box, ids = enclose(*(member.box for member in members)), {member.id for member in members}
            together = item.with_mask(np.logical_or.reduce([pixels_in(box, m) for m in members]), *box[:2])
            others = [o for o in things if o.id not in ids and intersect(_around(o), box)]
            stance = stance_of(
                together or item, others, sample, classes, float(any(m.crowd for m in members))
            )
        groups.append(ObjectGroup(tuple(members), stance, complete))
    return groups


def _around(item: Object) -> tuple[int, int, int, int]:
    x0, y0, x1, y1 = item.box
    return x0 - 1, y0 - 1, x1 + 1, y1 + 1


def _contact(a: Object, b: Object) -> int:
    """Pixels of `b` that lie in or beside `a`."""
    if not intersect(_around(a), b.box) or not (box := intersect(_around(a), _around(b))):
        return 0
    beside = cv2.dilate(pixels_in(box, a).view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
    return int(np.count_nonzero(beside & pixels_in(box, b)))


def _entangled(item: Object, other: Object) -> bool:
    """Whether two regions may be a rider and a motorcycle, in a dataset with no classes for those."""
    alike = max(item.width, other.width) < 3 * min(item.width, other.width)
    level = abs(item.box[3] - other.box[3]) < 0.6 * max(item.height, other.height)
    return (
        other.label != item.label
        and alike
        and level
        and _contact(item, other) > 0.25 * (item.width + item.height)
    )


def _partners(things: Sequence[Object]) -> dict[int, list[Object]]:
    """By id, what each of the regions among them is entangled with."""
    boxes, found = np.array([item.box for item in things]).reshape(-1, 4), {}
    for item in (item for item in things if item.origin == "component"):
        near = (things[k] for k in np.flatnonzero(shared_areas([_around(item)], boxes)).tolist())
        found[item.id] = [other for other in near if _entangled(item, other)]
    return found


def _unnamed_riders(
    things: Sequence[Object], partners: Mapping[int, Sequence[Object]], roles: Mapping[str, str | None]
) -> Iterator[tuple[Object, Object]]:
    """Each region with the one that it sits on, where no classes name riders and their mounts."""
    for rider in things:
        mounts = [o for o in partners.get(rider.id, ()) if o.origin == "component" and not roles[o.label]]
        if len(mounts) == 1 and _sits_on(rider, mounts[0]):
            yield rider, mounts[0]


def _sits_on(rider: Object, mount: Object) -> bool:
    """Whether the two make one upright figure. A bus behind a walker is too wide, and a crowd lopsided."""
    (left, top, right, bottom), (x0, y0, x1, y1) = rider.box, mount.box
    width, lean = max(right, x1) - min(left, x0), abs(left + right - x0 - x1) / 2
    upright = top < y0 and bottom < y1 and width <= y1 - top
    return upright and rider.width <= 1.6 * mount.width and lean <= 0.2 * width


def _connected(first: Object, pool: Sequence[Object]) -> list[Object]:
    members, rest = [first], {item.id: item for item in pool if item.id != first.id}
    for member in members:
        if len(members) > MAX_MEMBERS:
            break
        x0, y0, x1, y1 = member.box
        near = [
            o
            for o in rest.values()
            if o.box[0] <= x1 and x0 <= o.box[2] and o.box[1] <= y1 and y0 <= o.box[3]
        ]
        members += [rest.pop(other.id) for other in near if _contact(member, other)]
    return members


def _is_signpost(members: Sequence[Object], roles: Mapping[str, str | None]) -> bool:
    """Whether signs and poles form one slender post, with bare pole beneath the lowest sign."""
    x0, y0, x1, y1 = enclose(*(member.box for member in members))
    lowest_sign = max(member.box[3] for member in members if roles[member.label] == "mounted")
    return len(members) <= MAX_MEMBERS and y1 - lowest_sign >= 0.3 * (y1 - y0) and x1 - x0 <= 0.6 * (y1 - y0)
