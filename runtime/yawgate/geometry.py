"""Boxes and angles. Lengths are in pixels, and angles in degrees."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

Floats: TypeAlias = NDArray[np.floating[Any]]
Pixels: TypeAlias = NDArray[np.uint8]
"""An image: gray (h, w), or color (h, w, 3 or 4)."""
Angle = TypeVar("Angle", float, Floats)

MAX_COORDINATE = 1e6
"""In pixels: far beyond any image, and still exact enough in float32."""
MIN_SAME_HEAD_INTERSECTION = 0.35
"""A fraction of the larger box. Two heads that intersect more would occlude each other."""


class Box(NamedTuple):
    """A rectangle in pixels; `x, y` is its top left corner."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def from_center(cls, x: float, y: float, size: float) -> "Box":
        """Return the square with the center `x, y` and the side `size`."""
        return cls(x - size / 2, y - size / 2, size, size)

    @classmethod
    def from_values(cls, values: Iterable[float], name: str = "box") -> "Box":
        """Return a caller's x, y, w, h as a box, or raise an InputError that calls it `name`."""
        try:
            box = cls(*map(float, values))
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"the {name} must be four numbers: x, y, w, h") from None
        if not all(abs(value) < MAX_COORDINATE for value in box) or min(box.w, box.h) <= 0:
            raise InputError(f"the {name} must be finite, with a positive width and height")
        return box

    @classmethod
    def from_frame(cls, frame: Pixels) -> "Box":
        """Return the box that covers all of `frame`."""
        return cls(0, 0, frame.shape[1], frame.shape[0])

    def check_inside(self, frame: Pixels, name: str = "box") -> None:
        """Raise an InputError that calls this box `name`, unless it intersects `frame`."""
        bounds = Box.from_frame(frame)
        if not self.compute_intersection(bounds):
            raise InputError(f"the {name} lies outside the {bounds.w}x{bounds.h} image")

    @property
    def center(self) -> tuple[float, float]:
        """The x and y of the center."""
        x, y, w, h = self
        return x + w / 2, y + h / 2

    def to_square(self) -> "Box":
        """Return the square with this box's center and its longer side."""
        return Box.from_center(*self.center, max(self.w, self.h))

    def body(self) -> "Box":
        """Return the region in which the body under this head box may be."""
        return Box(self.x - 1.1 * self.w, self.y + 0.9 * self.w, 3.2 * self.w, 8 * self.w)

    def contains(self, x: float, y: float) -> bool:
        """Return whether the point `x, y` is inside the box or on its edge."""
        return self.x <= x <= self.x + self.w and self.y <= y <= self.y + self.h

    def compute_intersection(self, other: "Box") -> float:
        """Return the area that the two boxes have in common."""
        x, y, w, h = self
        left, top, width, height = other
        if x >= left + width or left >= x + w or y >= top + height or top >= y + h:
            return 0.0
        return (min(x + w, left + width) - max(x, left)) * (min(y + h, top + height) - max(y, top))

    def compute_overlap(self, other: "Box") -> float:
        """Return the intersection as a fraction of the smaller box."""
        return self.compute_intersection(other) / min(self.w * self.h, other.w * other.h)

    def apply_correction(self, right: float, down: float, log_scale: float) -> "Box":
        """Return this square shifted by `right` and `down` box sizes, and then scaled."""
        x, y, size, _ = self
        scaled = size * math.exp(log_scale)
        inset = (size - scaled) / 2
        return Box(x + right * size + inset, y + down * size + inset, scaled, scaled)


def compute_box_distance(a: Box, b: Box) -> float:
    """Return the length of the correction from square `a` to square `b`: shift and log scale."""
    (x, y, size, _), (to_x, to_y, to_size, _) = a, b
    growth = (to_size - size) / 2
    return math.hypot(
        (to_x + growth - x) / size, (to_y + growth - y) / size, math.log(to_size / size)
    )


def is_same_head(a: Box, b: Box) -> bool:
    """Return whether two squares intersect too much to be on different heads."""
    area = a.compute_intersection(b)
    return area > 0 and area > MIN_SAME_HEAD_INTERSECTION * max(a.w, b.w) ** 2


def wrap_angle(angle: Angle) -> Angle:
    """Return the same angle in (-180, 180]."""
    return 180 - (180 - angle) % 360


def compute_angle(x: float, y: float) -> float:
    """Return the angle of the vector `x, y`, in (-180, 180]."""
    return wrap_angle(math.degrees(math.atan2(y, x)))


def compute_nose_vector(yaw: ArrayLike, pitch: ArrayLike) -> Floats:
    """Return unit vectors (toward the camera, to image right, up), along the last axis."""
    y, p = np.radians(np.asarray(yaw)), np.radians(np.asarray(pitch))
    return np.stack([np.cos(p) * np.cos(y), np.cos(p) * np.sin(y), np.sin(p) + 0 * y], axis=-1)


def compute_yaw(points: Floats) -> Floats:
    """Return the yaw of nose vectors, or of their first two components."""
    yaws: Floats = np.degrees(np.arctan2(points[..., 1], points[..., 0]))
    return yaws
