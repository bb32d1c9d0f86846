"""Decides when a tracked head needs no inference on a frame."""

import numpy as np

from ..geometry import Box, Floats
from ..io.images import GrayImage

MAX_SKIP_S = 0.35
"""Between inferences on an unchanged head, and between motion checks with a lone visitor."""
MAX_MOVING_CHANGE, MAX_STILL_CHANGE = 0.9, 0.15
"""RMS change of the samples over their RMS contrast. A head that has gone changes by 1 or more, a
walker's bob by less than the first value, and the start of a turn by more than the second."""
SAMPLES_PER_SIDE = 8


class SkipCheck:
    """Sparse samples of a head at its last inference, to tell whether it has changed since."""

    def __init__(self, luma: GrayImage, box: Box, time: float) -> None:
        self._time = time
        self._samples = samples = _sample_box(luma, box)
        squared_sum = sum(samples.tolist()) ** 2
        self._energy = float(samples.dot(samples)) - squared_sum / max(1, samples.size)

    def can_skip(self, luma: GrayImage, box: Box, time: float, is_keyframe: bool) -> bool:
        """Return whether `box` still shows what it did. On a keyframe, it must not have moved."""
        if is_keyframe and time - self._time >= MAX_SKIP_S:
            return False
        change = _sample_box(luma, box)
        if change.size != self._samples.size:
            return False
        change -= self._samples
        max_change = MAX_STILL_CHANGE if is_keyframe else MAX_MOVING_CHANGE
        return float(change.dot(change)) < max_change**2 * self._energy


def _sample_box(luma: GrayImage, box: Box) -> Floats:
    step = int(box.w) // SAMPLES_PER_SIDE or 1
    x, y, span = max(0, round(box.x)), max(0, round(box.y)), step * SAMPLES_PER_SIDE
    return luma[y : y + span : step, x : x + span : step].astype(np.float32).ravel()
