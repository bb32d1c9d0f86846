"""The byte layout of a raw frame: its planes, its levels and its stride."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..io.images import ColorImage, GrayImage

RAW_FORMATS = "yuv420", "nv12", "grey", "gray"
_LIMITED_RANGE_MATRIX = (
    *(1.164, 0.0, 1.596, -222.9),
    *(1.164, -0.392, -0.813, 135.6),
    *(1.164, 2.017, 0.0, -276.8),
)
"""R, G and B from BT.601's Y, U, V and 1, with luma from 16 to 235, as FFmpeg writes it."""
_LIMITED_RANGE_BOUNDS = 12, 240
"""That range, with room for the overshoot that lossy coding leaves at edges."""
_MAX_OUT_OF_RANGE_FRACTION = 0.0005
_STRIDE_STEP = 8
"""Bytes. Drivers pad rows to a multiple of at least this."""
_STRIDE_SEARCH_RANGE = 0.7, 1.9
"""Of the width. Further off, a smooth image would also match at half or twice its stride."""
_STRIDE_SAMPLE_COUNT = 8000
_MAX_STRIDE_ERROR_RATIO = 0.5
"""Pixels one true row apart differ by less than this, against those at a wrong offset."""


@dataclass(frozen=True)
class RawLayout:
    """`stride` is the bytes in a luma row, and `format` is one of `RAW_FORMATS`."""

    width: int
    height: int
    stride: int
    format: str

    @property
    def byte_count(self) -> int:
        """The size of one frame."""
        chroma_count = 2 * ((self.stride + 1) // 2) * ((self.height + 1) // 2)
        return self.stride * self.height + chroma_count * (self.format in ("yuv420", "nv12"))

    def get_luma(self, data: NDArray[np.uint8]) -> GrayImage:
        """Return a view of a frame's luma plane."""
        return data[: self.stride * self.height].reshape(self.height, -1)[:, : self.width]

    def convert_to_rgb(self, data: NDArray[np.uint8]) -> ColorImage:
        """Convert a frame. Raw data does not state its range, so the luma's levels decide it.

        rpicam-vid writes 0 to 255, and FFmpeg 16 to 235. Only a frame that fits the narrower
        range is expanded from it, so no shadow or highlight is ever clipped.
        """
        luma, chroma = self.get_luma(data), data[self.stride * self.height :]
        if not len(chroma):
            return np.dstack([luma] * 3)
        row_count = (self.height + 1) // 2
        if self.format == "nv12":
            chroma = chroma.reshape(row_count, -1, 2).transpose(2, 0, 1)
        else:
            chroma = chroma.reshape(2, row_count, -1)
        u, v = chroma.repeat(2, 2).repeat(2, 1)[:, : self.height, : self.width]
        planes = [Image.fromarray(plane) for plane in (luma, u, v)]
        low, high = _LIMITED_RANGE_BOUNDS
        if np.count_nonzero((luma < low) | (luma > high)) > _MAX_OUT_OF_RANGE_FRACTION * luma.size:
            return np.asarray(Image.merge("YCbCr", planes).convert("RGB"))
        return np.asarray(Image.merge("RGB", planes).convert("RGB", _LIMITED_RANGE_MATRIX))


def measure_stride(data: NDArray[np.uint8], layout: RawLayout) -> int | None:
    """Return the offset at which a frame's bytes repeat best, which is its true stride.

    None if the image has too little detail to tell.
    """
    first, last = (round(layout.width * factor / _STRIDE_STEP) for factor in _STRIDE_SEARCH_RANGE)
    multiples = range(max(first, 1) * _STRIDE_STEP, last * _STRIDE_STEP + 1, _STRIDE_STEP)
    strides = [layout.stride, layout.width, *multiples]
    # The first half, so that the samples are luma even if the frame is smaller than expected.
    end = layout.width * layout.height // 2 - max(strides)
    if end < _STRIDE_SAMPLE_COUNT:
        return layout.stride  # too small to measure
    indices = np.random.default_rng(0).integers(0, end, _STRIDE_SAMPLE_COUNT)
    samples = data[indices].astype(np.float32)
    errors = np.array([np.square(data[stride:][indices] - samples).mean() for stride in strides])
    if errors.min() >= _MAX_STRIDE_ERROR_RATIO * np.median(errors):
        return None
    is_wrong = errors.min() < _MAX_STRIDE_ERROR_RATIO * errors[0]
    return strides[errors.argmin()] if is_wrong else layout.stride
