"""Random draws from torch's global generator."""

import math

import torch
from torch import Tensor


def draw_uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count).uniform_(low, high)


def draw_log_uniform(count: int, low: float, high: float) -> Tensor:
    return draw_uniform(count, math.log(low), math.log(high)).exp()


def draw_bernoulli(count: int, probability: float) -> Tensor:
    return torch.rand(count) < probability


def draw_signs(count: int) -> Tensor:
    return 1 - 2.0 * draw_bernoulli(count, 0.5)


def draw_subset(count: int, fraction: float) -> Tensor:
    """Return the indices of a fixed fraction of `count` rows, at least one."""
    return torch.rand(count).argsort()[: max(1, round(count * fraction))]


def draw_weighted(weights: Tensor, count: int) -> Tensor:
    """Return `count` indices, drawn with replacement in proportion to `weights`."""
    cumulative = weights.double().cumsum(0)
    picks = torch.rand(count, dtype=torch.float64) * cumulative[-1]
    return torch.searchsorted(cumulative, picks, right=True).clamp(max=len(weights) - 1)


def draw_smooth_curves(count: int, knot_count: int, size: int) -> Tensor:
    """Return (count, size) smooth noise with unit variance."""
    return torch.randn(count, knot_count) @ _compute_smooth_basis(knot_count, size)


def draw_smooth_fields(deviations: Tensor, knot_count: int, size: int) -> Tensor:
    """Return (n, size, size) smooth noise, with one standard deviation an image."""
    basis = _compute_smooth_basis(knot_count, size)
    knots = torch.randn(len(deviations), knot_count, knot_count) * per_image(deviations)
    return basis.T @ knots @ basis


def per_image(values: Tensor) -> Tensor:
    """Reshape (n,) values to broadcast over (n, height, width)."""
    return values[:, None, None]


def _compute_smooth_basis(knot_count: int, size: int) -> Tensor:
    distances = torch.linspace(0, knot_count - 1, size) - torch.arange(knot_count)[:, None]
    weights = (-1.5 * distances.square()).exp()
    return weights * weights.square().sum(0).rsqrt()
