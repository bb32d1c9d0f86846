"""Describes a head and the chest below it by a small crop, and compares such crops."""

import math

import numpy as np

from ..geometry import Box, Floats
from ..inference.crop import Cropper, Offsets
from ..io.images import GrayImage

CROPPER = Cropper(8, 20, Offsets(-0.1, -0.1, 0.0, 1.0))
"""Clothes change little when a head turns, and differ between people whose faces are alike."""
HEAD_CELLS = CROPPER.width * CROPPER.height // 2
BLACK_OFFSET = 16
"""Gray levels added before the logarithm, so that noise in shadows stays small."""
MAX_CELL_DIFFERENCE = 0.4
"""In log gray levels. It bounds the effect of an occluder, the background or a lamp."""
CORRELATION_WEIGHT = 0.12
"""Of one minus the heads' correlation, which compares pattern where the cells compare tone."""
_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + BLACK_OFFSET)


def compute_descriptor(luma: GrayImage, box: Box) -> Floats:
    """Return the log gray levels of the head in `box` and its chest, row by row."""
    return _LOG_LEVELS.take(CROPPER(luma, box).ravel())


def compute_appearance_distance(a: Floats, b: Floats) -> float:
    """Return 0 for equal descriptors, typically 0.2 for one person, and 0.4 for two."""
    differences = np.minimum(np.abs(a - b), MAX_CELL_DIFFERENCE)
    decorrelation = 1 - compute_correlation(a[:HEAD_CELLS], b[:HEAD_CELLS])
    return float(np.add.reduce(differences)) / a.size + CORRELATION_WEIGHT * decorrelation


def compute_correlation(a: Floats, b: Floats) -> float:
    """Return the normalized cross-correlation of two vectors, or 0 if one is constant."""
    a, b = a - np.add.reduce(a) / a.size, b - np.add.reduce(b) / b.size
    energy = float(a.dot(a)) * float(b.dot(b))
    return float(a.dot(b)) / math.sqrt(energy) if energy else 0.0
