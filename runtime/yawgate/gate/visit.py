"""One visitor, from `arrived` to `left`."""

import math
from dataclasses import replace

from ..head import Head, IdLease
from .best_frame import FrameSelector, LazyImage
from .config import GateConfig
from .events import Event, EventName, VisitSummary
from .rejection import RejectionAnalysis
from .window import PoseSample, PoseWindow

HYSTERESIS_DEG = 8.0
"""How far a facing head may exceed the limits, so that noise cannot make the gate chatter."""
DROPOUT_TOLERANCE_S = 0.3
"""For how long a facing head may be missing or low-confidence: a blurred frame or two."""
VISIT_TIMEOUT_S = 1.25
"""For how long a head that is not occluded may be missing before the visitor has left."""


class Visit:
    """The state of one id in the gate. Times are in seconds."""

    def __init__(self, head_id: int, head: Head, time: float) -> None:
        self.id, self.last_seen_time, self.is_facing = head_id, time, False
        self.lease = head.lease or IdLease()
        self._head, self._arrival_time = head, time
        self._unverified_count = self.lease.unverified_count
        self._frames, self._window = FrameSelector(), PoseWindow()
        self._run_start: float | None = None
        """When the current unbroken run of confident poses within the limits began."""
        self._last_accepted_time = -math.inf
        self._has_faced = self._was_sweeping = False
        self._longest_run = 0.0
        self._closest_yaw: dict[bool, float] = {}
        """Among the confident poses (True), and among the others."""
        self._rejection = RejectionAnalysis()

    def observe(
        self, head: Head, time: float, colour: LazyImage | None, config: GateConfig
    ) -> list[Event]:
        """Return the events of a frame that shows this visitor."""
        elapsed, events = time - self.last_seen_time, []
        if self.lease.unverified_count != self._unverified_count:
            self._unverified_count = self.lease.unverified_count
            self._frames.discard_all()
            events = self._interrupt(time)
        elif elapsed > VISIT_TIMEOUT_S:  # time without frames is no dwell
            self._run_start, self._window = None, PoseWindow()
        self._head, self.last_seen_time = head, time

        yaw, pitch = config.select_angles(head)
        tolerance = HYSTERESIS_DEG if self.is_facing else 0
        is_within = (
            abs(yaw) <= config.max_yaw + tolerance and abs(pitch) <= config.max_pitch + tolerance
        )
        spread = head.spread if head.score >= config.min_score else math.inf
        is_confident = spread <= config.max_spread
        if abs(yaw) < abs(self._closest_yaw.setdefault(is_confident, yaw)):
            self._closest_yaw[is_confident] = yaw
        sample = PoseSample(time, head.yaw, abs(yaw), abs(pitch), spread)
        is_window_full = self._window.add(sample, config.dwell)
        if not self._has_faced:
            self._rejection.add_sample(sample, elapsed if elapsed <= VISIT_TIMEOUT_S else 0, config)
            if is_window_full:
                self._rejection.add_window(self._window, config)

        self._frames.offer(head, time, colour, may_face=is_within)
        if is_within and is_confident:
            events += self._extend_run(time, config)
        elif is_confident or not self.is_facing or self._is_dropout_over(time):
            events += self._turn_away(time)
        return events or self._report_improvement(time)

    def mark_missed(self, time: float) -> list[Event]:
        """Return the events of a frame that does not show this visitor."""
        if time - self.last_seen_time <= DROPOUT_TOLERANCE_S:
            return self._report_improvement(time)
        events = self._interrupt(time) + self._report_improvement(time, is_final=True)
        self._frames.discard_recent()
        return events

    def is_present(self, time: float) -> bool:
        """Return whether the visitor is in view at `time`, or only hidden."""
        return time - self.last_seen_time <= DROPOUT_TOLERANCE_S or self.lease.is_occluded

    def end(self, time: float, config: GateConfig) -> list[Event]:
        """Return the last events of the visit."""
        self.lease.is_revoked = True
        events = self._turn_away(time)
        reason, angle = (
            (None, None)
            if self._has_faced
            else self._rejection.get_result(self._was_sweeping, config)
        )
        summary = VisitSummary(
            faced=self._has_faced,
            seconds=self.last_seen_time - self._arrival_time,
            closest_yaw=self._closest_yaw[True in self._closest_yaw],
            longest_dwell=self._longest_run,
            blocked_by=reason,
            required_angle=angle,
        )
        left = self.create_event("left", time)
        return [*events, replace(left, best=self._frames.best, visit=summary)]

    def create_event(self, name: EventName, time: float) -> Event:
        """Return an event with the visitor's latest head."""
        best = self._frames.take_recent() if name in ("facing", "better") else None
        head = replace(self._head, facing=self.is_facing, frame=None)
        return Event(name, self.id, time, head, best)

    def _is_dropout_over(self, time: float) -> bool:
        return time - self._last_accepted_time > DROPOUT_TOLERANCE_S

    def _extend_run(self, time: float, config: GateConfig) -> list[Event]:
        self._last_accepted_time = time
        if self._run_start is None:
            self._run_start = time
        duration = time - self._run_start
        is_sweeping = not self.is_facing and self._window.is_sweeping(self._run_start)
        if duration >= self._longest_run:
            self._longest_run, self._was_sweeping = duration, is_sweeping
        if self.is_facing or duration < config.dwell or is_sweeping:
            return []
        self.is_facing = self._has_faced = True
        return [self.create_event("facing", time)]

    def _turn_away(self, time: float) -> list[Event]:
        was_facing, self.is_facing, self._run_start = self.is_facing, False, None
        return [self.create_event("turned_away", time)] if was_facing else []

    def _interrupt(self, time: float) -> list[Event]:
        """Require a whole new dwell, since the head was not observed continuously."""
        self._window.samples.clear()
        return self._turn_away(time)

    def _report_improvement(self, time: float, is_final: bool = False) -> list[Event]:
        is_better = self._frames.take_improvement(math.inf if is_final else time)
        return [self.create_event("better", time)] if is_better else []
