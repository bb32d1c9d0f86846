"""Recognizes a head's reflection in a glass door."""

import math
from collections.abc import Iterable

import numpy as np

from ..geometry import Floats
from ..inference.crop import Cropper, Offsets
from ..io.images import GrayImage
from .appearance import compute_correlation
from .track import Track

CROPPER = Cropper(12, 12, Offsets(-0.1, -0.1, -0.05, -0.05))
MAX_CONTRAST_RATIO = 0.65
"""Of the reflection to its source. Glass reflects far less."""
MIN_MIRROR_CORRELATION = 0.5
"""Between the gradients of one head and of the other, flipped. Two people's seldom reach 0.4."""
MAX_MIRROR_ERROR = 0.5
"""In box sizes: the difference in height and log size, and the sum of the two heads' travel."""
MIN_MIRRORED_TRAVEL = 0.2
"""In box sizes: how far each must have moved, in opposite directions, to prove a reflection."""
DECISION_TIMEOUT_S = 0.7
"""A head is withheld for this long without that proof, or after it last kept to the axis."""


class ReflectionFilter:
    """Withholds the id of a tentative track while it is the mirror image of another track."""

    def __init__(self) -> None:
        self._pairs: dict[Track, _MirrorPair] = {}

    def is_reflection(
        self, luma: GrayImage, track: Track, visible: Iterable[Track], time: float
    ) -> bool:
        """Return whether `track` is, or may yet prove to be, a reflection of a `visible` track."""
        pair = self._pairs.get(track)
        if pair is None:
            source = next((s for s in visible if _is_mirror_image(luma, track, s)), None)
            if source is None:
                return False
            pair = self._pairs[track] = _MirrorPair(track, source, time)
        return pair.update(luma, time)

    def forget(self, track: Track) -> None:
        """Drop the state of a track that has ended."""
        self._pairs.pop(track, None)


class _MirrorPair:
    def __init__(self, image: Track, source: Track, time: float) -> None:
        self._image, self._source = image, source
        self._start = image.box.center[0], source.box.center[0]
        self._deadline, self._is_proven = time + DECISION_TIMEOUT_S, False

    def update(self, luma: GrayImage, time: float) -> bool:
        image, source = self._image, self._source
        image_travel = (image.box.center[0] - self._start[0]) / image.box.w
        source_travel = (source.box.center[0] - self._start[1]) / source.box.w
        is_axis_fixed = abs(image_travel + source_travel) < MAX_MIRROR_ERROR
        if is_axis_fixed and not source.is_lost:
            travel = min(abs(image_travel), abs(source_travel))
            # Correlation varies with the boxes' alignment, so the axis alone sustains a proof.
            self._is_proven = self._is_proven or (
                image_travel * source_travel < 0
                and travel > MIN_MIRRORED_TRAVEL
                and _is_mirror_image(luma, image, source)
            )
            if self._is_proven:
                self._deadline = time + DECISION_TIMEOUT_S
        return time < self._deadline


def _is_mirror_image(luma: GrayImage, image: Track, source: Track) -> bool:
    box, source_box = image.box, source.box
    rise = (box.center[1] - source_box.center[1]) / source_box.w
    if image is source or math.hypot(rise, math.log(box.w / source_box.w)) > MAX_MIRROR_ERROR:
        return False
    flipped = CROPPER(luma, box)[:, ::-1].astype(np.float32)
    crop = CROPPER(luma, source_box).astype(np.float32)
    if flipped.std() >= MAX_CONTRAST_RATIO * crop.std():
        return False
    return compute_correlation(*map(_compute_gradients, (flipped, crop))) > MIN_MIRROR_CORRELATION


def _compute_gradients(crop: Floats) -> Floats:
    return np.concatenate([np.diff(crop, axis=axis).ravel() for axis in (0, 1)])
