"""Finds heads in a foreground mask by its projections (Lin et al., section 2.2.2)."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..geometry import Box, Floats, Pixels
from ..inference.crop import get_resizer

Mask: TypeAlias = NDArray[np.bool_]

MIN_BLOB_CELLS = 2
"""In a row or a column of a blob. One alone is noise."""
HEAD_SIZE_FRACTION, HEAD_CENTER_DEPTH = 0.92, 0.56
"""The head box excludes the hair: its size over the region's, and its center below the top."""
MAX_HEAD_ASPECT = 1.45
"""Height over width. A taller region includes the neck."""
SKULL_DEPTH, NECK_WIDTH, SHOULDER_WIDTH, MAX_CHIN_DEPTH = 0.75, 0.85, 1.25, 1.35
"""In skull widths. The outline of a skull widens down to the first."""


class ForegroundBlob(NamedTuple):
    """One connected part of the foreground, in frame pixels."""

    bounding_box: Box
    head_region: Box
    """The paper's cropped region: all that lies above the neck, hair included."""
    head: Box


class Downsampler:
    """Shrinks frames of one shape to `side` cells on their long side, at a cost set by `side`."""

    def __init__(self, shape: tuple[int, ...], side: int) -> None:
        self.cell_size = max(shape[:2]) / side
        rows, columns = (max(1, round(length / self.cell_size)) for length in shape[:2])
        self._cropper = get_resizer(columns, rows)
        self._bounds = Box(0, 0, columns * self.cell_size, rows * self.cell_size)

    def __call__(self, frame: Pixels) -> Floats:
        """Return the gray level of each cell."""
        return self._cropper(frame, self._bounds).astype(np.float32)

    def to_cells(self, box: Box) -> tuple[slice, slice]:
        """Return the rows and columns of the cells that `box` covers."""
        x, y, w, h = box
        size = self.cell_size
        rows = slice(max(0, round(y / size)), max(0, round((y + h) / size)))
        return rows, slice(max(0, round(x / size)), max(0, round((x + w) / size)))

    def compute_bounding_box(self, mask: Mask) -> Box:
        """Return the part of the frame that holds every cell of `mask`, which is not empty."""
        rows, columns = mask.nonzero()
        left, right, top, bottom = map(int, (columns.min(), columns.max(), rows[0], rows[-1]))
        return Box(*(self.cell_size * n for n in (left, top, right - left + 1, bottom - top + 1)))


def find_blobs(mask: Mask, cell_size: float) -> list[ForegroundBlob]:
    """Separate blobs by the vertical projection, and find each neck by the horizontal one."""
    blobs = []
    for left, right in _find_runs(mask.sum(axis=0) >= MIN_BLOB_CELLS):
        if right - left < MIN_BLOB_CELLS:
            continue
        strip = mask[:, left:right]
        runs = _find_runs(strip.sum(axis=1) >= MIN_BLOB_CELLS, max_gap=2)
        runs = [(start, end) for start, end in runs if end - start > MIN_BLOB_CELLS]
        if not runs:
            continue
        top, bottom = runs[0][0], runs[-1][1]
        body = strip[top:bottom]
        starts, ends = body.argmax(axis=1), body.shape[1] - body[:, ::-1].argmax(axis=1)
        filled = body.sum(axis=1) > 0
        neck = _find_neck(((ends - starts) * filled).tolist())
        above = filled[:neck]
        first, last = int(starts[:neck][above].min()), int(ends[:neck][above].max())
        region = Box(*(cell_size * n for n in (left + first, top, last - first, neck)))
        size = HEAD_SIZE_FRACTION * min(max(region.h, region.w), MAX_HEAD_ASPECT * region.w)
        head = Box.from_center(region.center[0], region.y + HEAD_CENTER_DEPTH * size, size)
        bounding_box = Box(*(cell_size * n for n in (left, top, right - left, bottom - top)))
        blobs.append(ForegroundBlob(bounding_box, region, head))
    return blobs


def _find_runs(flags: Mask, max_gap: int = 0) -> list[tuple[int, int]]:
    """Return the start and end of each run of True, joined over gaps of up to `max_gap`."""
    runs: list[tuple[int, int]] = []
    for index in np.flatnonzero(flags).tolist():
        start = runs.pop()[0] if runs and index - runs[-1][1] <= max_gap else index
        runs.append((start, index + 1))
    return runs


def _find_neck(widths: list[int]) -> int:
    """Return the row where the outline narrows, shoulders start, or the head would be too tall."""
    skull = 0
    for row, width in enumerate(widths):
        if row > SKULL_DEPTH * skull and row > MIN_BLOB_CELLS:
            is_neck = width <= NECK_WIDTH * skull and width < max(widths[row : row + 2])
            is_too_large = width > SHOULDER_WIDTH * skull or row >= MAX_CHIN_DEPTH * skull
            if (is_neck and row >= skull) or is_too_large:
                return row
        else:
            skull = max(skull, width)
    return len(widths)
