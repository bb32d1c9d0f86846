"""Builds the mapping from a camera's angles to the door's, from measured or given extrinsics.

The up vector predicts the ellipse of a turn. Where the fitted ellipse departs from that by more
than one person's errors could explain, the model is biased, and the mapping follows the fit.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..ellipse.fit import Ellipse
from ..errors import CalibrationError, InputError
from ..geometry import Floats, compute_yaw, wrap_angle
from .angle import Angle
from .elongation import is_usable
from .sectors import Sectors
from .up_vector import UpEstimate, compute_up_vector

MAX_TILT_DEG = 65
"""From higher up, a camera sees no faces."""
MAX_SIDE_ANGLE_DEG = 80
"""From further to the side, a camera does not see the face of a visitor who faces the door."""
_RADIUS_SIGMA = 0.06
"""Relative to the radius: how far one person's errors take the 2-D output off its ellipse."""
_BIAS_CHI_SQUARED = 11.07
"""The 95th percentile, for the five parameters of an ellipse."""


class Extrinsics(NamedTuple):
    """The fields of a `Calibration` that describe how the camera is mounted."""

    up: Floats
    center: Floats
    to_circle: Floats
    report: dict[str, Any]


class Measurements(NamedTuple):
    """What a turn, or a set of visits, has measured."""

    sectors: Sectors
    ellipse: Ellipse | None
    """The fit to `sectors`."""
    up: UpEstimate
    front: Floats
    """The nose vector of a head that faces the door."""
    side_margin_deg: float
    """Half the width of a 90% interval on the yaw of `front`."""


def compute_given_extrinsics(side_angle: float, tilt: float) -> Extrinsics:
    """Return the exact mapping for angles in degrees. Raises InputError if one is out of range."""
    limits = ("side angle", side_angle, MAX_SIDE_ANGLE_DEG), ("tilt", tilt, MAX_TILT_DEG)
    for name, value, limit in limits:
        if not abs(value) <= limit:
            raise InputError(f"the {name} must be from -{limit} to {limit}, not {value:g}")
    up = compute_up_vector(tilt, 0)
    to_circle = _make_rotation(-side_angle) @ np.linalg.inv(_predict_axes(up))
    angles = {"side_angle": side_angle, "tilt": tilt, "roll": 0.0}
    report = {name: {"degrees": value, "interval": None} for name, value in angles.items()}
    return Extrinsics(up, np.zeros(2), to_circle, report)


def estimate_extrinsics(measured: Measurements, pitch_gain: float, shrink: bool) -> Extrinsics:
    """Return the mapping for `measured`. Raises CalibrationError if the camera is too steep.

    With `shrink`, an angle that does not differ significantly from 0 is mostly left unapplied.
    """
    sectors, ellipse, estimate, front, side_margin = measured
    if abs(estimate.tilt.degrees) > MAX_TILT_DEG:
        raise CalibrationError(
            f"the camera seems tilted by more than {MAX_TILT_DEG} degrees: mount it lower, "
            "or further from where visitors stand"
        )

    def get_applied(angle: Angle) -> float:
        return angle.shrink_to_zero() if shrink else angle.degrees

    # The report has the true tilt, but the mapping applies to the pitch as the model predicts it.
    up = compute_up_vector(pitch_gain * get_applied(estimate.tilt), get_applied(estimate.roll))
    center, level_axes = np.zeros(2), _predict_axes(up)
    axes, bias_weight = level_axes, 0.0
    if ellipse and is_usable(ellipse):
        bias_weight = _compute_bias_weight(ellipse, level_axes, sectors)
        center = bias_weight * np.array(ellipse.center)
        axes = level_axes + bias_weight * (_compute_axes(ellipse) - level_axes)
    to_circle = np.linalg.inv(axes)

    # Side angles count from the optical axis, projected onto the horizontal plane.
    axis_yaw = float(compute_yaw(np.linalg.solve(level_axes, ([1, 0, 0] - up[0] * up)[:2])))
    door_yaw = float(compute_yaw(to_circle @ ((front - (front @ up) * up)[:2] - center)))
    side_angle = Angle.from_margin(wrap_angle(door_yaw - axis_yaw), side_margin)
    report = {
        "side_angle": side_angle.to_dict(),
        "tilt": estimate.tilt.to_dict(),
        "roll": estimate.roll.to_dict(),
        "tilt_from_pitch": estimate.tilt_from_pitch.to_dict(),
        "tilt_from_ellipse": estimate.tilt_from_ellipse and estimate.tilt_from_ellipse.to_dict(),
        "conflict": estimate.conflict,
        "ellipse": ellipse and ellipse.to_dict(),
        "ellipse_weight": round(estimate.ellipse_weight, 2),
        "bias_correction": round(bias_weight, 2),
    }
    to_door = _make_rotation(-axis_yaw - get_applied(side_angle))
    return Extrinsics(up, center, to_door @ to_circle, report)


def _compute_bias_weight(ellipse: Ellipse, expected_axes: Floats, sectors: Sectors) -> float:
    """From 0 to 1: how much of its departure from `expected_axes` the points support."""
    points = sectors.noses[:, :2]
    before = np.linalg.norm(np.linalg.solve(expected_axes, points.T), axis=0)
    centered = points - ellipse.center
    after = np.linalg.norm(np.linalg.solve(_compute_axes(ellipse), centered.T), axis=0)
    precision = np.linalg.inv(max(_RADIUS_SIGMA, float(after.std())) ** 2 * sectors.correlation)
    before, after = before / before.mean() - 1, after - 1  # size alone changes no angle
    gain = float(before @ precision @ before - after @ precision @ after)
    return 1 - _BIAS_CHI_SQUARED / gain if gain > _BIAS_CHI_SQUARED else 0.0


def _make_rotation(degrees: float) -> Floats:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def _compute_axes(ellipse: Ellipse) -> Floats:
    """The symmetric matrix that maps the unit circle onto the ellipse."""
    rotation = _make_rotation(ellipse.angle)
    return np.asarray(rotation * [ellipse.major, ellipse.minor] @ rotation.T)


def _predict_axes(up: Floats) -> Floats:
    """That matrix for the horizontal unit circle, projected along the image's vertical."""
    return np.asarray(np.eye(2) - np.outer(up[:2], up[:2]) / (1 + up[2]))
