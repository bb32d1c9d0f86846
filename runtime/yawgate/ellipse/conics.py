"""Ellipse fits on batches of centered, scaled points, which are complex numbers (batch, n).

The functions that do not iterate on a conic also take a single set (n,), which is faster.

An ellipse has two forms. A *conic* is the coefficients of x², xy, y², x, y and 1, negative inside.
A *shape* is the center, the log mean radius, and half the log axis ratio times the cosine and the
sine of twice the angle; unlike (major, minor, angle), it is smooth near circles.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..geometry import Floats

Points: TypeAlias = NDArray[np.complex128]
Residuals: TypeAlias = Callable[[Floats, Points], tuple[Floats, Floats]]

PARAMETER_COUNT = 5
"""Of an ellipse, and so the fewest points that determine one."""
_PROJECTION_STEPS = 3
"""They converge fast enough to leave a near point's distance exact to many digits."""
_MAX_SEMI_AXIS = 30
"""In RMS radii of the points. The best fit to a noisy arc can be a parabola, which ellipses
approach without bound."""
_INITIAL_DAMPING, _MIN_DAMPING, _MAX_DAMPING = 1e-4, 1e-13, 1e3
"""Relative to the mean curvature. Rounding dominates below this range; steps vanish above it."""
_DAMPING_DOWN, _DAMPING_UP = 0.1, 8
"""Factors after a good step and a bad one. They are not reciprocal, so that no cycle repeats."""
_COST_TOLERANCE = 1e-6
"""A step that changes the cost by a smaller fraction ends the minimization."""
_EXPONENTS = [(degree - y, y) for degree in range(5) for y in range(degree + 1)]
"""Of x and y, in each moment up to the fourth degree."""
_MONOMIALS = (2, 0), (1, 1), (0, 2), (1, 0), (0, 1), (0, 0)
_SCATTER_INDICES = np.array(
    [[_EXPONENTS.index((i + k, j + m)) for k, m in _MONOMIALS] for i, j in _MONOMIALS]
)


def compute_monomials(points: Points) -> Floats:
    """Return x², xy, y², x, y and 1 for each point, as (batch, 6, n)."""
    terms = np.empty((*points.shape[:-1], 6, points.shape[-1]))
    terms[..., 3, :], terms[..., 4, :], terms[..., 5, :] = points.real, points.imag, 1
    np.multiply(terms[..., 3:5, :], terms[..., 3:4, :], out=terms[..., :2, :])
    np.square(terms[..., 4, :], out=terms[..., 2, :])
    return terms


def to_shape(conic: Floats) -> Floats:
    """Convert conics to shapes, which are not finite where a conic is not an ellipse."""
    a, b, c, d, e, f = conic.T
    determinant = 4 * a * c - b * b
    x, y = (b * e - 2 * c * d) / determinant, (b * d - 2 * a * e) / determinant
    level = -f - (d * x + e * y) / 2
    log_radius = np.log(2 * level * np.sign(a) / np.sqrt(determinant)) / 2
    cos, sin = (c - a) / (a + c), -b / (a + c)
    skew = np.hypot(cos, sin) + 1e-300
    stretch = np.arctanh(skew) / (2 * skew)
    return np.array([x, y, log_radius, stretch * cos, stretch * sin]).T


def to_axes(shape: Floats) -> tuple[Points, Floats, Floats, Floats]:
    """Center, major and minor semi-axes, and the angle in radians."""
    x, y, log_radius, cos, sin = shape.T
    stretch = np.hypot(cos, sin)
    major, minor = np.exp(log_radius + stretch), np.exp(log_radius - stretch)
    return x + 1j * y, major, minor, np.arctan2(sin, cos) / 2


def fit_direct(points: Points) -> Floats:
    """Fitzgibbon's fit, in the stable form of Halir and Flusser. NaN where it is singular.

    It is solved in closed form, since LAPACK's overhead on each small matrix would dominate.
    """
    scatter = _compute_scatter(points)
    factors = []
    for size in (5, 4, 3):  # Gaussian elimination of the constant and the linear terms
        factors.append(scatter[size, :size] / scatter[size, size])
        scatter = scatter[:size, :size] - scatter[size, :size, None] * factors[-1]
    conic = np.empty((6, *points.shape[:-1]))
    conic[:3] = _solve_quadratic_terms(scatter)
    for size in (3, 4, 5):
        conic[size] = -(factors.pop() * conic[:size]).sum(axis=0)
    return conic.T


