"""Tells a head that is part of the scenery, such as a poster, from one that has moved."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..geometry import Box, Floats
from ..inference.crop import Cropper, Offsets
from ..io.images import GrayImage
from .appearance import compute_correlation

Indices: TypeAlias = NDArray[np.intp]

CROPPER = Cropper(16, 16, Offsets(-0.1, -0.1, -0.1, -0.1), samples=3)
"""The inside of the head box, where no background can match in place of the head."""
MIN_BEST_CORRELATION, MIN_SECOND_CORRELATION = 0.92, 0.75
"""One quadrant must reach the first, or two the second. A passer-by, snow or a beam of light may
cover the others."""
MIN_SWAY, MIN_SWAY_PX = 0.008, 0.5
"""In box sizes, and at least in pixels. A person who stands still sways more within a second."""
MIN_SWAY_CORRELATION, MIN_CAMERA_CORRELATION = 0.55, 0.3
"""Between the change and the gradient. Noise, light and occluders give less than a shift does."""
MAX_CAMERA_SHIFT_PX = 14
"""How far a shaking camera may move the whole image."""
MAX_STEADY_CAMERA_SHIFT_PX = 0.2
"""A camera that has moved further could fake a sway."""
MAX_SHIFTED_RESIDUAL = 0.8
"""Of the scenery's residual without a shift. With less, the scenery has shifted with the head."""
HEAD_SAMPLES, SCENERY_SAMPLES = 12, 32
"""Along each side of the head and of the frame, to measure shifts."""
MAX_DARK_LEVEL = 20
"""The mean gray level under which a frame may hide a poster."""


class ReferenceFrame:
    """A copy of a frame from before any visitor, to compare heads with."""

    def __init__(self, luma: GrayImage, time: float) -> None:
        self._luma, self.time = luma.copy(), time

    @property
    def is_dark(self) -> bool:
        """Whether the frame is too dark to show the scenery."""
        rows, columns = _create_grid(Box.from_frame(self._luma), SCENERY_SAMPLES)
        return bool(_sample(self._luma, rows, columns).mean() < MAX_DARK_LEVEL)

    def shows_head(self, luma: GrayImage, box: Box) -> bool:
        """Return whether the head in `box` of `luma` is the same here, against its background."""
        crop, old_crop = (CROPPER(image, box).astype(np.float32) for image in (luma, self._luma))
        is_similar = _has_matching_quadrants(crop, old_crop)
        has_swayed = _has_swayed(crop, old_crop, box)
        if is_similar and not has_swayed:
            return True
        right, down = self._find_shift(luma, box)
        if max(abs(right), abs(down)) <= 1 and not has_swayed:
            return True  # rain or snow covers every quadrant, but the head is where it was
        shifted = CROPPER(self._luma, Box(box.x + right, box.y + down, box.w, box.h))
        is_similar = is_similar or _has_matching_quadrants(crop, shifted.astype(np.float32))
        return is_similar and self._has_camera_moved(luma, box, right, down)

    def _find_shift(self, luma: GrayImage, box: Box) -> tuple[int, int]:
        """Return the shift in x and y, in pixels, at which this frame best matches the head."""
        rows, columns = _create_grid(box, HEAD_SAMPLES)
        head = _sample(luma, rows, columns)
        shifts = np.arange(-MAX_CAMERA_SHIFT_PX, MAX_CAMERA_SHIFT_PX + 1)[:, None]
        # The grid is separable, and gathering along one axis at a time is much faster.
        lines = self._luma.take(columns[:HEAD_SAMPLES] + shifts, 1, mode="clip")
        grids = lines.take(rows[::HEAD_SAMPLES] + shifts, 0, mode="clip").swapaxes(1, 2)
        patches = grids.astype(np.float32, order="C").reshape(len(shifts), len(shifts), -1)
        patches -= patches.mean(axis=-1, keepdims=True)
        correlations = patches @ head / np.sqrt(np.einsum("yxk,yxk->yx", patches, patches) + 1)
        down, right = divmod(int(correlations.argmax()), len(shifts))
        return right - MAX_CAMERA_SHIFT_PX, down - MAX_CAMERA_SHIFT_PX

    def _has_camera_moved(self, luma: GrayImage, head: Box, right: int, down: int) -> bool:
        """Return whether the scenery beside `head` and its body has shifted, as the head has."""
        rows, columns = _create_grid(Box.from_frame(luma), SCENERY_SAMPLES)
        body = head.body()
        is_scenery = (columns < body.x) | (columns > body.x + body.w)
        rows, columns = rows[is_scenery], columns[is_scenery]
        if not rows.size:
            return False

        def sample_reference(x_shift: int, y_shift: int) -> Floats:
            return _sample(self._luma, rows + y_shift, columns + x_shift)

        scenery, old_scenery = _sample(luma, rows, columns), sample_reference(0, 0)
        residual = 1 - compute_correlation(scenery, old_scenery)
        shifted_residual = 1 - compute_correlation(scenery, sample_reference(right, down))
        gradients = (sample_reference(x, y) - sample_reference(-x, -y) for x, y in ((1, 0), (0, 1)))
        return shifted_residual < MAX_SHIFTED_RESIDUAL * residual or any(
            _is_shift(
                scenery - old_scenery, g / 2, MAX_STEADY_CAMERA_SHIFT_PX, MIN_CAMERA_CORRELATION
            )
            for g in gradients
        )


def _has_matching_quadrants(a: Floats, b: Floats) -> bool:
    half = CROPPER.width // 2
    quadrants = (np.s_[y : y + half, x : x + half] for y in (0, half) for x in (0, half))
    correlations = (compute_correlation(a[part].ravel(), b[part].ravel()) for part in quadrants)
    *_, second, best = sorted(correlations)
    return best > MIN_BEST_CORRELATION or second > MIN_SECOND_CORRELATION


def _has_swayed(a: Floats, b: Floats, box: Box) -> bool:
    """Return whether a small shift, by one Lucas-Kanade step, explains the change from `b`."""
    a, b = ((crop - crop.mean()) / (crop.std() or 1) for crop in (a, b))
    change, mean = (a - b)[1:-1, 1:-1].ravel(), (a + b) / 2
    cell_size = box.w * (1 + 2 * CROPPER.offsets.left) / CROPPER.width
    min_shift = max(MIN_SWAY * box.w, MIN_SWAY_PX) / cell_size
    gradients = mean[1:-1, 2:] - mean[1:-1, :-2], mean[2:, 1:-1] - mean[:-2, 1:-1]
    return any(_is_shift(change, g.ravel() / 2, min_shift, MIN_SWAY_CORRELATION) for g in gradients)


def _is_shift(change: Floats, gradient: Floats, min_shift: float, min_correlation: float) -> bool:
    """Return whether `change` correlates with `gradient`, at a factor of over `min_shift`."""
    is_large = abs(float(gradient.dot(change))) > min_shift * float(gradient.dot(gradient))
    return is_large and abs(compute_correlation(change, gradient)) > min_correlation


def _create_grid(box: Box, count: int) -> tuple[Indices, Indices]:
    """Return the rows and columns of `count` by `count` evenly spaced pixels in `box`."""
    fractions = (np.arange(count) + 0.5) / count
    rows, columns = (box.y + box.h * fractions).astype(int), (box.x + box.w * fractions).astype(int)
    return rows.repeat(count), np.tile(columns, count)


def _sample(luma: GrayImage, rows: Indices, columns: Indices) -> Floats:
    height, width = luma.shape
    return luma[rows.clip(0, height - 1), columns.clip(0, width - 1)].astype(np.float32)
