"""Template matching of a substream face in a main-stream frame.

It tells one moment from another, and so one person from the next. It recognizes nobody.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...geometry import Box, Floats, Pixels
from ...inference.crop import Cropper, Offsets

_HEAD_SIZES, _MIN_CORRELATIONS = (24, 40), (0.90, 0.93)
"""By the head's size in substream pixels: just under what one face gives in both streams, since
coding noise lowers that for a small head. Other faces in the same pose reach about 0.86."""
_CELL_COUNT = 16
"""Across the face: few enough that the smallest head and a coarse encoder still fill them."""
_INSET = 0.12
"""Head sizes left out on each side, since the background is the same behind everyone."""
_CELL_SIZE = (1 - 2 * _INSET) / _CELL_COUNT
_SEARCH_RADIUS = 4
"""Cells by which the face may be displaced: the streams may differ in crop and in frame rate."""
_GRADIENT_STEP = 2
"""In cells. Gradients are compared, since shading alone would make any two faces correlate."""
_ASPECT_TOLERANCE = 0.01

_crop_face = Cropper(_CELL_COUNT, _CELL_COUNT, Offsets(*[-_INSET] * 4), samples=4)
_SEARCH_SIDE = 2 * (_CELL_COUNT + 2 * _SEARCH_RADIUS)  # in half cells
_crop_search_area = Cropper(
    _SEARCH_SIDE, _SEARCH_SIDE, Offsets(*[_SEARCH_RADIUS * _CELL_SIZE - _INSET] * 4), samples=3
)


class Transform(NamedTuple):
    """Maps substream pixels to main-stream pixels."""

    x_scale: float
    y_scale: float
    x: float
    y: float

    def apply(self, box: Box) -> Box:
        x, y = box.x * self.x_scale + self.x, box.y * self.y_scale + self.y
        return Box(x, y, box.w * self.x_scale, box.h * self.y_scale)


class Match(NamedTuple):
    correlation: float
    transform: Transform


class FaceTemplate:
    """The face in `head_box` of an upright substream frame.

    Attributes:
        min_correlation: A match below this may be another person.
    """

    def __init__(self, frame: Pixels, head_box: Box) -> None:
        self._frame_box, self._head_box = Box.from_frame(frame), head_box
        self.min_correlation = float(np.interp(head_box.w, _HEAD_SIZES, _MIN_CORRELATIONS))
        self._gradients = _compute_gradients(_crop_face(frame, head_box).astype(np.float32))

    def match(self, main_frame: Pixels) -> Match:
        """Return the best match near the face's position in an upright main-stream frame."""
        transforms = _list_transforms(self._frame_box, Box.from_frame(main_frame))
        return max(self._search(main_frame, transform) for transform in transforms)

    def _search(self, main_frame: Pixels, transform: Transform) -> Match:
        box = transform.apply(self._head_box)
        half_cells = _crop_search_area(main_frame, box).astype(np.float32)
        rows = half_cells[1:] + half_cells[:-1]
        cells = rows[:, 1:] + rows[:, :-1]  # one starts at every half cell
        faces = sliding_window_view(cells, (2 * _CELL_COUNT - 1,) * 2)[..., ::2, ::2]
        correlations = _compute_gradients(faces) @ self._gradients
        row, column = np.unravel_index(correlations.argmax(), correlations.shape)
        dx, dy = ((int(index) / 2 - _SEARCH_RADIUS) * _CELL_SIZE for index in (column, row))
        shifted = transform._replace(x=transform.x + dx * box.w, y=transform.y + dy * box.h)
        return Match(float(correlations.max()), shifted)


def _list_transforms(sub: Box, main: Box) -> Iterator[Transform]:
    """Cameras stretch the whole view to another shape, or crop or pad it around the center."""
    x_scale, y_scale = main.w / sub.w, main.h / sub.h
    yield Transform(x_scale, y_scale, 0, 0)
    if abs(x_scale / y_scale - 1) > _ASPECT_TOLERANCE:
        yield Transform(x_scale, x_scale, 0, (main.h - x_scale * sub.h) / 2)
        yield Transform(y_scale, y_scale, (main.w - y_scale * sub.w) / 2, 0)


def _compute_gradients(faces: Floats) -> Floats:
    """Return the gradients of faces of shape (..., side, side), as unit vectors."""
    dy = faces[..., _GRADIENT_STEP:, :] - faces[..., :-_GRADIENT_STEP, :]
    dx = faces[..., _GRADIENT_STEP:] - faces[..., :-_GRADIENT_STEP]
    gradients = np.concatenate([d.reshape(*faces.shape[:-2], -1) for d in (dy, dx)], axis=-1)
    unit: Floats = gradients / (np.linalg.norm(gradients, axis=-1, keepdims=True) + 1e-6)
    return unit