def _compute_scatter(points: Points) -> Floats:
    """The monomials' scatter matrix (6, 6, batch), from its 15 distinct moments."""
    powers = np.empty((len(_EXPONENTS), *points.shape))
    powers[0], powers[1], powers[2] = 1, points.real, points.imag
    for start, end in (1, 3), (3, 6), (6, 10):  # each degree, from the one below it
        np.multiply(powers[start:end], powers[1], out=powers[end : 2 * end - start])
        np.multiply(powers[end - 1], powers[2], out=powers[2 * end - start])
    count = points.shape[-1]
    moments = powers.reshape(-1, count) @ np.ones(count)
    return moments.reshape(powers.shape[:-1])[_SCATTER_INDICES]


def _solve_quadratic_terms(scatter: Floats) -> Floats:
    """Minimize the form `scatter` (3, 3, batch) in (a, b, c), subject to 4ac - b² = 1."""
    (aa, ab, ac), (_, bb, bc), (_, _, cc) = scatter
    # The multiplier is the largest root of det(scatter - root * constraint), a cubic whose three
    # roots are real. Shifted by their mean, it is x³ - 3 p x - 2 q.
    mean = (ac - bb) / 3
    ac, bb = ac - 2 * mean, bb + mean
    aa_cc, ab_bc, ac_ac = aa * cc, ab * bc, ac * ac
    p = (aa_cc - ac_ac) / 12 + (bb * ac - ab_bc) / 3
    q = (bb * (aa_cc - ac_ac) + 2 * ab_bc * ac - aa * bc * bc - cc * ab * ab) / 8
    radius = np.sqrt(p)
    root = 2 * radius * np.cos(np.arccos(np.minimum(np.maximum(q / (p * radius), -1), 1)) / 3)
    # Each column of the adjugate is a multiple of the solution, and an ellipse has a + c > 0.
    ac, bb = ac - 2 * root, bb + root
    mixed = ab * bc - ac * bb
    a, c = bb * cc - bc * bc + mixed, bb * aa - ab * ab + mixed
    coefficients: Floats = np.array([a, ac * (ab + bc) - ab * cc - aa * bc, c]) / (a + c)
    return coefficients


def project_points(
    shape: Floats, points: Points, steps: int = _PROJECTION_STEPS
) -> tuple[Points, Points]:
    """The nearest points on the ellipses, and the outward unit normals there."""
    # A single shape gives scalars, with which numpy is faster than with broadcast arrays.
    center, a, b, angle = to_axes(shape if shape.ndim == 1 else shape[None])
    rotation = np.exp(1j * angle)
    local = (points - center) / rotation
    x, y = np.abs(local.real) + 1e-150, np.abs(local.imag) + 1e-150
    cos, sin = b * x, a * y
    cusp_x, cusp_y = a - b * b / a, b - a * a / b
    # Step along the circle of curvature, whose center is on the evolute; this cannot diverge.
    for _ in range(steps):
        length = np.sqrt(cos * cos + sin * sin)
        cos, sin = cos / length, sin / length
        ex, ey = cusp_x * cos * cos * cos, cusp_y * sin * sin * sin
        rx, ry, qx, qy = a * cos - ex, b * sin - ey, x - ex, y - ey
        ratio = np.sqrt((rx * rx + ry * ry) / (qx * qx + qy * qy))
        cos, sin = np.maximum(qx * ratio + ex, 0) / a, np.maximum(qy * ratio + ey, 1e-150) / b
    length = np.sqrt(cos * cos + sin * sin)
    cos, sin = np.copysign(cos / length, local.real), np.copysign(sin / length, local.imag)
    normal = b * cos + 1j * (a * sin)
    return center + (a * cos + 1j * (b * sin)) * rotation, normal / np.abs(normal) * rotation


