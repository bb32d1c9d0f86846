"""Finds gross outliers, such as a typing error or the points of another edge.

An outlier pulls a fit toward itself, which masks its residual. Fits to random subsets find a
consensus set, which then grows by each point near its fit. The remaining points are outliers,
unless one ellipse fits both them and the consensus set: a short arc barely constrains its far side.
"""

import math
from contextlib import suppress
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..bias import compute_median
from ..geometry import Floats
from . import conics
from .conics import PARAMETER_COUNT, Points

_MIN_POINTS = 12
"""Distinct points. Fewer leave too few residuals to distinguish an outlier from noise."""
_MIN_INLIER_FRACTION = 0.75
"""If fewer points agree, the others are a second shape and not outliers."""
_CONSENSUS_FACTOR = 4.0
"""Times the distance quantile at that fraction: about five standard deviations."""
_SUBSET_COUNT, _SUBSET_SIZE = 40, 6
"""With 20% outliers, at least one subset almost certainly contains none."""
_JITTER = 1e-6
"""In median radii of the points. It keeps a subset of pixels in one row from being singular."""
_MAX_FITTED_POINTS = 400
"""Larger sets are subsampled for the fits; every point is still classified."""
_OUTLIER_SIGMAS = 8.0
"""Standard deviations. Even noise with heavy tails stays within them."""
_SMALL_SAMPLE_DOF = 10
"""At these degrees of freedom, the noise is so uncertain that `_OUTLIER_SIGMAS` is doubled."""
_MIN_OUTLIER_DISTANCE = 0.03
"""In minor semi-axes. A nearer point barely moves a fit, however exact the others are."""
_ISOLATED_RADIUS = 3.0
"""In median radii. Some ellipse fits an arc and any single point this far away, so such a
point is kept only if a second one supports it."""


def find_outliers(points: Points) -> list[int]:
    """Return the outliers' indices; none if the other points determine no ellipse either."""
    distinct, inverse = np.unique(points, return_inverse=True)
    if len(distinct) >= _MIN_POINTS:
        z = distinct - complex(compute_median(distinct.real), compute_median(distinct.imag))
        with suppress(np.linalg.LinAlgError):
            is_outlier = _compute_outlier_mask(z / compute_median(np.abs(z)))
            return np.flatnonzero(is_outlier[inverse]).tolist()
    return []


def _compute_outlier_mask(z: Points) -> NDArray[np.bool_]:
    sample = z
    if len(z) > _MAX_FITTED_POINTS:
        sample = np.random.default_rng(0).choice(z, _MAX_FITTED_POINTS, replace=False)
    inliers = _find_consensus_set(sample)
    if inliers.sum() == len(z):
        return np.zeros(len(z), bool)
    while True:
        shape = conics.to_shape(conics.fit_geometric(sample[None, inliers]))[0]
        distances = _compute_distances(shape, sample)
        cost, dof = distances[inliers] @ distances[inliers], inliers.sum() - PARAMETER_COUNT
        noise = math.sqrt(cost / dof) * (1 + _SMALL_SAMPLE_DOF / dof)
        limit = np.maximum(
            _OUTLIER_SIGMAS * noise, _MIN_OUTLIER_DISTANCE * conics.to_axes(shape)[2]
        )
        if not (distances[~inliers] <= limit).any():
            break
        inliers |= distances <= limit
    far = _compute_distances(shape, z) > limit
    isolated = far.sum() == 1 and np.abs(z[far]).max() > _ISOLATED_RADIUS
    combined = np.append(sample[inliers], z[far][:_MAX_FITTED_POINTS])
    if far.any() and not isolated and _compute_min_cost(combined) < cost + limit**2:
        far[:] = False
    return np.asarray(far)


def _find_consensus_set(z: Points) -> NDArray[np.bool_]:
    """Return a mask of the points near the subset fit with the smallest distance quantile."""
    indices, jitter = _draw_subsets(len(z))
    distances = conics.compute_sampson_distances(conics.fit_direct(z[indices] + jitter), z)
    distances[np.isnan(distances)] = np.inf
    quantiles = np.sort(distances, axis=1)[:, int(_MIN_INLIER_FRACTION * len(z))]
    limit = _CONSENSUS_FACTOR * quantiles.min()
    inliers: NDArray[np.bool_] = distances[quantiles.argmin()] <= limit
    if not inliers.all():  # a fit to the whole set is more exact than one to a subset
        inliers |= conics.compute_sampson_distances(conics.fit_direct(z[inliers]), z) <= limit
    return inliers


@cache
def _draw_subsets(count: int) -> tuple[NDArray[np.intp], Points]:
    random = np.random.default_rng(0)
    indices = random.random((_SUBSET_COUNT, count)).argsort(axis=1)[:, :_SUBSET_SIZE].copy()
    return indices, _JITTER * np.exp(2j * np.pi * random.random(indices.shape))


def _compute_distances(shape: Floats, z: Points) -> Floats:
    return np.abs(z - conics.project_points(shape, z)[0])


def _compute_min_cost(z: Points) -> float:
    """The least sum of squared distances to any ellipse."""
    try:
        shape = conics.to_shape(conics.fit_geometric(z[None]))[0]
    except np.linalg.LinAlgError:
        return math.inf
    return float(np.square(_compute_distances(shape, z)).sum())
