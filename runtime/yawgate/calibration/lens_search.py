"""Selects the lens under which visitors at different positions face the same direction."""

from typing import NamedTuple

import numpy as np

from .angle import Angle
from .door_direction import DoorDirection, Stops, fit_door_direction
from .lens import MAX_FOV_DEG, MAX_PROJECTED_FOV_DEG, Lens

_MIN_VISITS = 6
"""Facing the door. Some lens aligns any two or three visitors by chance."""
_MIN_LOG_LIKELIHOOD_GAIN = 4.0
"""Half of chi-squared: a parameter that explains nothing gains this much once in 200 times."""
_FOV_STEP_DEG = 5
_FOVS_DEG = np.arange(30, MAX_FOV_DEG + 1, _FOV_STEP_DEG)
"""The step is near the standard error that a hundred visitors give."""
_PROJECTIONS = 1.0, 0.75, 0.5, 0.1
"""From rectilinear to equidistant."""


class LensFit(NamedTuple):
    """The door's direction under the selected lens."""

    direction: DoorDirection
    fov: Angle | None = None
    """Set if the field of view was estimated."""
    front_sigma_deg: float = 0.0
    """How far the uncertainty of that estimate moves `direction.front`."""


def select_lens(stops: Stops, given: Lens | None) -> LensFit:
    """Estimate the distortion of a `given` lens, or else the field of view, where significant."""
    default = fit_door_direction(stops, given)
    if stops.weights.any(axis=1).sum() < _MIN_VISITS:
        return LensFit(default)
    if given:
        lenses = [
            Lens(given.fov, k) for k in _PROJECTIONS if k * given.fov <= MAX_PROJECTED_FOV_DEG
        ]
    else:
        lenses = [Lens.from_fov(fov) for fov in _FOVS_DEG.tolist()]
    fits = [fit_door_direction(stops, lens) for lens in lenses]
    best = max(fits, key=lambda fit: fit.log_likelihood)
    gain = best.log_likelihood - default.log_likelihood
    if gain < _MIN_LOG_LIKELIHOOD_GAIN or best.visit_count < _MIN_VISITS:
        return LensFit(default)
    if given:
        return LensFit(best)

    posterior = np.exp([fit.log_likelihood - best.log_likelihood for fit in fits])
    posterior /= posterior.sum()
    low, high = map(float, _FOVS_DEG[np.searchsorted(posterior.cumsum(), [0.05, 0.95])])
    fov, half_step = float(_FOVS_DEG[posterior.argmax()]), _FOV_STEP_DEG / 2
    bounds = min(low, fov) - half_step, min(max(high, fov) + half_step, MAX_FOV_DEG)
    shifts = np.array([fit.front for fit in fits]) - best.front
    front_sigma = np.degrees(np.sqrt(posterior @ np.square(shifts).sum(axis=1)))
    return LensFit(best, Angle(fov, *bounds), float(front_sigma))
