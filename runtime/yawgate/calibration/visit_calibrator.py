"""Calibrates a door from its ordinary visitors, and checks a calibration against them."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from ..ellipse.fit import Ellipse
from ..errors import CalibrationError
from ..geometry import Floats, wrap_angle
from ..head import Head
from .calibration import Calibration
from .door_direction import FACING_SIGMAS_DEG, MIN_VISITS, DoorDirection, Stops
from .extrinsics import estimate_extrinsics
from .lens import Lens
from .samples import FrameSize, PoseSample
from .tracker_like import TrackerLike
from .visit_fit import VisitFit
from .visit_recorder import VisitRecorder, VisitSamples

TARGET_VISITS = 12
"""Facing the door: enough for a side angle to about 4 degrees, so a live run can stop."""
_MAX_VISITS = 100
"""The latest are kept, of those who stood and of those who passed. More add little accuracy."""
_SAMPLE_INTERVAL_S = 0.09
"""About ten samples a second. Consecutive frames have nearly the same error."""
_VISIT_TIMEOUT_S = 5.0
"""Longer than the tracker keeps the id of a hidden head."""
_CHECKED_VISITS = 30
"""`check_calibration` uses only the latest, so that it soon detects a camera that has moved."""
_CHECK_INTERVAL_FRACTION = 0.3
"""It fits again after this many new stops or departures for each of those visits."""
_TOLERANCES_DEG = 10.0, 15.0
"""Errors of yaw and pitch that use less than half of the gate's default limits."""
_CHECK_SIGMAS = 2.5
"""Standard errors by which the visitors must exceed a tolerance."""


