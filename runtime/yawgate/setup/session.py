"""A door that is being set up: a sink on the pipeline, whose tracker and gate follow the draft."""

import threading
from dataclasses import replace

from ..calibration.calibrator import Calibrator
from ..calibration.visit_calibrator import VisitCalibrator
from ..detection.estimator import Estimator
from ..geometry import Box
from ..io.video import Frame
from ..service.dispatcher import EventDispatcher
from ..service.factory import create_gate, create_gate_config, create_tracker
from ..service.pipeline import Pipeline
from ..sinks.base import DEFAULT_EVENTS, DoorEvent, EventSink, Subscription
from ..sources.base import Source
from ..tracking.regions import Regions
from ..tracking.tracker import Tracker
from .draft import Draft
from .regions import KIND_LABELS, Region, Size, scale_box
from .turn import Proposal, TurnRecording
from .view import LiveView
from .visits import VisitLog


class SetupSession(EventSink):
    """The pipeline's thread calls `handle_event`. Other threads hold `lock` for everything.

    Enter `dispatcher` before running `pipeline`.
    """

    subscription = Subscription(events=DEFAULT_EVENTS | {"frame"}, inline=True)

    def __init__(
        self, source: Source, draft: Draft, estimator: Estimator, stop: threading.Event
    ) -> None:
        self.draft, self.estimator, self.source_name = draft, estimator, source.name
        self.view, self.visits = LiveView(), VisitLog()
        self.turn: TurnRecording | None = None
        self.proposal: Proposal | None = None
        self.source_problem: str | None = "no frame has arrived yet"
        self.frame_size: Size | None = None
        """Of the latest upright frame."""
        self._first_size: Size | None = None
        self._frame: Frame | None = None
        tracker = self._create_tracker(draft)
        self.visit_calibrator = VisitCalibrator(tracker, self.draft.fov)
        self.dispatcher = EventDispatcher([self], live=True, stop=stop)
        self.pipeline = Pipeline(source, tracker, create_gate(draft.config), self.dispatcher)
        self.lock = self.pipeline.lock

    @property
    def region_size(self) -> Size | None:
        """The frame size that the draft's regions refer to."""
        return self.draft.config.region_frame_size or self._first_size

    def handle_event(self, event: DoorEvent) -> None:
        """Update the view, the visits and the calibrators."""
        if event.gate_event:
            self.visits.add_event(event.gate_event)
        elif event.name == "source_lost":
            self.mark_source_lost(event.fields["cause"])
        elif event.name == "frame" and event.frame:
            frame, heads, tracker = event.frame, event.heads, self.pipeline.tracker
            self.source_problem = None
            self._show_frame(frame)
            tracker.regions = self._get_tracker_regions()
            self.view = replace(
                self.view, heads=heads, excluded_heads=tracker.excluded_heads, is_analyzed=True
            )
            self.visit_calibrator.update(heads, frame.time)
            if self.turn:
                self.proposal = self.turn.update(heads, frame.time) or self.proposal

    def mark_source_lost(self, cause: str) -> None:
        """Show that no frames arrive, and fail a turn in progress."""
        self.source_problem, self.view = cause, LiveView(self.view.to_rgb)
        if self.turn:
            self.turn.fail("the camera stopped sending frames. Start again when it is back")

    def start_turn(self) -> None:
        """Start recording a turn at the latest frame."""
        start_time = self._frame.time if self._frame else 0.0
        self.turn = TurnRecording(Calibrator(self.pipeline.tracker, fov=self.draft.fov), start_time)
        self.proposal = None

    def apply_draft(self, draft: Draft) -> None:
        """Run the door under `draft`. Visits continue, unless the orientation changes."""
        old, self.draft = self.draft.config, draft
        self.pipeline.gate.config = create_gate_config(draft.config)
        if (old.rotate, old.mirror) != (draft.config.rotate, draft.config.mirror):
            self._restart_tracker()
        self.pipeline.tracker.calibration = draft.calibration

    def get_frame_box(self, region: Region) -> Box:
        """Return a region's box in pixels of the latest frame."""
        size, frame_size = self.region_size, self.frame_size
        return scale_box(region.box, size, frame_size) if size and frame_size else region.box

    def is_inside(self, box: Box) -> bool:
        """Return whether a region's box covers part of the frame, as `watch` requires."""
        size = self.region_size
        return min(box.w, box.h) > 1 and (
            not size or box.compute_intersection(Box(0, 0, *size)) > 0
        )

    def find_region_problem(self) -> str | None:
        """Return a message if a region is not inside the frame."""
        for region in self.draft.regions.values():
            if not self.is_inside(region.box):
                return f"the region {region.name} lies outside the image; remove it under Regions"
        return None

    def _create_tracker(self, draft: Draft) -> Tracker:
        # Regions are assigned after each frame, so that one outside it cannot stop the pipeline.
        config = replace(draft.config, roi=(), ignore=(), calibration=None)
        return create_tracker(config, self.estimator, draft.calibration)

    def _restart_tracker(self) -> None:
        tracker = self.pipeline.tracker = self._create_tracker(self.draft)
        self.visit_calibrator, self.proposal = VisitCalibrator(tracker, self.draft.fov), None
        self.frame_size = self._first_size = None
        if self.turn:
            self.turn.fail("the image was rotated or mirrored during it")
        if self._frame:
            for event in self.pipeline.gate.close(self._frame.time):
                self.visits.add_event(event)
            self._show_frame(self._frame)  # at once, since the next region is drawn on this image

    def _show_frame(self, frame: Frame) -> None:
        upright = self.pipeline.tracker.upright
        height, width = upright(frame.pixels).shape
        self._frame = frame
        self.view = LiveView(lambda: upright(frame.to_rgb()), min_size=self.draft.config.min_size)
        self.frame_size = width, height
        self._first_size = self._first_size or self.frame_size

    def _get_tracker_regions(self) -> Regions:
        regions = [region for region in self.draft.regions.values() if self.is_inside(region.box)]
        roi, ignore = ([self.get_frame_box(r) for r in regions if r.kind == k] for k in KIND_LABELS)
        return Regions(roi, ignore)
