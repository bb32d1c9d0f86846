"""Measures the up vector from the ellipse of the 2-D outputs, whose axis ratio is cos(tilt).

An *elongation* is the log axis ratio times the cosine and sine of twice the minor axis's angle.
Unlike a ratio and an angle, it is smooth near circles.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..ellipse.fit import Ellipse, fit_ellipse
from ..errors import EllipseError
from ..geometry import Floats
from .angle import SIGMAS_90, Angle
from .sectors import Sectors

_DRAW_COUNT = 4000
"""Enough that the sampling moves a bound by under 0.1 degrees."""
_SYSTEMATIC_SIGMA = 0.02
"""Of the log axis ratio: errors that look like an ellipse, and so leave the bootstrap no residual.
The 2-D output shrinks where the model is uncertain, as on backs."""
_MAX_CENTER_OFFSET = 0.6
"""In minor semi-axes from the origin. An ellipse further out has fitted a bent arc, not a turn."""


class Elongation(NamedTuple):
    """A normal distribution of an ellipse's elongation."""

    mean: Floats
    covariance: Floats

    def compute_chi_squared(self, ups: Floats) -> Floats:
        """Return its misfit to the image of a level circle, for each up vector (n, 3)."""
        doubled = 2 * np.arctan2(ups[:, 1], ups[:, 0])
        predicted = -np.log(ups[:, 2:]) * np.column_stack([np.cos(doubled), np.sin(doubled)])
        residuals = predicted - self.mean
        return np.asarray(np.sum(residuals @ np.linalg.inv(self.covariance) * residuals, axis=1))

    def estimate_tilt(self, sign: float, shared_sigma_deg: float) -> Angle:
        """Return the tilt by the ellipse alone, which cannot tell its `sign`."""
        random = np.random.default_rng(0)
        draws = _to_tilts(random.multivariate_normal(self.mean, self.covariance, _DRAW_COUNT))
        draws += random.normal(0, shared_sigma_deg, _DRAW_COUNT)
        low, high = np.percentile(draws, [5, 95]).tolist()
        if self.mean[0] < SIGMAS_90 * math.sqrt(self.covariance[0, 0]):
            low = -high  # consistent with a circle, for which the sign is undefined
        tilt = float(_to_tilts(self.mean))
        return Angle(tilt, low, high) if sign >= 0 else Angle(-tilt, -high, -low)


def fit_sector_ellipse(sectors: Sectors, intervals: bool = True) -> Ellipse | None:
    """Return the bootstrap fit to the sectors' 2-D outputs, or None if they determine none."""
    try:
        return fit_ellipse(sectors.noses[:, :2], intervals=intervals)
    except EllipseError:
        return None


def is_usable(ellipse: Ellipse) -> bool:
    """Whether the ellipse is well determined, and near enough to the origin to be a turn's."""
    is_centered = math.hypot(*ellipse.center) <= _MAX_CENTER_OFFSET * ellipse.minor
    return is_centered and not ellipse.poorly_determined


def measure_elongation(
    ellipse: Ellipse | None, sectors: Sectors, refits: Sequence[Ellipse] = ()
) -> Elongation | None:
    """Return the elongation of `ellipse`, the fit to `sectors`, or None if it is unusable.

    `refits` are fits to resampled visits, whose scatter adds to the covariance.
    """
    if ellipse is None or not ellipse.plausible or not is_usable(ellipse):
        return None
    elongations = _to_elongations([ellipse, *ellipse.plausible])
    # The bootstrap treats sectors as independent, but this many have one error in common.
    correlated_count = sectors.correlation.sum(axis=1).mean()
    covariance = correlated_count * np.cov(elongations.T) + _SYSTEMATIC_SIGMA**2 * np.eye(2)
    if refits:
        covariance += np.cov(_to_elongations([ellipse, *refits]).T)
    return Elongation(elongations[0], covariance)


def _to_elongations(fits: Sequence[Ellipse]) -> Floats:
    ratios, angles = np.array([(math.log(fit.major / fit.minor), fit.angle) for fit in fits]).T
    doubled = np.radians(2 * angles)
    return np.asarray(-ratios[:, None] * np.column_stack([np.cos(doubled), np.sin(doubled)]))


def _to_tilts(elongations: Floats) -> Floats:
    inclination = np.sqrt(1 - np.exp(-2 * np.linalg.norm(elongations, axis=-1)))
    toward = np.cos(np.arctan2(elongations[..., 1], elongations[..., 0]) / 2)
    return np.asarray(np.degrees(np.arcsin(inclination * toward)))