class VisitCalibrator:
    """Statistics of a door's visitors, in bounded memory: call `update` on each frame.

    Args:
        tracker: The `Tracker` that gives the heads. Its own calibration has no effect.
        fov: The horizontal field of view of the upright frame, in degrees. If it is None, it is
            estimated where visitors stand at different enough positions.

    Raises:
        InputError: `fov` is out of range.
    """

    def __init__(self, tracker: TrackerLike, fov: float | None = None) -> None:
        self._tracker = tracker
        self._lens = None if fov is None else Lens.from_fov(fov)
        self._recorders: dict[int | None, VisitRecorder] = {}
        self._standing: deque[VisitSamples] = deque(maxlen=_MAX_VISITS)
        self._passing: deque[VisitSamples] = deque(maxlen=_MAX_VISITS)
        self._sample_time = -math.inf
        self._counts: tuple[int, int] | None = None
        self._unchecked_count = 0
        self._has_warned = False
        self.points: Floats = np.empty((0, 2))
        """The pooled 2-D outputs (n, 2) of the visitors' arcs, once `finish` has run."""
        self.ellipse: Ellipse | None = None
        """The fit to `points`, if `finish` has made one."""

    @property
    def visit_count(self) -> int:
        """How many visitors have stood facing the door. Each counts once they move on."""
        return self._get_counts()[0]

    @property
    def required_count(self) -> int:
        """The `visit_count` that `finish` needs: 2, or more if visitors disagree."""
        return self._get_counts()[1]

    @property
    def done(self) -> bool:
        """Whether there are enough visitors for a live recording to stop."""
        return self.visit_count >= max(TARGET_VISITS, self.required_count)

    @property
    def prompt(self) -> str:
        """The progress, as one line for the installer."""
        target = max(TARGET_VISITS, self.required_count)
        return (
            f"Visitors who stood facing the door: {self.visit_count} "
            f"({self.required_count} needed, {target} recommended)"
        )

    def update(
        self, heads: Sequence[Head], time: float, frame_size: FrameSize | None = None
    ) -> None:
        """Add the tracked heads of one frame, which may be none, at `time` seconds.

        `frame_size` is the upright (width, height), needed only if `head.frame` is None.
        """
        if time < self._sample_time:
            self.end_visits()
        elif time - self._sample_time < _SAMPLE_INTERVAL_S:
            return
        self._sample_time = time
        for track_id, recorder in list(self._recorders.items()):
            if time - recorder.last_time > _VISIT_TIMEOUT_S:
                self._store_visit(self._recorders.pop(track_id))
        for head in heads:
            if head.is_static:
                continue
            sample = PoseSample.from_head(head, frame_size, self._lens)
            if head.id not in self._recorders:
                self._recorders[head.id] = VisitRecorder(sample, head.box, time)
            elif self._recorders[head.id].add_sample(sample, head.box, time):
                self._invalidate_counts()

    def end_visits(self) -> None:
        """End the visits in progress, as at the end of a recording."""
        for recorder in self._recorders.values():
            self._store_visit(recorder)
        self._recorders, self._sample_time = {}, -math.inf

    def finish(self) -> Calibration:
        """Return the calibration from the visits so far. `update` may be called afterwards.

        Raises CalibrationError, with both counts, if too few visitors have faced the door.
        """
        fit = self._fit_visits(_MAX_VISITS, self._lens)
        count, required = (fit.visit_count, fit.required_count) if fit else (0, MIN_VISITS)
        if fit is None or count < required:
            reason = ", as the direction is ambiguous" if required > MIN_VISITS else ""
            raise CalibrationError(
                f"too few visitors stood facing the door ({count} seen, {required} needed"
                f"{reason}): record for longer, or exclude bystanders with a region"
            )
        tracker, model = self._tracker, self._tracker.estimator.model
        measured = fit.measure(model.thresholds.pitch_gain)
        self.points, self.ellipse = measured.sectors.noses[:, :2], measured.ellipse
        extrinsics = estimate_extrinsics(measured, model.thresholds.pitch_gain, shrink=False)
        extrinsics.report["visitors"] = count
        if fit.fov:
            extrinsics.report["fov"] = fit.fov.to_dict()
        return Calibration.from_extrinsics(
            extrinsics, fit.direction.lens, model.checksum, tracker.mirror, tracker.rotate
        )

    def check_calibration(self, calibration: Calibration | None) -> str | None:
        """Return a warning, only once, if the visitors disagree with `calibration`.

        With None, they are compared with the camera's own angles. It is cheap enough to call on
        every frame, since it fits only after new visits.
        """
        recent_count = min(len(self._standing), _CHECKED_VISITS)
        if self._has_warned or self._unchecked_count <= _CHECK_INTERVAL_FRACTION * recent_count:
            return None
        self._unchecked_count = 0
        fit = self._fit_visits(_CHECKED_VISITS, calibration.lens if calibration else self._lens)
        if fit is None or fit.visit_count < fit.required_count:
            return None
        errors = _compute_errors(calibration or Calibration.from_angles(0, 0), fit.direction)
        margins = _CHECK_SIGMAS * np.array(FACING_SIGMAS_DEG) / math.sqrt(fit.visit_count)
        if (errors <= margins + _TOLERANCES_DEG).all():
            return None
        self._has_warned = True
        problem = "the calibration disagrees with the visitors"
        return (
            f"{problem if calibration else 'this door needs a calibration'}: {fit.visit_count} "
            f"visitors who stood at the door were off by {errors[0]:.0f} degrees in yaw and "
            f"{errors[1]:.0f} in pitch; run yawgate calibrate --from-visits"
        )

    def _store_visit(self, recorder: VisitRecorder) -> None:
        if visit := recorder.summarize():
            if len(visit.stops):
                self._standing.append(visit)
                self._invalidate_counts()
            else:
                self._passing.append(visit)

    def _invalidate_counts(self) -> None:
        self._counts = None
        self._unchecked_count += 1

    def _get_counts(self) -> tuple[int, int]:
        if self._counts is None:
            fit = self._fit_visits(_MAX_VISITS, self._lens)
            self._counts = (fit.visit_count, fit.required_count) if fit else (0, MIN_VISITS)
        return self._counts

    def _fit_visits(self, max_count: int, lens: Lens | None) -> VisitFit | None:
        visits = [*self._standing][-max_count:] + [*self._passing][-max_count:]
        visits += [visit for r in self._recorders.values() if (visit := r.summarize())]
        stops = Stops.from_visits([visit.stops for visit in visits if len(visit.stops)])
        return VisitFit(visits, stops, lens) if stops.weights.any() else None


def _compute_errors(calibration: Calibration, direction: DoorDirection) -> Floats:
    """The median absolute errors of `door_yaw` and `door_pitch` where visitors faced the door."""
    is_facing = direction.facing > 0.5
    angles = [calibration.map_sample(PoseSample(*row)) for row in direction.samples[is_facing]]
    errors = wrap_angle(np.array(angles) - direction.residuals[is_facing])
    return np.asarray(np.median(np.abs(errors), axis=0))
