"""Labels the frames of a turn from a model's predictions, with the keyframes as anchors.

People start and stop slowly, so a constant speed between keyframes overstates small yaws. The
predictions give the true speed. They are smoothed over time, and then shifted where they miss a
keyframe by more than its tolerance.
"""

import numpy as np
from numpy.typing import NDArray

from yawgate.geometry import Floats, wrap_angle

from .tables import Turn

_FRAME_TOLERANCE = 3
"""Frames by which a keyframe may be wrong."""
_ANGLE_TOLERANCE = 1.0
"""Degrees, in addition. A key view cannot be chosen more exactly by eye."""
_KEYFRAME_SPREAD = 15.0
"""Degrees. A keyframe counts as a prediction this uncertain, so it outweighs only poor ones."""
_SMOOTHING_PENALTY = 25.0
"""A prediction is averaged over (penalty x spread²) ** 1/4 degrees: 5° at a spread of 5."""
_REWEIGHTING_ROUNDS = 3
"""Of down-weighting outliers. More change nothing."""
_KEY_ANGLES = np.arange(4) * 90.0


def estimate_turn_yaws(
    turn: Turn, frames: NDArray[np.int64], yaws: Floats, spreads: Floats
) -> Floats:
    """Return the yaw at each of `frames`, unwrapped (0 to ±360), from their predictions."""
    keyframes = np.array(sorted(turn.keyframes.values()))
    # A prediction is unwrapped to its quadrant, and ignored if it is far outside it.
    quadrant_center = 90.0 * np.searchsorted(keyframes, frames, "right") - 45
    offset = wrap_angle(turn.direction * yaws - quadrant_center)
    angles = np.concatenate([quadrant_center + offset, _KEY_ANGLES])
    scales = np.concatenate(
        [np.where(np.abs(offset) < 90, spreads, np.inf), [_KEYFRAME_SPREAD] * 4]
    )

    grid, grid_index = np.unique(np.concatenate([frames, keyframes]), return_inverse=True)
    degrees_per_frame = 90 / np.median(np.diff(keyframes))
    curve = _smooth(grid * degrees_per_frame, grid_index, angles, scales)

    shifts = [
        _compute_shift(grid, curve, *key)
        for key in zip(keyframes.tolist(), _KEY_ANGLES, strict=True)
    ]
    if turn.end:  # the front is seen twice, so it moves only as far as both views agree
        shifts[0] = float(np.median([0, shifts[0], _compute_shift(grid, curve, turn.end, 360)]))
    curve += np.interp(curve, np.interp(keyframes, grid, curve), shifts, period=360)
    labels: Floats = turn.direction * curve[grid_index[: len(frames)]]
    return labels


def _smooth(times: Floats, time_index: NDArray[np.intp], angles: Floats, scales: Floats) -> Floats:
    """Return a robust Whittaker (1923) smoothing, at `times`, of `angles` with error `scales`."""
    steps, spans = np.diff(times), np.gradient(times)
    slopes = np.diff(np.eye(len(times)), axis=0) / steps[:, None]
    curvatures = np.diff(slopes, axis=0) / np.sqrt(spans[1:-1, None])
    penalty = _SMOOTHING_PENALTY * curvatures.T @ curvatures
    weight = prior_weight = np.median(spans) / scales**2
    for _ in range(_REWEIGHTING_ROUNDS + 1):
        matrix = penalty + np.diag(np.bincount(time_index, weight))
        curve: Floats = np.linalg.solve(matrix, np.bincount(time_index, weight * angles))
        weight = prior_weight / (1 + ((angles - curve[time_index]) / scales) ** 2) ** 2
    return curve


def _compute_shift(frames: NDArray[np.int64], curve: Floats, keyframe: int, angle: float) -> float:
    """Return the smallest shift with which `curve` passes `angle` near `keyframe`."""
    before, at, after = np.interp(keyframe + _FRAME_TOLERANCE * np.array([-1, 0, 1]), frames, curve)
    tolerance = max(abs(at - before), abs(after - at)) + _ANGLE_TOLERANCE
    return float(angle - np.clip(angle, at - tolerance, at + tolerance))
