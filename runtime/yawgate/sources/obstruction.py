"""Detects a covered, blacked-out or defocused lens by the loss of sharp edges."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from PIL import Image

from ..geometry import Floats
from ..head import Head
from ..io.images import GrayImage

OBSCURED_AFTER_S = 20.0
"""Without detail. Longer than a switch to infrared, or than someone blocks the view in passing."""
CLEAR_AFTER_S = 4.0
_SAMPLE_INTERVAL_S = 2.0
_MAX_SAMPLE_WEIGHT_S = 5.0
"""One frame after a gap in the source counts for no longer than this."""
_CELL_COUNT, _MAX_SAMPLES_PER_CELL = 160, 3
"""Cells along the long side, so that blur is judged against the view and not in pixels."""
_VERTICAL_MARGIN, _HORIZONTAL_MARGIN = 1 / 6, 1 / 8
"""Left out on each side: text overlays and black bars stay sharp whatever the lens sees."""
_EDGE_QUANTILE, _NOISE_QUANTILE = 0.997, 0.25
"""A plain hall has sharp edges in only a few cells in a thousand."""
_NOISE_QUANTILE_RATIO = 10.5
"""Between those two quantiles, for noise alone after lossy coding."""
_MAX_NOISE = 30.0
"""Grey levels. More than this everywhere is texture, such as gravel."""
_MIN_CURVATURE = 2.8
"""Grey levels. A scene at a tenth of its daylight levels still has more."""
_MIN_SHARPNESS = 0.21
"""Curvature over contrast. Scenes in focus have over 0.3; blurred by 1% of the width, 0.15."""
_HYSTERESIS = 1.25
_MEAN_WEIGHT = 0.25
"""Of the newest sample in the running mean, in which a dim scene emerges from its noise."""
_CLOSE_UP_SIZE = 0.4
"""Of the frame's short side. A head this large may hide the scene, and be out of focus."""


class ObstructionDetector:
    """Reports when a camera's image loses its detail, and when it has it again.

    It needs no reference image, so it also works on a lens that is covered from the start.

    Attributes:
        is_obscured: The current state.
    """

    def __init__(self) -> None:
        self.is_obscured = False
        self._sample_time = -math.inf
        self._mean_cells: Floats | None = None  # of the latest run of samples without detail
        self._contrary_s = 0.0  # for how long the samples have contradicted `is_obscured`

    def update(
        self, pixels: GrayImage, time: float, heads: Sequence[Head] = ()
    ) -> Literal["camera_obscured", "camera_clear"] | None:
        """Take a grey frame, its time in seconds and its heads. Return an event's name, or None."""
        elapsed = time - self._sample_time
        if 0 <= elapsed < _SAMPLE_INTERVAL_S:
            return None
        self._sample_time = time
        is_close_up = any(head.box.w > _CLOSE_UP_SIZE * min(pixels.shape) for head in heads)
        looks_obscured = not is_close_up and self._lacks_detail(_sample_cells(pixels))
        weight = min(elapsed, _MAX_SAMPLE_WEIGHT_S) if 0 < elapsed < math.inf else 0.0
        if looks_obscured == self.is_obscured:
            # One flash, or one noisy sample, does not restart the count.
            self._contrary_s = max(0.0, self._contrary_s - 2 * weight)
            return None
        self._contrary_s += weight
        if self._contrary_s < (CLEAR_AFTER_S if self.is_obscured else OBSCURED_AFTER_S):
            return None
        self.is_obscured, self._contrary_s = looks_obscured, 0.0
        return "camera_obscured" if looks_obscured else "camera_clear"

    def _lacks_detail(self, cells: Floats) -> bool:
        threshold = _HYSTERESIS if self.is_obscured else 1.0
        mean, self._mean_cells = self._mean_cells, None
        if _measure_detail(cells) >= threshold:
            return False
        if mean is None or mean.shape != cells.shape:
            mean = cells
        self._mean_cells = mean + _MEAN_WEIGHT * (cells - mean)
        return _measure_detail(self._mean_cells) < threshold


def _sample_cells(pixels: GrayImage) -> Floats:
    (height, width), cell_size = pixels.shape, max(1, round(max(pixels.shape) / _CELL_COUNT))
    top, left = int(height * _VERTICAL_MARGIN), int(width * _HORIZONTAL_MARGIN)
    step = max(1, cell_size // _MAX_SAMPLES_PER_CELL)
    center = pixels[top : height - top : step, left : width - left : step]
    return np.asarray(Image.fromarray(center).convert("F").reduce(round(cell_size / step)))


def _measure_detail(cells: Floats) -> float:
    """Return the strength of the sharpest edges, as a multiple of the least that a clear view has.

    A sharp edge has a second derivative (curvature) near its contrast. Blur lowers only the
    curvature; dusk lowers both; noise, which is everywhere, is estimated and subtracted.
    """
    if min(cells.shape) < 8:
        return math.inf  # too small to judge
    contrasts, curvatures = [], []
    for grid in cells, cells.T:
        rows = (grid[:-2] + grid[1:-1] + grid[2:]) / 3  # along the edge, against noise
        contrasts.append(np.abs(rows[:, 6:] - rows[:, :-6]).ravel())
        curvatures.append(np.abs(rows[:, 2:] - 2 * rows[:, 1:-1] + rows[:, :-2]).ravel())
    (contrast,) = _get_quantiles(contrasts, _EDGE_QUANTILE)
    floor, peak = _get_quantiles(curvatures, _NOISE_QUANTILE, _EDGE_QUANTILE)
    noise = min(_NOISE_QUANTILE_RATIO * floor, _MAX_NOISE)
    curvature = math.sqrt(max(0.0, peak**2 - noise**2))
    return curvature / max(_MIN_CURVATURE, _MIN_SHARPNESS * contrast)


def _get_quantiles(arrays: list[Floats], *fractions: float) -> list[float]:
    values = np.sort(np.concatenate(arrays))  # several times faster than np.quantile here
    return [float(values[int(fraction * len(values))]) for fraction in fractions]
