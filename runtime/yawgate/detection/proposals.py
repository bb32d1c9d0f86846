"""Proposes head boxes with a small fully convolutional network, run over an image pyramid."""

import logging
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..errors import ModelError
from ..geometry import Box, Floats, Pixels, is_same_head
from ..inference.crop import get_resizer
from ..inference.session import open_session
from ..io.images import GrayImage, to_gray

logger = logging.getLogger(__name__)

CELL = 8
"""The network's stride: pixels of a pyramid level per output cell, along each side."""
NOMINAL_HEAD = 17.0
"""In pixels of a level: the head size at a `log_size` of 0. A level covers one octave of sizes."""
MIN_LEVEL_HEAD_SIZE = 12
"""In pixels of a level: the small end of that octave, and so also the minimum side of a level."""
MIN_HEAD_SIZE = 24
"""In pixels of the frame. Smaller heads have too little detail, and cost four times as much."""
MAX_LEVEL_SIDE = 640
"""In pixels. It bounds the time for a large photo, whose heads are large too."""
MAX_PROPOSALS = 64
"""Per call. It bounds the time of verification, and is twice the heads that are tracked."""
MIN_PROPOSAL_LOGIT = -1.3
"""A lower threshold finds a few more heads, for many more passes of the pose model."""


class Proposal(NamedTuple):
    """A box that may hold a head, with the network's logit for it."""

    logit: float
    box: Box


class ProposalNetwork:
    """Runs a serialized proposal network. Raises ModelError if `graph` is not one."""

    def __init__(self, graph: bytes) -> None:
        try:
            self._session = open_session(graph)
            self._run(np.zeros((CELL, CELL), np.uint8))
        except Exception as error:  # onnxruntime's errors share no narrower base class
            raise ModelError(
                "the model's finder file is damaged, or no proposal network"
            ) from error

    def propose(
        self,
        frame: Pixels,
        min_size: float = MIN_HEAD_SIZE,
        region: Box | None = None,
        min_logit: float = MIN_PROPOSAL_LOGIT,
        max_size: float = math.inf,
    ) -> list[Proposal]:
        """Return likely head boxes, in descending order of logit.

        Args:
            frame: A gray or color image.
            min_size: In pixels. With `max_size`, it selects the pyramid levels to run.
            region: The part of the frame to search. By default, all of it.
            min_logit: Cells with a lower logit give no proposal.
            max_size: In pixels.
        """
        x, y, w, h = region or Box.from_frame(frame)
        left, top = max(0, int(x)), max(0, int(y))
        image = frame[top : max(0, int(y + h)), left : max(0, int(x + w))]
        peaks = []
        for level, scale in _build_pyramid(image, min_size, max_size):
            for column, row, outputs in _find_peaks(self._run(level), min_logit):
                logit, right, down, log_size = outputs
                x, y = (column + 0.5 + right) * CELL * scale, (row + 0.5 + down) * CELL * scale
                size = NOMINAL_HEAD * math.exp(log_size) * scale
                peaks.append(Proposal(logit, Box.from_center(left + x, top + y, size)))
        return _suppress_non_maxima(peaks)

    def _run(self, level: GrayImage) -> Floats:
        inputs = {"picture": _pad_to_cells(level)[None, None]}
        cells: Floats = self._session.run(["cells"], inputs)[0][0]
        return cells


@lru_cache(maxsize=4)
def load_proposal_network(graph: bytes) -> ProposalNetwork:
    """Return a network that is shared by every caller with the same `graph`."""
    return ProposalNetwork(graph)


def _suppress_non_maxima(peaks: list[Proposal]) -> list[Proposal]:
    kept: list[Proposal] = []
    for peak in sorted(peaks, reverse=True):
        if any(is_same_head(peak.box, other.box) for other in kept):
            continue
        if len(kept) == MAX_PROPOSALS:
            if peak.logit > 0:
                logger.warning("an image has over %d likely heads; the rest are ignored", len(kept))
            break
        kept.append(peak)
    return kept


def _find_peaks(cells: Floats, min_logit: float) -> Iterator[tuple[int, int, list[float]]]:
    """Yield the column, row and outputs of each cell that is a maximum among its four neighbors."""
    rows, columns = (cells[0] > min_logit).nonzero()
    if not len(rows):
        return
    positions = zip(columns.tolist(), rows.tolist(), strict=True)
    candidates = dict(zip(positions, cells[:, rows, columns].T.tolist(), strict=True))
    for (x, y), outputs in candidates.items():
        for neighbor in (x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1):
            if candidates.get(neighbor, outputs)[0] > outputs[0]:
                break
        else:
            yield x, y, outputs


def _build_pyramid(
    image: Pixels, min_size: float, max_size: float
) -> Iterator[tuple[GrayImage, int]]:
    """Yield each level with its scale: the pixels of `image` per pixel of the level."""
    height, width = image.shape[:2]
    scale = max(
        1, int(min_size / MIN_LEVEL_HEAD_SIZE), math.ceil(max(width, height) / MAX_LEVEL_SIDE)
    )
    columns, rows = width // scale, height // scale
    if min(columns, rows) < MIN_LEVEL_HEAD_SIZE:
        return
    if scale == 1:
        level = to_gray(image)
    elif scale == 2 and image.ndim == 2:  # the resizer's result, without its gather
        level = _downsample_2x(image)
    else:
        level = get_resizer(columns, rows)(image, Box(0, 0, columns * scale, rows * scale))
    yield level, scale
    while (
        min(level.shape) >= 2 * MIN_LEVEL_HEAD_SIZE and 2 * MIN_LEVEL_HEAD_SIZE * scale < max_size
    ):
        level, scale = _downsample_2x(level), scale * 2
        yield level, scale


def _downsample_2x(image: GrayImage) -> GrayImage:
    row_sums = np.add(image[:-1:2], image[1::2], dtype=np.uint16)
    sums = row_sums[:, :-1:2] + row_sums[:, 1::2]
    sums >>= 2
    downsampled: GrayImage = sums.astype(np.uint8)
    return downsampled


def _pad_to_cells(level: GrayImage) -> GrayImage:
    """Repeat the last row and column up to whole cells: a head at that edge needs its cell."""
    height, width = level.shape
    if not height % CELL and not width % CELL:
        return level
    padded = np.empty((height + -height % CELL, width + -width % CELL), np.uint8)
    padded[:height, :width] = level
    padded[:height, width:] = level[:, -1:]
    padded[height:] = padded[height - 1]
    return padded
