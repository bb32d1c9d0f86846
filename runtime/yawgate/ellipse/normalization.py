"""Validates a caller's points, and moves them to the coordinates in which the fits are stable."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import EllipseError
from ..geometry import Floats
from . import conics
from .conics import PARAMETER_COUNT, Points

MAX_POINTS = 1_000_000
"""Far more than the edge of any image has, and still under a gigabyte of memory."""
FLAT_TOLERANCE = 1e-6
"""In RMS radii of the points, or as a roundness: thinner than a fit can resolve."""
_RELATIVE_ROUNDING = 1e-14
"""Of a coordinate's size: what a few steps of arithmetic lose."""


class NormalizedPoints:
    """The points centered, scaled, rotated to their principal axes and sorted.

    Fits to them, random draws included, follow any shift, rotation, scaling or reordering.
    """

    def __init__(self, points: Points) -> None:
        points = np.sort(points)
        self.distinct_count = 1 + int(np.count_nonzero(np.diff(points))) if len(points) else 0
        if self.distinct_count < PARAMETER_COUNT:
            raise EllipseError(f"fewer than 5 distinct points ({self.distinct_count})")
        self.origin = points.mean()
        max_radius = np.abs(points - self.origin).max()
        z = (points - self.origin) / max_radius
        unit = np.sqrt(np.mean(np.abs(z) ** 2)) * np.exp(0.5j * np.angle((z * z).sum()))
        self.unit, z = unit * max_radius, z / unit
        self.points: Points = z[np.argsort(np.abs(z), kind="stable")]
        tolerance = FLAT_TOLERANCE + _RELATIVE_ROUNDING * abs(self.origin) / max_radius
        if np.abs(z.imag).max() < tolerance:
            raise EllipseError("the points lie on one line")

    def to_parameters(self, shapes: Floats) -> Floats:
        """Center x, center y, major, minor and angle, in the caller's coordinates."""
        center, major, minor, angle = conics.to_axes(shapes)
        center, scale = center * self.unit + self.origin, abs(self.unit)
        degrees = np.degrees(angle + np.angle(self.unit)).round(9) % 180
        return np.array([center.real, center.imag, major * scale, minor * scale, degrees]).T


def to_complex_points(points: ArrayLike) -> Points:
    """Return x + iy. Raises EllipseError unless `points` are finite pairs of numbers."""
    try:
        array = np.asarray(points, float)
    except (TypeError, ValueError):
        raise EllipseError("the points must be pairs of numbers") from None
    if array.shape[1:] not in ((2,), (1, 2)) and array.size:  # OpenCV's contours are (n, 1, 2)
        raise EllipseError(f"the points must have the shape (n, 2), not {array.shape}")
    array = array.reshape(-1, 2)
    if len(array) > MAX_POINTS:
        raise EllipseError(f"more than the limit of {MAX_POINTS:,} points")
    if not np.isfinite(array).all():
        index = np.isfinite(array).all(axis=1).argmin()
        raise EllipseError(f"point {index + 1} has a non-finite coordinate")
    return np.asarray(array[:, 0] + 1j * array[:, 1])
