"""Corrects a head's pose for the line of sight, which a wide lens rotates across the frame."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import TypeVar

import numpy as np

from ..errors import InputError
from ..geometry import Floats

MIN_FOV_DEG, MAX_FOV_DEG = 10, 180
MIN_PROJECTION = 0.1
"""Within a degree of an equidistant fisheye, whose `projection` of 0 would divide by zero."""
MAX_PROJECTED_FOV_DEG = 170
"""Of `projection * fov`. The image of a 180 degree field would be infinitely wide."""
_MAX_RECTILINEAR_FOV_DEG, _PROJECTION_PER_DEG = 120, 1 / 80
"""Wider lenses are made with barrel distortion: by default, a 160 degree one is stereographic."""
_MIN_RADIUS = 1e-9
"""Avoids 0 / 0 at the center of the frame."""

Value = TypeVar("Value", float, Floats)


@dataclass(frozen=True)
class Lens:
    """A lens whose image radius is proportional to tan(projection * angle from the axis)."""

    fov: float
    """The horizontal field of view of the upright frame, in degrees."""
    projection: float
    """1 is rectilinear, 0.5 is stereographic, and smaller values approach an equidistant lens."""

    def __post_init__(self) -> None:
        _check_fov(self.fov)
        limit = min(1, MAX_PROJECTED_FOV_DEG / self.fov)
        if not MIN_PROJECTION <= self.projection <= limit:
            raise InputError(
                f"projection must be from {MIN_PROJECTION} to {limit:.3g}, not {self.projection:g}"
            )

    @classmethod
    def from_fov(cls, fov: float) -> "Lens":
        """Return the typical lens of `fov` degrees. Raises InputError if it is out of range."""
        _check_fov(fov)
        return cls(float(fov), 1 - _PROJECTION_PER_DEG * max(0, fov - _MAX_RECTILINEAR_FOV_DEG))

    def rotate_to_axis(
        self, toward: Value, right: Value, up: Value, x: Value, y: Value
    ) -> tuple[Value, Value, Value]:
        """Return a nose vector as it would be seen at the center of the frame.

        The head is at `x`, `y`, in half widths of the frame to the right of and above its center.
        The arguments are all floats, or all arrays.
        """
        functions = np if isinstance(x, np.ndarray) else math  # numpy is slow on single numbers
        arctan = np.arctan if isinstance(x, np.ndarray) else math.atan
        radius = functions.hypot(x, y) + _MIN_RADIUS
        edge = math.tan(math.radians(self.projection * self.fov / 2))
        angle = arctan(radius * edge) / self.projection
        cos, scale = functions.cos(angle), functions.sin(angle) / radius
        radial = (x * right + y * up) * scale
        shift = (toward + radial / (1 + cos)) * scale
        return cos * toward + radial, right - x * shift, up - y * shift


def _check_fov(fov: float) -> None:
    if not isinstance(fov, Real) or not MIN_FOV_DEG <= fov <= MAX_FOV_DEG:
        raise InputError(f"fov must be from {MIN_FOV_DEG} to {MAX_FOV_DEG} degrees, not {fov!r}")
