"""Measures the up vector from the pitch: a turning nose stays in a horizontal plane."""

import math
from typing import NamedTuple

import numpy as np

from ..geometry import Floats
from .samples import normalize_noses
from .sectors import Sectors

GAIN_SIGMA = 0.06
"""How much the model's pitch gain differs between people."""
_DRAW_COUNT = 4000
"""Enough that the sampling moves a tilt by under 0.1 degrees."""
_NOD_SIGMA_DEG = 5.0
"""How much a person's pitch changes along a turn."""
_POSTURE_SIGMA_DEG = 4.0
"""How far up or down a person holds their head throughout. A full turn cancels it."""
_PITCH_ERROR_PER_SPREAD = 0.5
"""The model's error in pitch, over the yaw's spread. It is far larger on backs than on faces."""


class PitchPlane(NamedTuple):
    """A normal distribution of the plane: sin(pitch) = slopes @ (toward the camera, right)."""

    slopes: Floats
    covariance: Floats

    def predict_rise(self, nose: Floats) -> tuple[float, float]:
        """Return the mean and variance of a level head's sin(pitch), at the yaw of `nose`."""
        return float(nose[:2] @ self.slopes), float(nose[:2] @ self.covariance @ nose[:2])

    def add_measurement(self, other: "PitchPlane") -> "PitchPlane":
        """Return the combination with an independent measurement."""
        gain = self.covariance @ np.linalg.inv(self.covariance + other.covariance)
        slopes = self.slopes + gain @ (other.slopes - self.slopes)
        return PitchPlane(slopes, self.covariance - gain @ self.covariance)

    def add_level_nose(self, nose: Floats, sigma_deg: float) -> "PitchPlane":
        """Return the plane, given that the unit vector `nose` is level to within `sigma_deg`."""
        rise, variance = self.predict_rise(nose)
        noise = math.radians(sigma_deg) ** 2 / (1 - nose[2] ** 2)
        cross = self.covariance @ nose[:2]
        gain = cross / (variance + noise)
        slopes = self.slopes + gain * (nose[2] - rise)
        return PitchPlane(slopes, self.covariance - np.outer(gain, cross))

    def draw_angles(self, gain: float, gain_sigma: float) -> Floats:
        """Return draws of (tilt, roll) in degrees. `gain` is predicted pitch over true pitch."""
        draws = np.random.default_rng(0).standard_normal((_DRAW_COUNT // 2, 3))
        draws = np.vstack([draws, -draws])
        toward, right = (draws[:, :2] @ np.linalg.cholesky(self.covariance).T - self.slopes).T
        tilts = np.degrees(np.arctan2(toward, np.hypot(right, 1))) / gain
        tilts = np.clip(tilts * (1 + gain_sigma * draws[:, 2]), -89, 89)
        return np.column_stack([tilts, np.degrees(np.arctan(right))])


def fit_pitch_plane(sectors: Sectors, error_scale: Floats | float = 1.0) -> PitchPlane:
    """Fit the plane by generalized least squares.

    `error_scale` is each sector's error relative to that of one person's turn.
    """
    noses = normalize_noses(sectors.noses)  # the radius is the ellipse's evidence
    points, rise = noses[:, :2], noses[:, 2]
    errors_deg = np.hypot(_NOD_SIGMA_DEG, _PITCH_ERROR_PER_SPREAD * sectors.spreads)
    errors = np.radians(errors_deg) * error_scale
    noise = np.outer(errors, errors) * sectors.correlation + math.radians(_POSTURE_SIGMA_DEG) ** 2
    precision = np.linalg.inv(noise)
    covariance = np.linalg.pinv(points.T @ precision @ points)
    slopes = covariance @ points.T @ precision @ rise
    # An error across a sloping plane is larger along the image's vertical, and a person who nods
    # more than expected leaves larger residuals still.
    inflation = max(1 + slopes @ slopes, np.var((rise - points @ slopes) / errors))
    return PitchPlane(slopes, inflation * covariance)
