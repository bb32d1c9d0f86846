"""Combines the two measurements of the up vector by their precision.

The ellipse is precise at steep tilts, but insensitive to small ones and to the sign. So up vectors
are drawn from the pitch's distribution, and weighted by the ellipse's likelihood.
"""

import math
from typing import NamedTuple

import numpy as np

from ..geometry import Floats
from .angle import SIGMAS_90, Angle
from .elongation import Elongation

_ELLIPSE_ERROR_DOF = 4
"""Of the t distribution of the ellipse's error. A user's model can give any ellipse, while its
pitch is still the encoder's, so in a gross conflict the pitch must dominate."""
_CONFLICT_CHI_SQUARED = 9.21
"""With two degrees of freedom, consistent measurements exceed it once in a hundred."""


class UpEstimate(NamedTuple):
    """The camera's tilt and roll, and how each measurement contributed."""

    tilt: Angle
    roll: Angle
    tilt_from_pitch: Angle
    tilt_from_ellipse: Angle | None = None
    ellipse_weight: float = 0.0
    """From 0 to 1: the ellipse's fraction of the precision of `tilt`."""
    conflict: bool = False
    """Whether the two disagree by more than their errors explain. The intervals then span both."""


def compute_up_vector(tilt: Floats | float, roll: Floats | float) -> Floats:
    """Return the up vector as (toward the camera, image right, image up), along the last axis."""
    t, r = np.radians(tilt), np.radians(roll)
    return np.stack([np.sin(t), np.cos(t) * np.sin(r), np.cos(t) * np.cos(r)], axis=-1)


def estimate_up_vector(
    draws: Floats, elongation: Elongation | None, shared_sigma_deg: float
) -> UpEstimate:
    """Weight the pitch's `draws` of (tilt, roll) by the ellipse's `elongation`.

    `shared_sigma_deg` is the error that both measurements have in common.
    """

    def to_angle(mean: float, variance: float) -> Angle:
        return Angle.from_margin(float(mean), SIGMAS_90 * math.sqrt(variance + shared_sigma_deg**2))

    pitch_tilt, pitch_roll = map(to_angle, draws.mean(axis=0), draws.var(axis=0))
    if elongation is None:
        return UpEstimate(pitch_tilt, pitch_roll, pitch_tilt)

    chi_squared = elongation.compute_chi_squared(compute_up_vector(*draws.T))
    weights = (1 + chi_squared / _ELLIPSE_ERROR_DOF) ** -(_ELLIPSE_ERROR_DOF / 2 + 1)
    means = np.average(draws, axis=0, weights=weights)
    variances = np.average((draws - means) ** 2, axis=0, weights=weights)
    tilt, roll = map(to_angle, means, variances)
    ellipse_weight = max(0.0, float(1 - variances[0] / draws[:, 0].var()))

    # The two measurements conflict if no draw is consistent with both.
    offsets = draws - draws.mean(axis=0)
    pitch_chi_squared = np.sum(offsets @ np.linalg.inv(np.cov(draws.T)) * offsets, axis=1)
    conflict = bool((chi_squared + pitch_chi_squared).min() > _CONFLICT_CHI_SQUARED)
    ellipse_tilt = elongation.estimate_tilt(pitch_tilt.degrees, shared_sigma_deg)
    if conflict:
        tilt = tilt.extend_interval(pitch_tilt, ellipse_tilt)
        roll = roll.extend_interval(pitch_roll)
    return UpEstimate(tilt, roll, pitch_tilt, ellipse_tilt, ellipse_weight, conflict)
