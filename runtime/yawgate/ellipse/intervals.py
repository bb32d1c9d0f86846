"""90% intervals on a fitted ellipse's center, axes and angle.

A fit's error is nearly linear in the noise in conic form, so plausible ellipses are drawn there.
On a noisy arc their 5th and 95th percentiles cover only about 80%, so a bootstrap of the
whole procedure finds the percentiles that do cover 90%.
"""

from contextlib import suppress

import numpy as np

from ..bias import resampled_noise
from ..geometry import Floats
from . import conics
from .conics import PARAMETER_COUNT, Points
from .normalization import NormalizedPoints

_DRAW_COUNT, _DRAWS_PER_RESAMPLE = 2000, 250
"""Plausible ellipses: a hundred beyond each bound, and a dozen where only a rank is needed."""
_RESAMPLE_COUNT = 200
"""Refits, which put about seven beyond each of the `_RANK_QUANTILES`."""
_MIN_BOOTSTRAP_POINTS, _MAX_BOOTSTRAP_POINTS = 10, 1000
"""Outside these, plain percentiles are used. Fewer points leave too few residuals to resample;
on more, the bootstrap would cost much and change little."""
_RANK_QUANTILES = 0.035, 0.965
"""Not 5% and 95%: the reported shape errs on the small side, where fits are easier."""
_NOMINAL_LEVELS, _MAX_LEVELS = (0.05, 0.95), (0.001, 0.999)
"""The percentiles stay between these: never under 90%, and never the single furthest draw."""


def compute_intervals(
    normalized: NormalizedPoints, geometric: Floats, shape: Floats
) -> tuple[list[tuple[float, float]], Floats]:
    """Return bounds on center x and y, the axes and the angle, and plausible shapes.

    `geometric` is the geometric fit's conic, and `shape` the ellipse that is reported.
    """
    points, to_parameters = normalized.points, normalized.to_parameters
    estimate = to_parameters(shape)
    shapes = _draw_shapes(geometric[None], points[None], _DRAW_COUNT)[0]
    closed = shapes[np.isfinite(shapes).all(axis=1)]
    # A draw that opens into a hyperbola counts as an unbounded ellipse.
    finite = np.vstack([estimate, to_parameters(closed)])
    outward = finite[finite[:, 2].argmax(), :2] - np.median(finite[:, :2], axis=0)
    unbounded = np.array([*np.copysign(np.inf, outward), np.inf, np.inf, np.nan])

    def to_parameter_table(shapes: Floats) -> Floats:
        table = to_parameters(shapes.reshape(-1, 5))
        table[:, 4] = estimate[4] + (table[:, 4] - estimate[4] + 90) % 180 - 90
        table[~np.isfinite(table).all(axis=1)] = unbounded
        return table.reshape(shapes.shape)

    levels = np.tile(np.array(_NOMINAL_LEVELS)[:, None], 5)
    if _MIN_BOOTSTRAP_POINTS <= len(points) < _MAX_BOOTSTRAP_POINTS:
        with suppress(np.linalg.LinAlgError):
            # With `shape` as the truth: where does it rank among each resample's draws?
            drawn = to_parameter_table(
                _draw_shapes(*_fit_resamples(points, shape), _DRAWS_PER_RESAMPLE)
            )
            ranks = (drawn < estimate).sum(axis=1) / (~np.isnan(drawn)).sum(axis=1)
            lower, upper = np.nan_to_num(np.nanquantile(ranks, _RANK_QUANTILES, axis=0), nan=0.5)
            levels[:] = (
                lower.clip(_MAX_LEVELS[0], _NOMINAL_LEVELS[0]),
                upper.clip(_NOMINAL_LEVELS[1], _MAX_LEVELS[1]),
            )
    bounds = []
    for column, level, value in zip(
        to_parameter_table(shapes).T, levels.T, estimate.tolist(), strict=True
    ):
        low, high = np.nanquantile(np.append(column, value), level, method="nearest").tolist()
        bounds.append((min(low, value), max(high, value)))
    return bounds, closed


def _draw_shapes(fits: Floats, points: Points, count: int) -> Floats:
    """`count` shapes around each geometric fit, from the t distribution of its conic's error."""
    errors, jacobians = conics.compute_geometric_residuals(fits, points)
    dof = points.shape[1] - PARAMETER_COUNT
    _, singular_values, directions = np.linalg.svd(np.linalg.qr(jacobians.swapaxes(1, 2), mode="r"))
    axes = (
        directions[:, :5]
        * (np.linalg.norm(errors, axis=1)[:, None] / singular_values[:, :5])[..., None]
    )
    random = np.random.default_rng(0)
    draws = random.standard_normal((len(fits), count // 2, 5))
    draws /= np.sqrt(random.chisquare(dof, (len(fits), count // 2, 1)))
    drawn = fits[:, None] + np.concatenate([draws, -draws], axis=1) @ axes
    return conics.to_shape(drawn.reshape(-1, 6)).reshape(len(fits), -1, 5)


def _fit_resamples(points: Points, shape: Floats) -> tuple[Floats, Points]:
    closest, normals = conics.project_points(shape, points)
    residuals = conics.compute_signed_distances(points, closest, normals)
    samples = (
        closest + resampled_noise(residuals, PARAMETER_COUNT, _RESAMPLE_COUNT, seed=1) * normals
    )
    return conics.fit_geometric(samples), samples
