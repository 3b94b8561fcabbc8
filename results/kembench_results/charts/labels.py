"""Places the names of a scatter's points so that none covers another, a point or an error bar."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kembench_results.analysis.screening import Floats, Mask

Box = tuple[float, float, float, float]  # Left, bottom, right and top, in points.

HEIGHT = 8.5
NEAR = 3.5  # A label that stands further from its point is joined to it by a line.
STEP = 5
# Beside the point first, then over and under it, then in between.
ANGLES = (0, 180, 90, 270, 45, 135, 315, 225, 22, 158, 338, 202, 68, 112, 292, 248)


class Spot(NamedTuple):
    """Where a label is, relative to its point. It extends from there in the directions `across` and `up`."""

    dx: float
    dy: float
    across: int  # -1 to the left, 0 centred, 1 to the right.
    up: int

    @property
    def far(self) -> bool:
        return math.hypot(self.dx, self.dy) > NEAR + 1


def place(
    points: Sequence[tuple[float, float]],
    widths: Sequence[float],
    marks: Sequence[Box],
    area: Box,
    furthest: float,
) -> list[Spot | None]:
    """Returns the nearest free spot for each point's label, or None if none is within `furthest` points."""
    directions = [(math.cos(math.radians(angle)), math.sin(math.radians(angle))) for angle in ANGLES]
    spots = [
        Spot(distance * cos, distance * sin, round(1.25 * cos), round(1.25 * sin))
        for distance in np.arange(NEAR, furthest, STEP).tolist()
        for cos, sin in directions
    ]
    offsets, sides = np.array(spots)[:, :2], np.array(spots)[:, 2:]
    distances = np.hypot(*offsets.T)
    centres = np.array(points)
    dots = np.hstack([centres - 2.4, centres + 2.4])
    taken, labels = np.vstack([dots, np.reshape(marks, (-1, 4))]), np.zeros((0, 4))
    found: list[Spot | None] = [None] * len(points)
    # The points with the most neighbours have the fewest choices, so they choose first.
    crowding = (np.linalg.norm(centres[:, None] - centres, axis=2) < 30).sum(axis=1)
    for index in np.argsort(-crowding, kind="stable").tolist():
        size, ends = np.array([widths[index], HEIGHT]), centres[index] + offsets
        boxes = np.hstack([ends + (sides - 1) * size / 2, ends + (sides + 1) * size / 2])
        inside = (boxes[:, :2] >= area[:2]).all(axis=1) & (boxes[:, 2:] <= area[2:]).all(axis=1)
        # A label with no line must be nearer to its own point than to any other.
        others = np.delete(dots, index, axis=0) + np.array([-2, -2, 2, 2])
        unclear = (distances <= NEAR + 1) & _overlaps(boxes, others)
        for choice in np.flatnonzero(inside & ~unclear & ~_overlaps(boxes, taken)).tolist():
            line = np.linspace(centres[index], ends[choice], int(distances[choice] / 2) + 2)[1:-1]
            line = np.hstack([line - 0.5, line + 0.5])
            if not _overlaps(line, labels).any():
                found[index] = spots[choice]
                labels = np.vstack([labels, boxes[choice]])
                taken = np.vstack([taken, boxes[choice] + np.array([-1.5, 0, 1.5, 0]), line])
                break
    return found


def _overlaps(boxes: Floats, others: Floats) -> Mask:
    """Returns, for each of the boxes, whether it overlaps any of the others."""
    one, other = boxes[:, None], others[None]
    across = (one[..., 0] < other[..., 2]) & (other[..., 0] < one[..., 2])
    up = (one[..., 1] < other[..., 3]) & (other[..., 1] < one[..., 3])
    return np.asarray((across & up).any(axis=1))
