"""Fits an ellipse to points, without the bias of ordinary fitters (Cabrera and Meer 1996)."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..bias import resampled_noise, target_estimate
from ..errors import EllipseError
from ..geometry import Floats
from . import conics
from .conics import PARAMETER_COUNT, Points
from .intervals import compute_intervals
from .normalization import FLAT_TOLERANCE, NormalizedPoints, to_complex_points
from .outliers import find_outliers

Method: TypeAlias = Literal["bootstrap", "unbiased", "direct", "sampson"]
PARAMETER_NAMES = "center_x", "center_y", "major", "minor", "angle"
_MAX_RESAMPLES, _MAX_SIMULATED_POINTS = 100, 50_000
"""The second bounds a batch's cost. Large sets need few resamples, as pairs cancel the noise."""
_CORRECTING_STEPS = {"bootstrap": (4, 1.125), "unbiased": (1, 1)}
"""Their count and size. A longer total removes more bias and adds variance; these totals are the
best trade-offs in the paper's experiment."""
_SAMPSON_ITERATIONS, _GEOMETRIC_ITERATIONS = 100, 40
"""At most, for the fit that is reported: on a short arc, it creeps along a flat valley."""
_MAX_INTERVAL_RATIO = 1.5
"""Of an axis's upper bound to its lower. Beyond it, the fit is poorly determined."""
_PLAUSIBLE_COUNT = 200
"""Ellipses kept, which give a variance to within a sixth or so."""
_EXACT_TOLERANCE = 1e-9
"""In RMS radii of the points: less than this is rounding, not noise."""
_MIN_MONOMIAL_NORM = 1e-3
"""Added to each monomial's norm, so that scaling cannot blow up a term that is only rounding."""
_MIN_ROUNDNESS = 1e-10
"""A conic of less roundness is no ellipse; a circle has 2."""
_OPEN_CONIC_RESIDUAL_RATIO = 0.02
"""Of the ellipse's mean distance. Noisy arcs often fit a hyperbola a little better than that."""


@dataclass(frozen=True)
class Ellipse:
    """A fitted ellipse, in the units of its points."""

    center: tuple[float, float]
    major: float
    minor: float
    """Semi-axes."""
    angle: float
    """Of the major axis, in degrees from +x toward +y, in [0, 180)."""
    intervals: dict[str, tuple[float, float]] | None = None
    """90% intervals on center_x, center_y, major, minor and angle. A bound may be infinite."""
    poorly_determined: bool | None = None
    """Whether the points determine the ellipse poorly; None where there are no intervals."""
    plausible: tuple["Ellipse", ...] = field(default=(), repr=False, compare=False)
    """Some of the other ellipses that the points allow, for drawing the uncertainty."""
    strays: tuple[int, ...] = field(default=(), compare=False)
    """The indices of the outliers, which were excluded from the fit."""

    def compute_outline(self, count: int = 200) -> Floats:
        """`count` points (x, y) around the ellipse."""
        t = np.linspace(0, math.tau, count)
        rotation = np.exp(1j * math.radians(self.angle))
        z = (
            complex(*self.center)
            + (self.major * np.cos(t) + 1j * self.minor * np.sin(t)) * rotation
        )
        return np.column_stack([z.real, z.imag])

    def to_dict(self) -> dict[str, Any]:
        """The ellipse as `--json` prints it, with null for an infinite bound."""
        intervals = {
            name: [bound if math.isfinite(bound) else None for bound in bounds]
            for name, bounds in (self.intervals or {}).items()
        }
        fields = {"center": list(self.center), "major": self.major, "minor": self.minor}
        uncertainty = {"intervals": intervals or None, "poorly_determined": self.poorly_determined}
        return fields | {"angle": self.angle} | uncertainty | {"strays": list(self.strays)}


def fit_ellipse(
    points: ArrayLike,
    method: Method = "bootstrap",
    intervals: bool = True,
    *,
    keep_strays: bool = False,
) -> Ellipse:
    """The ellipse through `points` (n, 2). The same points, in any order, give the same answer.

    `bootstrap` is the direct fit with most of its bias removed, and has the least error.
    `unbiased` is the geometric fit, corrected: less bias, more variance. These two give intervals.
    `direct` is Fitzgibbon's fit, and `sampson` minimizes the paper's equation 11.
    Every method excludes gross outliers, unless `keep_strays` is true.

    Raises EllipseError, naming the cause, if the points determine no ellipse.
    """
    if method not in get_args(Method):
        raise EllipseError(f"method must be one of {', '.join(get_args(Method))}, not {method!r}")
    with np.errstate(all="ignore"):  # a conic that is no ellipse shows as NaN
        z = to_complex_points(points)
        outliers = [] if keep_strays else find_outliers(z)
        ellipse = _fit_normalized(NormalizedPoints(np.delete(z, outliers)), method, intervals)
    return replace(ellipse, strays=tuple(outliers))


