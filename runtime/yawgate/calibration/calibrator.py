"""Collects an installer's turn, says what to do next, and makes the calibration."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from ..ellipse.fit import Ellipse
from ..errors import CalibrationError
from ..geometry import Floats, compute_box_distance, wrap_angle
from ..head import Head
from .calibration import Calibration
from .elongation import fit_sector_ellipse, measure_elongation
from .extrinsics import MAX_SIDE_ANGLE_DEG, Measurements, estimate_extrinsics
from .lens import Lens
from .pitch_plane import GAIN_SIGMA, fit_pitch_plane
from .samples import (
    MAX_SPREAD_DEG,
    SPREAD,
    FrameSize,
    PoseSample,
    compute_axis_noses,
    stack_samples,
)
from .sectors import SECTOR_COUNT, Sectors, get_sector
from .tracker_like import TrackerLike
from .up_vector import estimate_up_vector

LIVE_TIMEOUT_S = 120
"""After this, a live recording should be finished, `done` or not."""
MIN_STILL_S = 1.3
"""Facing the door. Installers are asked for two seconds, which leaves time to settle."""
MIN_TURN_DEG = 100
"""On a shorter arc, a tilt and a bowed head look the same."""
_FULL_TURN_DEG = 350
"""All but one sector, which a quick turn may skip."""
_FULL_TURN_TIMEOUT_S, _PARTIAL_TURN_TIMEOUT_S = 1.0, 6.0
"""Without a new sector. The longer timeout lets a person turn back from left to right."""
_MAX_CROWDED_S = 1.0
"""With a second head in view. Less is a passer-by, or a false positive."""
_MAX_FRAME_INTERVAL_S = 0.5
"""The most that one frame adds to that time, so that a gap in the stream does not count."""
_MIN_YAW_TOLERANCE_DEG, _MAX_YAW_TOLERANCE_DEG = 8.0, 20.0
"""Between these, a still head's yaw may vary by its spread."""
_MAX_SWAY = 0.25
"""In head sizes: how far a person who stands still may move."""
_MAX_YAW_STEP_DEG = 40.0
"""From one frame to the next. More is a prediction error, not a turn."""
_SYSTEMATIC_SPREAD_FRACTION = 0.7
"""The part of a face's spread that is the same in every frame, which averaging does not reduce."""
_AIM_ERROR_DEG = 2.0
"""How exactly a person can face a door."""
_BOW_SIGMA_DEG = 2.5
"""A head that is bowed on one half of the turn tilts the nose's plane, which biases both
measurements of the tilt. This allows for bows of up to 10 degrees."""
_MAX_SAMPLES = 20_000
"""Over ten minutes at 30 frames a second. It bounds the memory of a recording that never ends."""