def compute_signed_distances(points: Points, closest: Points, normals: Points) -> Floats:
    """Return the distances from the output of `project_points`; positive is outside."""
    return ((points - closest) * normals.conj()).real


def _compute_gradient(conic: Floats, points: Points) -> tuple[Floats, Floats]:
    a, b, c, d, e, _ = conic.T[..., None]
    x, y = points.real, points.imag
    return 2 * a * x + b * y + d, b * x + 2 * c * y + e


def compute_geometric_residuals(conic: Floats, points: Points) -> tuple[Floats, Floats]:
    """Euclidean distances (batch, n), and their Jacobians in the conic (batch, 6, n)."""
    closest, normals = project_points(to_shape(conic), points)
    gx, gy = _compute_gradient(conic, closest)
    jacobians = compute_monomials(closest) / np.sqrt(gx * gx + gy * gy)[:, None]
    return compute_signed_distances(points, closest, normals), jacobians


def compute_sampson_distances(conic: Floats, points: Points) -> Floats:
    """First-order distances (batch, n) from each conic to one set of points (n,)."""
    gx, gy = _compute_gradient(conic, points)
    values: Floats = np.abs(conic @ compute_monomials(points))
    return np.asarray(values / np.sqrt(gx * gx + gy * gy + 1e-300))


def compute_sampson_residuals(conic: Floats, points: Points) -> tuple[Floats, Floats]:
    """The terms of Cabrera and Meer's equation 11, and their derivatives."""
    gx, gy = _compute_gradient(conic, points)
    norm = np.sqrt(gx * gx + gy * gy) + 1e-300
    terms, x, y = compute_monomials(points), points.real, points.imag
    distances = (conic[:, None] @ terms)[:, 0] / norm
    norm_jacobians = np.stack([2 * x * gx, y * gx + x * gy, 2 * y * gy, gx, gy, 0 * x], axis=1)
    return distances, (terms - (distances / norm)[:, None] * norm_jacobians) / norm[:, None]


def fit_geometric(points: Points, iterations: int = 12) -> Floats:
    """Minimize the Euclidean distances. All but near-parabolas converge in 12 iterations."""
    return minimize_residuals(compute_geometric_residuals, fit_direct(points), points, iterations)


def minimize_residuals(
    residuals: Residuals, conic: Floats, points: Points, iterations: int
) -> Floats:
    """Levenberg-Marquardt from `conic`, rejecting steps to a conic that is not an ellipse."""
    conic = conic / np.linalg.norm(conic, axis=1, keepdims=True)
    max_axes = np.maximum(_MAX_SEMI_AXIS, 2 * to_axes(to_shape(conic))[1])
    errors, jacobians = residuals(conic, points)
    costs, damping = np.square(errors).sum(axis=1), np.full(len(conic), _INITIAL_DAMPING)
    active = np.flatnonzero(np.isfinite(costs))
    for _ in range(iterations):
        if not len(active):
            break
        jacobian = jacobians[active]
        normal = jacobian @ jacobian.swapaxes(1, 2)
        size = np.trace(normal, axis1=1, axis2=2)
        normal += (damping[active] * size / 6)[:, None, None] * np.eye(6)
        trial = conic[active] - np.linalg.solve(normal, jacobian @ errors[active, :, None])[..., 0]
        trial /= np.linalg.norm(trial, axis=1, keepdims=True)
        trial_errors, trial_jacobians = residuals(trial, points[active])
        gains = costs[active] - np.square(trial_errors).sum(axis=1)
        better = (gains > 0) & (to_axes(to_shape(trial))[1] < max_axes[active])
        accepted = active[better]
        conic[accepted], costs[accepted] = trial[better], costs[accepted] - gains[better]
        errors[accepted], jacobians[accepted] = trial_errors[better], trial_jacobians[better]
        factors = np.where(better, _DAMPING_DOWN, _DAMPING_UP)
        damping[active] = np.maximum(damping[active] * factors, _MIN_DAMPING)
        converged = np.abs(gains) < _COST_TOLERANCE * costs[active]
        active = active[~converged & (damping[active] < _MAX_DAMPING)]
    return np.asarray(conic)
