"""Applies a video's pixel aspect ratio and display matrix, as a player does."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .images import check_size

if TYPE_CHECKING:
    import av

_MAX_PIXEL_ASPECT = 4.0
"""Real pixels are at most about twice as wide as high, or half. Beyond, a flag is invalid."""
_MIN_STRETCH = 0.02
"""A fraction of the width. Less than this changes no prediction, and is not worth a resize."""


class DisplayTransform(NamedTuple):
    """A horizontal stretch, then a transposition, then a flip along each axis of step -1."""

    pixel_aspect: float = 1.0
    """A stored pixel's width over its height, as the source flags it."""
    aspect: float | None = None
    """The upright frame's true width over its height. It overrides the flag."""
    transpose: bool = False
    x_step: int = 1
    y_step: int = 1

    @classmethod
    def from_frame(
        cls, frame: "av.VideoFrame", flagged: float, aspect: float | None
    ) -> "DisplayTransform":
        """Create it from a video's first frame, and the pixel aspect that the stream `flagged`."""
        pixel_aspect = flagged if 1 / _MAX_PIXEL_ASPECT <= flagged <= _MAX_PIXEL_ASPECT else 1.0
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls(pixel_aspect, aspect)
        # It moves (x, y) to (ax + cy, bx + dy). Phones rotate with it, and front cameras mirror.
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        transpose = abs(b) > abs(a)
        x, y = (c, b) if transpose else (a, d)
        return cls(pixel_aspect, aspect, transpose, -1 if x < 0 else 1, -1 if y < 0 else 1)

    def apply(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Transform grey or color pixels. Only a stretch copies them."""
        height, width = pixels.shape[:2]
        display_width = width * self.pixel_aspect
        if self.aspect:
            display_width = height / self.aspect if self.transpose else height * self.aspect
        if abs(display_width / width - 1) > _MIN_STRETCH:
            size = max(1, round(display_width)), height
            check_size(*size)
            # Grey is stretched on every frame: nearest is as accurate, in a third of the time.
            method = Image.Resampling.NEAREST if pixels.ndim == 2 else Image.Resampling.BICUBIC
            pixels = np.asarray(Image.fromarray(pixels).resize(size, method))
        if self.transpose:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self.y_step, :: self.x_step]
