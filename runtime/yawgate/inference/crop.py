"""Crops a model's input from a frame (Lin et al., section 2.2.2)."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry import Box, Floats, Pixels
from ..io.images import GrayImage, to_gray

_MOSAIC_CHANNELS = np.array([[1, 0], [2, 1]])[..., None]
"""The channel that each of 2x2 samples takes from a color frame. As in a Bayer sensor, their mean
approximates the gray level, at a third of the cost of converting them. Yaw moves 0.2 degrees."""
_MOSAIC_ROWS = np.arange(2)[:, None, None]


class Offsets(NamedTuple):
    """How far the crop extends past each side of the head box, in box sizes."""

    left: float
    right: float
    up: float
    down: float


@dataclass(frozen=True)
class Cropper:
    """Each crop pixel is the mean of a few frame pixels, so a large head costs little more."""

    width: int
    height: int
    offsets: Offsets
    samples: int = 2
    """Along each side of a crop pixel."""

    def get_sample_positions(self, samples: int) -> tuple[Floats, Floats]:
        """Return evenly spaced columns and rows, in box sizes from the box's top left corner."""
        left, right, up, down = self.offsets

        def space_evenly(count: int, before: float, after: float) -> Floats:
            return (np.arange(count) + 0.5) / count * (1 + before + after) - before

        columns = space_evenly(self.width * samples, left, right)
        return columns, space_evenly(self.height * samples, up, down)

    @cached_property
    def _grid(self) -> tuple[Floats, Floats]:
        """Columns and rows as (samples, pixels): every pixel's first sample, then its second."""
        positions = self.get_sample_positions(self.samples)
        columns, rows = (values.reshape(-1, self.samples).T.copy() for values in positions)
        return columns, rows

    def __call__(self, frame: Pixels, box: Box) -> GrayImage:
        """Return the gray crop around a head box. Past the frame's edge, the edge pixels repeat."""
        columns, rows = self._grid
        xs, ys = (columns * box.w + box.x).astype(np.intp), (rows * box.h + box.y).astype(np.intp)
        height, width = frame.shape[:2]
        if ys.item(0) < 0 or ys.item(-1) >= height:
            ys = np.minimum(np.maximum(ys, 0), height - 1)
        first_column = min(max(xs.item(0), 0), width - 1)
        xs -= first_column
        # Gathering rows is much cheaper than gathering columns, so the rows are summed first.
        band = frame[ys, first_column : first_column + max(xs.item(-1), 0) + 1]
        if frame.ndim == 3 and self.samples == 2:
            return _average_mosaic(band, xs)
        if frame.ndim == 3:  # the conversion of a whole frame, so that both give the same crop
            band = to_gray(band.reshape(-1, *band.shape[2:])).reshape(band.shape[:3])
        row_sums = band[0].astype(np.uint16)
        for sample in range(1, self.samples):
            row_sums += band[sample]
        sums = row_sums.take(xs[0], 1, mode="clip")
        for sample in range(1, self.samples):
            sums += row_sums.take(xs[sample], 1, mode="clip")
        sums //= self.samples**2
        crop: GrayImage = sums.astype(np.uint8)
        return crop


def _average_mosaic(band: Pixels, xs: NDArray[np.intp]) -> GrayImage:
    """`band` is (2, rows, columns, channels), and `xs` is (2, crop columns)."""
    if xs.item(0) < 0 or xs.item(-1) >= band.shape[2]:
        xs = np.minimum(np.maximum(xs, 0), band.shape[2] - 1)
    samples = band[_MOSAIC_ROWS, :, xs, _MOSAIC_CHANNELS].astype(np.uint16)
    pair_sums = samples[0] + samples[1]
    sums = pair_sums[0] + pair_sums[1]
    sums >>= 2
    crop: GrayImage = sums.T.astype(np.uint8, order="C")
    return crop


@lru_cache(maxsize=256)
def get_resizer(width: int, height: int) -> Cropper:
    """Return a cropper without a margin, which resizes exactly the box that it is given."""
    return Cropper(width, height, Offsets(0, 0, 0, 0))