def _fit_normalized(normalized: NormalizedPoints, method: Method, intervals: bool) -> Ellipse:
    z = normalized.points
    conic = _fit_direct_or_raise(z)
    if method == "sampson":
        conic = _minimize(conics.compute_sampson_residuals, conic, z, _SAMPSON_ITERATIONS)
    if method in ("direct", "sampson") or normalized.distinct_count == PARAMETER_COUNT:
        return _to_ellipse(normalized.to_parameters(conics.to_shape(conic)))
    geometric = conic
    if method == "unbiased" or intervals:
        geometric = _minimize(conics.compute_geometric_residuals, conic, z, _GEOMETRIC_ITERATIONS)
    shape = _correct_bias(z, geometric if method == "unbiased" else conic, method)
    ellipse = _to_ellipse(normalized.to_parameters(shape))
    return _add_intervals(ellipse, normalized, shape, geometric) if intervals else ellipse


def _minimize(residuals: conics.Residuals, conic: Floats, z: Points, iterations: int) -> Floats:
    return np.asarray(conics.minimize_residuals(residuals, conic[None], z[None], iterations)[0])


def _to_ellipse(parameters: Floats) -> Ellipse:
    x, y, major, minor, angle = parameters.tolist()
    return Ellipse((x, y), major, minor, angle)


def _fit_direct_or_raise(z: Points) -> Floats:
    terms = conics.compute_monomials(z)
    norms = np.linalg.norm(terms, axis=1) + _MIN_MONOMIAL_NORM
    _, singular_values, directions = np.linalg.svd(terms.T / norms, full_matrices=len(z) < 6)
    if singular_values[4] < _EXACT_TOLERANCE:
        raise EllipseError("no unique conic: all but one of the points lie on a line")
    unconstrained = directions[-1] / norms
    a, b, c = unconstrained[:3]
    roundness = (4 * a * c - b * b) / (a * a + b * b + c * c)
    conic = conics.fit_direct(z)
    is_ellipse = bool(np.isfinite(conics.to_shape(conic)).all())
    if is_ellipse and roundness < _MIN_ROUNDNESS:
        open_errors, errors = conics.compute_sampson_distances(np.array([unconstrained, conic]), z)
        limit = max(_OPEN_CONIC_RESIDUAL_RATIO * errors.mean(), _EXACT_TOLERANCE)
        is_ellipse = np.median(open_errors) > limit
    if is_ellipse:
        return conic
    kind = "a parabola or two parallel lines" if abs(roundness) < FLAT_TOLERANCE else "a hyperbola"
    raise EllipseError(f"the points lie on {kind}, not on an ellipse")


def _correct_bias(z: Points, conic: Floats, method: Method) -> Floats:
    estimate = conics.to_shape(conic)
    residuals = conics.compute_signed_distances(z, *conics.project_points(estimate, z))
    if np.abs(residuals).max() < _EXACT_TOLERANCE:
        return estimate
    resamples = min(_MAX_RESAMPLES, max(2, _MAX_SIMULATED_POINTS // len(z)))
    noise = resampled_noise(residuals, PARAMETER_COUNT, resamples)
    fit = conics.fit_geometric if method == "unbiased" else conics.fit_direct

    def refit(shape: Floats, noise: Floats) -> Floats:
        # One step is enough: its points are on the ellipse, if not exactly the closest ones.
        closest, normals = conics.project_points(shape, z, steps=1)
        try:
            return conics.to_shape(fit(closest + noise * normals))
        except np.linalg.LinAlgError:
            return np.full((len(noise), PARAMETER_COUNT), np.nan)

    steps, step_size = _CORRECTING_STEPS[method]
    return target_estimate(estimate, refit, noise, steps=steps, step_size=step_size)


def _add_intervals(
    ellipse: Ellipse, normalized: NormalizedPoints, shape: Floats, geometric: Floats
) -> Ellipse:
    bounds, shapes = compute_intervals(normalized, geometric, shape)
    named = dict(zip(PARAMETER_NAMES, bounds, strict=True))
    axis_bounds = named["major"], named["minor"]
    is_poor = any(high > _MAX_INTERVAL_RATIO * low for low, high in axis_bounds)
    plausible = tuple(map(_to_ellipse, normalized.to_parameters(shapes[:_PLAUSIBLE_COUNT])))
    return replace(ellipse, intervals=named, poorly_determined=is_poor, plausible=plausible)
