"""Segments people from a uniform background in one image, for the projections."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from yawgate.detection.projection import Downsampler, ForegroundBlob, find_blobs
from yawgate.geometry import Floats

_SIDE, _MIN_SIDE = 80, 12
"""Cells on the thumbnail's long side; and the fewest on any side that can show a neck."""
_MAX_NOISE = 4
"""In gray levels: the median error of the fit. More is texture."""
_CLUTTER, _MAX_CLUTTER_FRACTION = 20, 0.25
"""An error in gray levels that is not background, and how much of the border may have it."""
_CONTRAST = 12
"""In gray levels, beyond the noise: a person differs by this much, and its soft shadow by less."""
_POWERS_OF_X, _POWERS_OF_Y = [0, 1, 0, 2, 1, 0], [0, 0, 1, 0, 1, 2]
_RIDGE = np.diag([1e-6, 0.01, 0.01, 0.3, 0.3, 0.3])
"""The border says little about the curvature in the middle, so that is held flat."""
_BAR_LEVEL, _BAR_GAPS = 0.3, 0.04
"""A bar is darker than this fraction of the mean, along all but this fraction of it."""


def find_blobs_on_uniform_background(frame: NDArray[np.uint8]) -> list[ForegroundBlob] | None:
    """Return the foreground blobs, or None if the background is not uniform."""
    downsampler = _get_downsampler(frame.shape[:2])
    image = downsampler(frame)
    rows, columns = _trim_dark_bars(image)
    inner = image[rows, columns]
    if min(inner.shape) < _MIN_SIDE:
        return None
    border, terms = _get_border_cells(*inner.shape)
    levels = inner.ravel()[border]
    # The background is a quadratic surface, fitted to the top and sides without the outliers.
    errors = np.abs(levels - _compute_median(levels))
    for _ in range(3):
        is_inlier = errors <= 3 * _compute_median(errors) + 2
        kept = terms[is_inlier]
        weights = np.linalg.solve(kept.T @ kept + _RIDGE, levels[is_inlier] @ kept)
        errors = np.abs(levels - terms @ weights)
    noise = _compute_median(errors)
    if noise > _MAX_NOISE or np.count_nonzero(errors > _CLUTTER) > _MAX_CLUTTER_FRACTION * len(
        errors
    ):
        return None
    mask = np.zeros(image.shape, bool)
    down, across = (np.vander(_space_evenly(side), 3, increasing=True) for side in inner.shape)
    surface = down[:, _POWERS_OF_Y] * weights @ across[:, _POWERS_OF_X].T
    mask[rows, columns] = np.abs(inner - surface) > _CONTRAST + 4 * noise
    return find_blobs(mask, downsampler.cell_size)


def _compute_median(values: Floats) -> float:
    return float(np.sort(values)[len(values) // 2])  # a fifth of np.median's time at this size


@lru_cache(maxsize=8)
def _get_downsampler(shape: tuple[int, ...]) -> Downsampler:
    return Downsampler(shape, _SIDE)


def _trim_dark_bars(image: Floats) -> tuple[slice, slice]:
    """What remains without dark bars on any side, and without their blurred edge."""
    lit = (image > _BAR_LEVEL * image.sum() / image.size).astype(np.float32)

    def find_lit_range(lines: Floats) -> slice:
        length = lines.shape[1]
        (inside,) = (lines.dot(np.ones(length, np.float32)) > _BAR_GAPS * length).nonzero()
        return slice(inside.item(0) + 1, inside.item(-1)) if len(inside) else slice(0)

    return find_lit_range(lit), find_lit_range(lit.T)


def _space_evenly(count: int) -> Floats:
    return np.arange(count) * (2 / (count - 1)) - 1


@lru_cache(maxsize=256)
def _get_border_cells(rows: int, columns: int) -> tuple[NDArray[np.intp], Floats]:
    """Cells along the top, and the sides above where shoulders reach them; and their terms."""
    y, x = _space_evenly(rows)[:, None], _space_evenly(columns)
    cells = np.flatnonzero((y < -0.92) | ((np.abs(x) > 0.86) & (y < 0.6)))[::3]
    return cells, y[cells // columns] ** _POWERS_OF_Y * x[cells % columns, None] ** _POWERS_OF_X
