"""Bias reduction for any estimator, by target estimation (Cabrera and Meer 1996, section 2).

An estimator's median function g(theta) is the median of its estimates on data simulated at theta.
The target estimate is the theta at which g equals the estimate from the real data (equation 16).
"""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError
from .geometry import Floats

Refit: TypeAlias = Callable[[Floats, Floats], Floats]
"""From parameters (p,) and noise (resamples, n) to the estimates (resamples, p) on such data."""
_RESAMPLES_PER_POINT = 20
"""Few at each of the grid's many points, since the smoother pools the neighbours (section 2.3)."""
_KNOT_COUNT, _BANDWIDTH_FRACTION = 41, 0.15
"""Of the smoothed median function; the bandwidth is a fraction of the grid's range. With a narrower
one, sampling noise would read as a function that is not monotonic."""


def resampled_noise(
    residuals: ArrayLike, parameters: int, resamples: int = 100, seed: int = 0, paired: bool = True
) -> Floats:
    """Noise drawn from a fit's residuals, centered, and inflated for the `parameters` fitted.

    `paired` draws in plus and minus pairs, which steadies the result. Turn it off for skewed noise.
    Returns (resamples, n). Raises InputError unless there are more residuals than `parameters`.
    """
    values = np.asarray(residuals, float)
    count = len(values)
    if count <= parameters:
        raise InputError(
            f"{count} residuals are too few to estimate the noise of {parameters} parameters"
        )
    values = (values - values.mean(axis=0)) * np.sqrt(count / (count - parameters))
    rows = resamples // 2 if paired else resamples
    draws: Floats = values[np.random.default_rng(seed).integers(count, size=(rows, count))]
    return np.concatenate([draws, -draws]) if paired else draws


def target_estimate(
    estimate: ArrayLike,
    refit: Refit,
    noise: ArrayLike,
    *,
    center: Literal["median", "mean"] = "median",
    inversion: Literal["steps", "grid"] = "steps",
    steps: float = 5,
    step_size: float = 1,
    grid_points: int = 300,
    seed: int = 0,
) -> Floats:
    """Return `estimate` with its median or mean bias removed.

    Args:
        estimate: The parameters (p,) that the estimator gave on the real data.
        refit: Simulates data at given parameters, and estimates them again. It may return NaN
            rows for failed fits.
        noise: `resampled_noise(...)`, or draws from your own noise model, a row for each resample.
        center: Which bias to remove.
        inversion: `steps` iterates. `grid` is the paper's method.
        steps: Few bound the variance, and many remove more bias. A fraction shortens the last.
        step_size: The multiple of the remaining bias that each step subtracts; under 2.
        grid_points: The number of parameter values that `grid` simulates.
        seed: For the positions of those values.

    Raises:
        InputError: An option is invalid, or `grid` finds a median function that is not monotonic.
    """
    if center not in ("median", "mean") or inversion not in ("steps", "grid"):
        raise InputError("center must be median or mean, and inversion steps or grid")
    observed, draws = np.atleast_1d(np.asarray(estimate, float)), np.asarray(noise, float)

    def simulate(theta: Floats, rows: Floats) -> Floats:
        refits = np.reshape(refit(theta, rows), (len(rows), len(observed)))
        return refits[np.isfinite(refits).all(axis=1)]

    def compute_center(values: Floats, axis: int) -> Floats:
        return compute_median(values, axis) if center == "median" else values.mean(axis)

    if inversion == "steps":
        theta = observed
        for step_index in range(math.ceil(steps)):
            refits = simulate(theta, draws)
            if 2 * len(refits) <= len(draws):
                break
            length = step_size * min(1, steps - step_index)
            theta = theta + length * (observed - compute_center(refits, axis=0))
        return theta

    refits = simulate(observed, draws)
    if 2 * len(refits) <= len(draws):
        raise InputError("the estimator fails on most of the simulated data")
    bias = compute_center(refits, axis=0) - observed
    half_width = np.abs(bias) + np.subtract(*np.percentile(refits, [75, 25], axis=0))
    random = np.random.default_rng(seed)
    grid = observed - bias + half_width * random.uniform(-1, 1, (grid_points, len(observed)))
    simulated = [
        simulate(theta, random.permutation(draws)[:_RESAMPLES_PER_POINT]) for theta in grid
    ]
    usable = [len(refits) > 0 for refits in simulated]
    values = np.array([compute_center(refits, axis=0) for refits in simulated if len(refits)])
    return np.array(
        [
            _invert_median_function(grid[usable, k], values[:, k], observed[k], k)
            for k in range(len(observed))
        ]
    )


def compute_median(values: Floats, axis: int = 0) -> Floats:
    """Return `np.median` of finite values, with a fifth of its overhead on small arrays."""
    ordered, count = np.sort(values, axis=axis), values.shape[axis]
    median: Floats = (ordered.take((count - 1) // 2, axis) + ordered.take(count // 2, axis)) / 2
    return median


def _invert_median_function(thetas: Floats, values: Floats, observed: float, index: int) -> float:
    """Smooth one component of the median function, check that it is monotonic, and invert it."""
    if np.ptp(thetas) == 0:
        return observed
    knots = np.linspace(thetas.min(), thetas.max(), _KNOT_COUNT)
    weights = np.exp(
        -0.25 * ((thetas - knots[:, None]) / (_BANDWIDTH_FRACTION * np.ptp(thetas))) ** 2
    )
    curve = np.array(
        [
            np.polyfit(thetas - knot, values, 1, w=w)[1]
            for knot, w in zip(knots, weights, strict=True)
        ]
    )
    slopes = np.sign(np.diff(curve))
    if slopes[0] == 0 or (slopes != slopes[0]).any():
        raise InputError(f"the median function of parameter {index} is not monotonic")
    order = np.argsort(curve)
    return float(np.interp(observed, curve[order], knots[order]))
