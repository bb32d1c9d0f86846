"""Crops one visitor out of a frame."""

import math

import numpy as np
from PIL import Image

from ..geometry import Box, Pixels
from ..head import Head

MARGIN = 0.35
"""Head sizes on each side. Face detectors miss a face that fills the image."""
MIN_CORRECTED_ROLL_DEG = 3.0
"""A smaller roll is within the model's error, and not worth the blur of resampling."""
_OWN_SEMI_AXES = 0.45, 0.58
"""Head sizes, in x and y: the visitor's skull, ears and chin, which are never masked."""
_MASK_SCALE = 1.1
"""Of another head's box, to cover its error."""
_MASK_LEVEL = 128
"""A gray level. A flat patch of it holds nothing that a detector could take for a face."""


def crop_visitor(image: Pixels, head: Head) -> Pixels:
    """Return a copy of `head` with a margin, clipped to `image` and rotated to remove its roll."""
    box = Box.from_center(*head.box.center, head.box.w * (1 + 2 * MARGIN))
    rows, columns = _to_slices(box, image)
    # Roll is about the nose, so it tilts a profile's image less than a frontal one's.
    tilt = (head.roll or 0) * math.cos(math.radians(head.yaw))
    if not abs(tilt) >= MIN_CORRECTED_ROLL_DEG:
        return _crop_and_mask(image, rows, columns, head)
    source = _to_slices(Box.from_center(*box.center, math.sqrt(2) * box.w + 4), image)
    top, left = (span.start for span in source)
    rotated = Image.fromarray(_crop_and_mask(image, *source, head)).rotate(
        tilt,
        Image.Resampling.BICUBIC,
        center=(box.center[0] - left, box.center[1] - top),
        fillcolor=f"rgb({_MASK_LEVEL},{_MASK_LEVEL},{_MASK_LEVEL})",
    )
    bounds = columns.start - left, rows.start - top, columns.stop - left, rows.stop - top
    return np.array(rotated.crop(bounds))


def _crop_and_mask(image: Pixels, rows: slice, columns: slice, head: Head) -> Pixels:
    """Return a copy of a part of `image`, with the neighbors of `head` filled in gray."""
    crop = image[rows, columns].copy()
    x_axis, y_axis = _OWN_SEMI_AXES

    def locate_in_crop(box: Box) -> tuple[float, float]:
        return box.center[0] - columns.start, box.center[1] - rows.start

    x, y = locate_in_crop(head.box)
    for other in head.neighbours:
        patch = _to_slices(Box.from_center(*locate_in_crop(other), other.w * _MASK_SCALE), crop)
        ys, xs = np.ogrid[patch]
        crop[patch][np.hypot((xs - x) / x_axis, (ys - y) / y_axis) > head.box.w] = _MASK_LEVEL
    return crop


def _to_slices(box: Box, image: Pixels) -> tuple[slice, slice]:
    """Return the rows and columns of the part of `box` that is in `image`."""

    def clip_span(start: float, length: float, size: int) -> slice:
        return slice(*(min(max(round(edge), 0), size) for edge in (start, start + length)))

    return clip_span(box.y, box.h, image.shape[0]), clip_span(box.x, box.w, image.shape[1])