class Calibrator:
    """Calibrates from one person's turn: call `update` on each frame, then `finish`.

    Args:
        tracker: The `Tracker` that gives the heads. Its own calibration has no effect.
        fov: The horizontal field of view of the upright frame, in degrees.

    Raises:
        InputError: `fov` is out of range.
    """

    def __init__(self, tracker: TrackerLike, fov: float | None = None) -> None:
        self._tracker = tracker
        self._lens = None if fov is None else Lens.from_fov(fov)
        self._still: deque[tuple[float, Head, PoseSample]] = deque()
        self._front_head: Head | None = None
        self._last_head: Head | None = None
        self._front_samples: list[PoseSample] = []
        self._turn_samples: list[PoseSample] = []
        self._is_turning = False
        self._time = self._progress_time = math.nan
        self._crowded_seconds = 0.0
        self.sectors: set[int] = set()
        """Those of the circle's 36 that have been seen; sector k is centered on a yaw of 10 k."""
        self.ellipse: Ellipse | None = None
        """The fit to `points`, once `finish` has made one."""

    @property
    def turn_seen(self) -> int:
        """Degrees of the circle seen so far."""
        return len(self.sectors) * 360 // SECTOR_COUNT

    @property
    def done(self) -> bool:
        """Whether a live recording can stop: the turn has ended, or others were in view."""
        is_full = self.turn_seen >= _FULL_TURN_DEG
        timeout = _FULL_TURN_TIMEOUT_S if is_full else _PARTIAL_TURN_TIMEOUT_S
        has_ended = self.turn_seen >= MIN_TURN_DEG and self._time - self._progress_time > timeout
        return has_ended or self._crowded_seconds > _MAX_CROWDED_S

    @property
    def stage(self) -> Literal["stand", "face", "turn"]:
        """What the installer should do now."""
        return "turn" if self._front_head else "face" if self._last_head else "stand"

    @property
    def prompt(self) -> str:
        """`stage`, as an instruction to the installer."""
        return {
            "stand": "Stand where a visitor would, alone",
            "face": "Face the door and keep still",
            "turn": f"Turn slowly on the spot: {self.turn_seen} of 360 degrees seen",
        }[self.stage]

    @property
    def points(self) -> Floats:
        """The model's 2-D outputs (n, 2) along the turn."""
        return compute_axis_noses(stack_samples(self._turn_samples), self._lens)[:, :2]

    def update(
        self, heads: Sequence[Head], time: float, frame_size: FrameSize | None = None
    ) -> None:
        """Add the heads of one frame, at `time` seconds.

        `frame_size` is the upright (width, height), needed only with `fov` and no `head.frame`.
        """
        seconds, self._time = time - self._time, time
        heads = self._exclude_posters(heads)
        if len(heads) != 1:
            if heads and seconds > 0:
                self._crowded_seconds += min(seconds, _MAX_FRAME_INTERVAL_S)
            self._still.clear()
            return
        sample = PoseSample.from_head(heads[0], frame_size, self._lens)
        last, head = self._last_head, replace(heads[0], frame=None)
        self._last_head = head
        if self._front_head is None or last is None:
            self._wait_for_stillness(time, head, sample)
            return
        self._is_turning |= _has_turned(head, self._front_head)
        has_jumped = abs(wrap_angle(head.yaw - last.yaw)) > _MAX_YAW_STEP_DEG
        if has_jumped or head.spread > MAX_SPREAD_DEG or len(self._turn_samples) >= _MAX_SAMPLES:
            return
        if not self._is_turning:
            self._front_samples.append(sample)
        self._turn_samples.append(sample)
        if (sector := int(get_sector(head.yaw))) not in self.sectors:
            self.sectors.add(sector)
            self._progress_time = time

    def _exclude_posters(self, heads: Sequence[Head]) -> Sequence[Head]:
        """A static head may be an installer who kept still from the start, until another moves."""
        moving, front = [head for head in heads if not head.is_static], self._front_head
        if front is None:
            return moving or heads[:1]
        is_unconfirmed = front.is_static and not self._is_turning
        if is_unconfirmed and moving and all(head.id != front.id for head in moving):
            self._front_head, self._turn_samples, self.sectors = None, [], set()
            self._still.clear()
        return moving or [head for head in heads if head.id == front.id]

    def _wait_for_stillness(self, time: float, head: Head, sample: PoseSample) -> None:
        still = self._still
        still.append((time, head, sample))
        while _has_turned(head, first := still[0][1]) or _has_moved(head, first):
            still.popleft()
        if abs(head.yaw) > MAX_SIDE_ANGLE_DEG:
            still.clear()
        elif time - still[0][0] >= MIN_STILL_S:
            self._front_head, self._front_samples = first, [sample for *_, sample in still]

    def finish(self) -> Calibration:
        """Return the calibration. Raises CalibrationError, with advice, if the turn is unusable."""
        self._check_recording()
        tracker, model, lens = self._tracker, self._tracker.estimator.model, self._lens
        turn, front = stack_samples(self._turn_samples), stack_samples(self._front_samples)
        gain = model.thresholds.pitch_gain
        sectors = Sectors.from_samples(compute_axis_noses(turn, lens), turn[:, SPREAD])
        self.ellipse = fit_sector_ellipse(sectors)
        draws = fit_pitch_plane(sectors).draw_angles(gain, GAIN_SIGMA)
        up = estimate_up_vector(draws, measure_elongation(self.ellipse, sectors), _BOW_SIGMA_DEG)
        front_nose = np.median(compute_axis_noses(front, lens), axis=0)
        model_error = _SYSTEMATIC_SPREAD_FRACTION * float(np.median(front[:, SPREAD]))
        margin = max(_AIM_ERROR_DEG, model_error)
        measured = Measurements(sectors, self.ellipse, up, front_nose, margin)
        extrinsics = estimate_extrinsics(measured, gain, shrink=True)
        extrinsics.report["turn_seen"] = self.turn_seen
        return Calibration.from_extrinsics(
            extrinsics, lens, model.checksum, tracker.mirror, tracker.rotate
        )

    def _check_recording(self) -> None:
        if self._crowded_seconds > _MAX_CROWDED_S:
            raise CalibrationError(
                "two or more people were in view: calibrate alone, or exclude them with a region"
            )
        if self._last_head is None:
            raise CalibrationError(
                "nobody was seen: stand where a visitor would, with your whole head in view"
            )
        if self._front_head is None:
            raise CalibrationError(
                "nobody stood still facing the door: do so for two seconds, then turn"
            )
        if self.turn_seen < MIN_TURN_DEG:
            raise CalibrationError(
                f"too little turn ({self.turn_seen} degrees seen, {MIN_TURN_DEG} needed): "
                "turn slowly all the way round, or well to the left and to the right"
            )


def _has_moved(head: Head, first: Head) -> bool:
    return compute_box_distance(first.box, head.box) > _MAX_SWAY


def _has_turned(a: Head, b: Head) -> bool:
    """Whether the yaws differ by more than the noise of the predictions."""
    tolerance = min(_MAX_YAW_TOLERANCE_DEG, max(_MIN_YAW_TOLERANCE_DEG, a.spread, b.spread))
    return abs(wrap_angle(a.yaw - b.yaw)) > tolerance
