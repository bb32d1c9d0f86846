"""Selects the frame of a visit that is best for a recognizer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..geometry import Box, Pixels
from ..head import Head
from ..inference.crop import Cropper, Offsets
from .crop import crop_visitor

LazyImage: TypeAlias = Callable[[], Pixels]

MAX_BETTER_EVENTS = 3
"""`better` events in a visit. Each costs the recognizer a run."""
_PEAK_GAIN, _IMMEDIATE_GAIN = 1.25, 1.8
"""Ratios of qualities. A visitor who walks up improves on every frame, so the smaller gain counts
only at a peak, which saves the few improvements for the end of the walk."""
_PEAK_AGE_S = 0.4
"""A frame that has been the best for this long is a peak."""
_MAX_FRAME_AGE_S = 5.0
"""Seconds over which a frame's quality decays to nothing. A recognizer should get the
visitor as they are now."""
_HALF_QUALITY_ANGLE = 25.0
"""Degrees off the lens's axis at which quality is half that of a frontal view."""
_PITCH_WEIGHT, _SPREAD_WEIGHT = 0.7, 0.5
"""Degrees of yaw that a degree of each counts as. A nod hides less of a face than a turn."""
_MIN_GAIN = 1.03
"""A ratio of qualities. A smaller gain is noise, and not worth a copy of the frame."""
_REMEASURE_GAIN = 1.08
"""A ratio of pose qualities, at which sharpness is measured before its interval has passed."""
_SHARPNESS_INTERVALS_S = 0.3, 1.2
"""Seconds between measures of sharpness while the pose gets no better: longer as they fail to."""
_FACE_CROPPER = Cropper(32, 32, Offsets(-0.25, -0.25, -0.25, -0.25), samples=1)
"""The middle of the head box, where no background can pass for detail."""
_FINE_STEP, _COARSE_STEP = 2, 8
"""Pixels of that crop. Blur takes the contrast over the first, and leaves it over the second."""
_NOISE_ENERGY = 1000.0
"""Squared gray levels, summed over the crop: about 1 a pixel, so that a flat face is not sharp."""
_SHARP_RATIO = 0.4
"""Of fine to coarse energy, in a face that could be no sharper."""
_MIN_SHARPNESS = _MIN_VISIBLE_FRACTION = 0.05
"""Of 1. They let pose and size still rank the frames of a visit that is all blurred or hidden."""


@dataclass(frozen=True)
class BestFrame:
    """The frame of a visit that is most frontal to the camera, sharp and large."""

    _image: Pixels | LazyImage = field(repr=False, compare=False)
    head: Head
    time: float
    quality: float

    @cached_property
    def image(self) -> Pixels:
        """The whole upright frame, in color if the tracker or the gate was given color."""
        return self._image() if callable(self._image) else self._image

    def crop(self) -> Pixels:
        """Return the visitor's head with a margin, upright, with other heads filled in gray."""
        return crop_visitor(self.image, self.head)


class FrameSelector:
    """Keeps the best frame of one visit, and the best recent one."""

    def __init__(self) -> None:
        self._improvements = 0
        self.discard_all()

    def discard_all(self) -> None:
        """Forget every frame, since they may show another person. `better` must await `facing`."""
        self.best: BestFrame | None = None
        self._sent_quality: float | None = None
        self.discard_recent()

    def discard_recent(self) -> None:
        """Make the next frame for a recognizer one that is offered after this call."""
        self._recent: BestFrame | None = None
        self._measured_time, self._measured_quality = -math.inf, 0.0
        self._interval = _SHARPNESS_INTERVALS_S[0]

    def offer(self, head: Head, time: float, colour: LazyImage | None, may_face: bool) -> None:
        """Consider a frame. Unless the head `may_face`, it must clearly beat `best`."""
        frame, box = head.frame, head.box
        if frame is None:
            return
        quality = _compute_pose_quality(head)  # an upper bound; the other factors cost more
        threshold = _PEAK_GAIN * self.best.quality if self.best and not may_face else -1.0
        if self._recent and may_face:
            decay = 1 - ((time - self._recent.time) / _MAX_FRAME_AGE_S) ** 2
            threshold = _MIN_GAIN * self._recent.quality * decay
        due = time - self._measured_time >= self._interval
        if quality <= threshold or not (due or quality > _REMEASURE_GAIN * self._measured_quality):
            return
        self._measured_time, self._measured_quality = time, quality
        quality *= _compute_visible_fraction(head, frame) ** 2 * _compute_sharpness(
            _FACE_CROPPER(frame, box)
        )
        min_interval, max_interval = _SHARPNESS_INTERVALS_S
        self._interval = (
            min_interval if quality > threshold else min(2 * self._interval, max_interval)
        )
        if quality > threshold:
            self._recent = BestFrame(
                colour or frame.copy(), replace(head, frame=None), time, quality
            )
            if not self.best or quality > self.best.quality:
                self.best = self._recent

    def take_recent(self) -> BestFrame | None:
        """Return the frame for a recognizer. Improvements are relative to the best one taken."""
        if self._recent:
            self._sent_quality = max(self._sent_quality or 0, self._recent.quality)
        return self._recent

    def take_improvement(self, time: float) -> bool:
        """Return whether a `better` event is due, and if so count it."""
        if self._sent_quality is None or self._improvements == MAX_BETTER_EVENTS:
            return False
        if not self._recent:
            return False
        at_peak = time - self._recent.time >= _PEAK_AGE_S
        gain = _PEAK_GAIN if at_peak else _IMMEDIATE_GAIN
        improved = self._recent.quality > gain * self._sent_quality
        self._improvements += improved
        return improved


def _compute_visible_fraction(head: Head, frame: Pixels) -> float:
    """Return the fraction of the head's box that is in the frame and clear of other heads."""
    box = head.box
    clear = box.compute_intersection(Box.from_frame(frame)) - sum(
        map(box.compute_intersection, head.neighbours)
    )
    return max(clear / (box.w * box.h), _MIN_VISIBLE_FRACTION)


def _compute_pose_quality(head: Head) -> float:
    off_axis = math.hypot(head.yaw, _PITCH_WEIGHT * head.pitch, _SPREAD_WEIGHT * head.spread)
    return head.score * math.sqrt(head.box.w) / (1 + (off_axis / _HALF_QUALITY_ANGLE) ** 2)


def _compute_sharpness(crop: Pixels) -> float:
    """From 0 to 1: fine contrast against coarse, in the direction that is more blurred."""

    def compute_energy(lines: NDArray[np.float32], step: int) -> float:
        contrast = (lines[step:] - lines[:-step]).ravel()
        return float(contrast @ contrast)

    face = crop.astype(np.float32)
    ratio = min(
        compute_energy(lines, _FINE_STEP) / (compute_energy(lines, _COARSE_STEP) + _NOISE_ENERGY)
        for lines in (face, face.T)
    )
    return min(1.0, _MIN_SHARPNESS + math.sqrt(ratio / _SHARP_RATIO))
