"""The pipeline's sink that collects one timeline's findings."""

from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL import Image, ImageDraw

from ..calibration.visit_calibrator import VisitCalibrator
from ..gate.events import Event
from ..sinks.base import DEFAULT_EVENTS, DoorEvent, EventSink, Subscription
from ..sources.timeline import Timeline
from ..tracking.tracker import Tracker
from .motion import HeadlessMotionDetector, MotionStretch
from .presentation import encode_thumbnail
from .records import Findings, Interval, VisitRecord
from .samples import PoseSamples
from .spool import Blob

_MAX_CROP_SIDE_PX, _MAX_FRAME_SIDE_PX = 176, 320
"""About 4 kB for each visit, and 10 kB for each stretch of motion."""


@dataclass
class _ActiveVisit:
    number: int
    start: float
    samples: PoseSamples
    facing_time: float | None = None


class ReviewSink(EventSink):
    """Adds to `findings` and `calibrator`. Images and samples go to the temporary file `spool`."""

    subscription = Subscription(events=DEFAULT_EVENTS | {"frame"}, inline=True)

    def __init__(
        self,
        timeline: Timeline,
        tracker: Tracker,
        findings: Findings,
        calibrator: VisitCalibrator,
        spool: IO[bytes],
    ) -> None:
        self._timeline, self._tracker, self._findings = timeline, tracker, findings
        self._calibrator, self._spool = calibrator, spool
        self._motion = HeadlessMotionDetector(tracker)
        self._active: dict[int, _ActiveVisit] = {}
        self._obscured: Interval | None = None
        self._recording = Interval(timeline, 0, 0)
        findings.recordings.append(self._recording)

    def handle_event(self, event: DoorEvent) -> None:
        """Record a frame, a gate's event, or a change in the camera's health."""
        if event.gate_event:
            self._add_gate_event(event.gate_event)
        elif event.name == "frame" and event.frame:
            time = self._recording.end = event.frame.time
            self._calibrator.update(event.heads, time)
            self._add_motion(self._motion.update(event.frame, event.heads))
            if self._active:
                heads = {head.id: head for head in event.heads}
                height, width = self._tracker.upright(event.frame.pixels).shape
                for head_id, visit in self._active.items():
                    visit.samples.add(time, heads.get(head_id), (width, height))
            if self._obscured:
                self._obscured.end = time
        elif event.name == "camera_obscured":
            self._obscured = Interval(self._timeline, self._recording.end, self._recording.end)
            self._findings.obscured.append(self._obscured)
        elif event.name == "camera_clear":
            self._obscured = None

    def close(self) -> None:
        """End the stretch of motion that is in progress at the timeline's end."""
        self._add_motion(self._motion.finish())
        self._calibrator.end_visits()
        self._findings.visits.sort(key=lambda visit: visit.number)

    def _add_gate_event(self, event: Event) -> None:
        if event.event == "arrived":
            number = len(self._findings.visits) + len(self._active) + 1
            self._active[event.id] = _ActiveVisit(number, event.time, PoseSamples(self._spool))
        visit = self._active[event.id]
        if event.event == "facing" and visit.facing_time is None:
            visit.facing_time = event.time
        if event.visit:
            self._active.pop(event.id).samples.flush()
            jpeg = event.best and encode_thumbnail(event.best.crop(), _MAX_CROP_SIDE_PX)
            record = VisitRecord(
                self._timeline,
                visit.start,
                visit.start + event.visit.seconds,
                Blob.write(self._spool, jpeg) if jpeg else None,
                number=visit.number,
                summary=event.visit,
                samples=visit.samples,
                facing_time=visit.facing_time,
            )
            self._findings.visits.append(record)

    def _add_motion(self, stretch: MotionStretch | None) -> None:
        if not stretch:
            return
        image = Image.fromarray(self._tracker.upright(stretch.frame.to_rgb()))
        x, y, w, h = stretch.box
        line_width = 1 + max(image.size) // 160
        ImageDraw.Draw(image).rectangle((x, y, x + w, y + h), outline="orange", width=line_width)
        blob = Blob.write(self._spool, encode_thumbnail(np.asarray(image), _MAX_FRAME_SIDE_PX))
        self._findings.headless_motion.append(
            Interval(self._timeline, stretch.start, stretch.end, blob)
        )
