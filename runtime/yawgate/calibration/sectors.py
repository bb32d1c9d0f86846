"""Pools pose samples by the median in each yaw sector, so pauses and outliers add no weight."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..bias import compute_median
from ..geometry import Floats, compute_yaw

SECTOR_COUNT = 36
"""Of 10 degrees each: a few frames of a slow turn, and well within `_CORRELATION_LENGTH_DEG`."""
_CORRELATION_LENGTH_DEG = 30.0
"""The change of yaw over which the model's errors and a person's pitch stay correlated."""
_INDEPENDENT_FRACTION = 0.2
"""The part of a sector's error variance that is independent of its neighbors."""


def get_sector(yaw: ArrayLike, count: int = SECTOR_COUNT) -> NDArray[np.int_]:
    """Sector k of `count` is centered on a yaw of k * 360 / count."""
    return np.asarray(np.round(np.asarray(yaw, float) * (count / 360)).astype(int) % count)


@dataclass(frozen=True)
class Sectors:
    """The median sample in each sector that was seen."""

    noses: Floats
    """(n, 3): the model's 2-D output, and the sine of its pitch."""
    spreads: Floats
    correlation: Floats
    """(n, n): the correlation of their errors."""
    sample_counts: NDArray[np.int_]

    @classmethod
    def from_samples(cls, noses: Floats, spreads: Floats) -> "Sectors":
        """Pool `noses` (n, 3) and their `spreads` (n,), in degrees."""
        samples, sectors = np.column_stack([noses, spreads]), get_sector(compute_yaw(noses))
        seen, sample_counts = np.unique(sectors, return_counts=True)
        medians = np.array([compute_median(samples[sectors == sector]) for sector in seen])
        yaws = np.radians(compute_yaw(medians))
        chords = 2 * np.sin((yaws[:, None] - yaws) / 2)
        kernel = np.exp(-0.5 * (chords / math.radians(_CORRELATION_LENGTH_DEG)) ** 2)
        correlation = (1 - _INDEPENDENT_FRACTION) * kernel + _INDEPENDENT_FRACTION * np.eye(
            len(yaws)
        )
        return cls(medians[:, :3], medians[:, 3], correlation, sample_counts)
