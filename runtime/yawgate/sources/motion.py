"""Tells whether two frames show the same static scene, so that decoding may skip those between."""

import numpy as np
from PIL import Image

from ..geometry import Floats
from ..io.images import GrayImage

_CELL_SIZE, _SAMPLE_STEP = 8, 2
"""Pixels. A cell is a third of the smallest head, and its mean has little noise."""
_MIN_CELL_CHANGE = 12
"""Grey levels. Two keyframes of a static scene differ by less."""
_OVERLAY_MARGIN = 1 / 8
"""Of the height, at the top and at the bottom, where clock overlays tick."""


def sample_cells(pixels: GrayImage) -> Floats:
    """Return a frame's cell means, for `is_static`."""
    margin = int(len(pixels) * _OVERLAY_MARGIN)
    samples = pixels[margin : len(pixels) - margin : _SAMPLE_STEP, ::_SAMPLE_STEP]
    return np.asarray(Image.fromarray(samples).reduce(_CELL_SIZE // _SAMPLE_STEP), np.float32)


def is_static(cells: Floats, other: Floats | None) -> bool:
    """Return whether no cell differs between two results of `sample_cells`."""
    if other is None or cells.shape != other.shape:
        return False
    return bool(np.abs(cells - other).max() < _MIN_CELL_CHANGE)
