"""Detects a live source that keeps showing one image of a visitor."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..geometry import Box, Floats
from ..io.images import GrayImage

DUPLICATE_TIMEOUT_S = 2.0
"""A camera may duplicate frames to fill its rate, but no real scene is bit-exact this long."""
STATIC_HEAD_TIMEOUT_S = 3.5
"""Real people who stand still in H.264 video move by `_MIN_MOTION` within 1.5 s."""
_CELL_COUNT, _SAMPLES_PER_CELL = 8, 4
"""Along a side of a head's box. Averaging a cell's samples cancels most coding noise."""
_MIN_MOTION = 3.0
"""RMS grey levels over the cells. Encoding one image again changes them by less."""
_MIN_NOISE = 0.2
"""Mean grey levels between consecutive frames. An encoder that refines one image adds less."""
_NOISE_SMOOTHING = 0.1
"""The newest frame's weight in the fraction of frames that have sensor noise."""
_MIN_SCENE_CHANGE, _MAX_OVERLAY_HEIGHT = 20, 0.25
"""A change of this many grey levels, in over this fraction of the rows, is no text overlay."""


class FreezeDetector:
    """Judges the tracked heads' own pixels, since a clock overlay ticks on a frozen image too.

    The heads are frozen if they neither move nor show sensor noise. An empty scene never is.

    Attributes:
        is_duplicate: Whether the last frame has a head, and is bit-identical to the one before.
        is_frozen: Whether the image is frozen.
    """

    def __init__(self) -> None:
        self.is_duplicate = self.is_frozen = self._has_settled = False
        self._boxes: Sequence[Box] = ()
        self._previous = self._reference = np.zeros((0, 0), np.uint8)
        self._reference_time = self._change_time = -math.inf
        self._noisy_fraction = 1.0

    def update(self, pixels: GrayImage, time: float, boxes: Sequence[Box]) -> None:
        """Take the next frame, its time in seconds, and the heads that were last tracked."""
        previous, self._previous = self._previous, pixels
        self._boxes = boxes or self._boxes  # a missed detection must not restart the timeout
        self.is_duplicate = bool(boxes) and _is_identical(pixels, previous)
        if not self.is_duplicate:
            self._change_time = time
            if self._has_moved(pixels):
                self._reference, self._reference_time, self._boxes = pixels, time, boxes
                self.is_frozen = self._has_settled = False
                return
        is_noisy = not self.is_duplicate and any(
            np.abs(_subtract_samples(pixels, previous, box)).mean() > _MIN_NOISE
            for box in self._boxes
        )
        self._noisy_fraction += _NOISE_SMOOTHING * (is_noisy - self._noisy_fraction)
        if not is_noisy and not self._has_settled:
            # The reference may be from just before the freeze, and so nearly `_MIN_MOTION` off.
            self._reference, self._has_settled = pixels, True
        is_static = self.is_frozen or time - self._reference_time > STATIC_HEAD_TIMEOUT_S
        self.is_frozen = bool(boxes) and (
            time - self._change_time > DUPLICATE_TIMEOUT_S
            or (is_static and self._noisy_fraction < 0.5)
        )

    def _has_moved(self, pixels: GrayImage) -> bool:
        if not self._boxes or pixels.shape != self._reference.shape:
            return True
        for box in self._boxes:
            difference = _subtract_samples(pixels, self._reference, box)
            cells = difference.reshape((_CELL_COUNT, _SAMPLES_PER_CELL) * 2).mean((1, 3))
            if np.square(cells).mean() > _MIN_MOTION**2:
                return True
        if not self.is_frozen:
            return False
        # The frozen head may be a photo in a changing scene, which must not hide the next visitor.
        difference = _subtract_samples(pixels, self._reference, Box.from_frame(pixels))
        return bool((np.abs(difference) > _MIN_SCENE_CHANGE).any(1).mean() > _MAX_OVERLAY_HEIGHT)


def _is_identical(pixels: GrayImage, other: GrayImage) -> bool:
    middle = len(pixels) // 2  # one row decides for nearly every unfrozen image
    return (
        pixels.shape == other.shape
        and np.array_equal(pixels[middle], other[middle])
        and np.array_equal(pixels, other)
    )


def _subtract_samples(pixels: GrayImage, other: GrayImage, box: Box) -> Floats:
    """Return the frames' difference on an even grid over the part of `box` that is in view."""
    (height, width), count = pixels.shape, _CELL_COUNT * _SAMPLES_PER_CELL
    steps = (np.arange(count) + 0.5) / count

    def get_indices(start: float, length: float, limit: int) -> NDArray[np.intp]:
        first, last = (min(max(edge, 0), limit - 1) for edge in (start, start + length))
        return (first + steps * (last - first)).astype(np.intp)

    grid = get_indices(box.y, box.h, height)[:, None], get_indices(box.x, box.w, width)
    return np.subtract(pixels[grid], other[grid], dtype=np.float32)
