"""One tracked head: its motion, appearance and smoothed pose."""

import math
from typing import NamedTuple

from ..geometry import Box, Floats, compute_box_distance
from ..head import Head, IdLease
from ..inference.prediction import PosePrediction
from ..io.images import GrayImage
from .confirmation import Confirmation
from .skipping import MAX_SKIP_S, SkipCheck
from .smoothing import AngleFilter

BOX_JITTER = 0.045
"""In box sizes: how far a still head's box varies. A moving head's dead band is a third of it."""
MAX_STANDING_SPEED = 0.3
"""In box sizes a second."""
VELOCITY_RATE_HZ, MAX_VELOCITY_GAIN = 8, 0.6
"""The velocity follows a step quickly, but is never set by one observation alone."""
MAX_EXTRAPOLATION_S = 1.0
"""A walker's velocity says little about a later position."""
APPEARANCE_TIME_CONSTANT_S = 0.2
"""The descriptor lags, so that a box that slides onto another person stops matching it."""
MAX_STABLE_DISTANCE = 0.06
"""The appearance distance between two observations of a head that nothing is covering."""
INITIAL_SPEED = 1.0
"""In box sizes a second. A new head is walking until it has been seen to stand."""
SPEED_TIME_CONSTANT_S = 0.7
"""Long enough that an occluder which drags the box does not turn standing into walking."""
BOX_STEPS_PER_PIXEL = 8
"""Each box feeds the next. On this grid, CPUs that round differently agree."""


class Detection(NamedTuple):
    """A head in the current frame, with its appearance."""

    prediction: PosePrediction
    descriptor: Floats


class Track:
    """The state of one head. Times are in seconds."""

    def __init__(
        self, detection: Detection, time: float, confirmation: Confirmation, is_static: bool
    ) -> None:
        self.prediction, self.descriptor = detection
        self.box = self.prediction.box
        self.stable_descriptor, self.stable_yaw = self.descriptor, self.prediction.yaw
        """From when the appearance last stayed the same, and so before any occluder came."""
        self.mean_size = self.box.w
        """Lags like `descriptor`, because the box of a partly hidden head is unreliable."""
        self.mean_speed = INITIAL_SPEED
        """In box sizes a second."""
        self.confirmation = confirmation
        self.start_time = time
        self.id: int | None = None
        """None while the track is tentative."""
        self.lease = IdLease()
        self.observed_time = self.visible_time = time
        """Of the last inference that matched, and of the last frame that showed the head."""
        self.is_lost = False
        self.is_static = self.is_in_background = is_static
        """The second stays true: the background model includes this head."""
        self.was_occluded = self.was_exposed = False
        """Since it was lost: it has been behind a person; its box has shown the background."""
        self.moved_count = 0
        """Consecutive checks in which a static head differed from the reference frame."""
        self._velocity = 0.0, 0.0
        self._skip_check: SkipCheck | None = None
        _, yaw, pitch, *_, roll = self.prediction
        self._yaw, self._pitch = AngleFilter(yaw), AngleFilter(pitch)
        self._roll = None if roll is None else AngleFilter(roll)

    @property
    def is_turning(self) -> bool:
        """Whether the yaw changes faster than its noise."""
        return self._yaw.is_turning

    def predict_box(self, time: float) -> Box:
        """Return the box at `time`, at constant velocity."""
        x, y, size, _ = self.box
        elapsed = min(time - self.observed_time, MAX_EXTRAPOLATION_S)
        return Box(x + self._velocity[0] * elapsed, y + self._velocity[1] * elapsed, size, size)

    def can_skip_inference(self, luma: GrayImage, box: Box, time: float, is_keyframe: bool) -> bool:
        """Return whether the head is evidently still in its predicted `box`."""
        if self._skip_check and not self._skip_check.can_skip(luma, box, time, is_keyframe):
            self._skip_check = None
        return self._skip_check is not None

    def update(self, luma: GrayImage, detection: Detection, distance: float, time: float) -> None:
        """Take the associated detection, whose appearance `distance` is from this track's."""
        elapsed = time - self.observed_time
        self.prediction = prediction = detection.prediction
        self._update_box(prediction.box, elapsed)
        if distance < MAX_STABLE_DISTANCE:
            self.stable_descriptor, self.stable_yaw = self.descriptor, prediction.yaw
        gain = 1 - math.exp(-elapsed / APPEARANCE_TIME_CONSTANT_S)
        self.descriptor = self.descriptor + gain * (detection.descriptor - self.descriptor)
        self.mean_size += gain * (self.box.w - self.mean_size)
        speed_gain = 1 - math.exp(-elapsed / SPEED_TIME_CONSTANT_S)
        self.mean_speed += speed_gain * (math.hypot(*self._velocity) / self.box.w - self.mean_speed)
        self._yaw.update(prediction.yaw, elapsed, prediction.spread)
        self._pitch.update(prediction.pitch, elapsed, prediction.spread)
        if self._roll and prediction.roll is not None:
            self._roll.update(prediction.roll, elapsed, prediction.spread)
        self.observed_time = time
        self.is_lost = self.was_occluded = self.was_exposed = self.lease.is_occluded = False
        self._skip_check = SkipCheck(luma, self.box, time)

    def scale(self, x_scale: float, y_scale: float) -> None:
        """Move the track to a frame whose sides are multiplied by these factors."""
        x, y = self.box.center
        self.box = Box.from_center(x * x_scale, y * y_scale, self.box.w * y_scale)
        self.mean_size *= y_scale
        self._velocity = self._velocity[0] * x_scale, self._velocity[1] * y_scale
        self._skip_check = None

    def to_head(self, time: float) -> Head:
        """Return the smoothed head, extrapolated from its last observation to `time`."""
        _, _, _, spread, score, point, pose_class, _ = self.prediction
        yaw, pitch = self._yaw.extrapolate(time - self.observed_time), self._pitch.angle
        head = Head(self.predict_box(time), yaw, pitch, spread, score, point, pose_class, self.id)
        head.roll = self._roll.angle if self._roll else None
        head.is_static, head.lease = self.is_static, self.lease
        return head

    def _update_box(self, box: Box, elapsed: float) -> None:
        # After the longest skip the pixels are unchanged, so an apparent turn is noise.
        is_steady = elapsed >= MAX_SKIP_S or not self.is_turning
        is_still = is_steady and math.hypot(*self._velocity) < MAX_STANDING_SPEED * self.box.w
        distance = compute_box_distance(self.box, box)
        if distance < (BOX_JITTER if is_still else BOX_JITTER / 3):
            self._velocity = 0.0, 0.0  # the box stays, so that resampling adds no jitter
            return
        # Small corrections overshoot, and a box that took them whole would oscillate.
        step = 0.5 if distance < BOX_JITTER else 1
        values = (old + step * (new - old) for old, new in zip(self.box, box, strict=True))
        box = Box(*(round(BOX_STEPS_PER_PIXEL * value) / BOX_STEPS_PER_PIXEL for value in values))
        if elapsed > 0:
            (x, y), (old_x, old_y), (vx, vy) = box.center, self.box.center, self._velocity
            gain = min(MAX_VELOCITY_GAIN, VELOCITY_RATE_HZ * elapsed)
            self._velocity = (
                vx + gain * ((x - old_x) / elapsed - vx),
                vy + gain * ((y - old_y) / elapsed - vy),
            )
        self.box = box
