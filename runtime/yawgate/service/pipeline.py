"""The frame loop: source, tracker, gate, events."""

import logging
import math
import threading
from collections.abc import Iterable
from typing import Any

from ..gate.events import Event
from ..gate.gate import Gate
from ..io.video import Frame
from ..log import redact
from ..sinks.base import EVENT_LIFETIME_S
from ..sources.base import STALL_TIMEOUT_S, NoFrame, Source
from ..sources.obstruction import ObstructionDetector
from ..tracking.tracker import Tracker
from .calibration_monitor import CalibrationMonitor
from .dispatcher import EventDispatcher

logger = logging.getLogger(__name__)

_STATE_INTERVAL_S = EVENT_LIFETIME_S / 4
"""Between repeats of an unchanged `state`, so that several come before one would expire."""


class Pipeline:
    """Turns a source's frames into events. `dispatcher` must have been entered.

    Another thread may replace `tracker` and `gate`, or change them, while it holds `lock`.
    """

    def __init__(
        self,
        source: Source,
        tracker: Tracker,
        gate: Gate,
        dispatcher: EventDispatcher,
        calibration_monitor: CalibrationMonitor | None = None,
    ) -> None:
        self.source, self.tracker, self.gate = source, tracker, gate
        self.lock = threading.RLock()
        self._dispatcher, self._clock = dispatcher, dispatcher.clock
        self._calibration_monitor = calibration_monitor
        self._obstruction_detector = ObstructionDetector()
        self._is_source_lost = False
        self._state: dict[str, Any] = {}
        self._last_frame_time = self._state_time = -math.inf

    def run(self, stop: threading.Event) -> None:
        """Process the source until it ends or `stop` is set. Every visit then gets its `left`."""
        items = iter(self.source)  # held, so that the last events do not wait for it to close
        try:
            for item in items:
                self.process(item)
                if stop.is_set():
                    self._dispatcher.shutdown.start()
                    break
        finally:
            self.end_visits()

    def process(self, item: Frame | NoFrame) -> None:
        """Process one item of the source."""
        with self.lock:
            self._dispatcher.source_time = item.time
            if isinstance(item, Frame):
                self._process_frame(item)
            elif item.cause and not self._is_source_lost:
                self._is_source_lost = True
                self.tracker.reset()
                self.end_visits()
                self._dispatcher.publish({"event": "source_lost", "cause": redact(item.cause)})
            if self._dispatcher.has_subscriber("state"):
                self._publish_state()

    def end_visits(self) -> None:
        """End every open visit now."""
        with self.lock:
            self._publish_gate_events(self.gate.close(self._dispatcher.source_time))

    def _process_frame(self, frame: Frame) -> None:
        self._dispatcher.frame_number = frame.number
        if self._is_source_lost:
            self._is_source_lost = False
            self._dispatcher.publish({"event": "source_back"})
        start_time, upright = self._clock.monotonic(), self.tracker.upright
        heads = self.tracker.update(frame.pixels, frame.time)
        self.source.observe(self.tracker, heads)
        events = self.gate.update(heads, frame.time, lambda: upright(frame.to_rgb()))
        processing_time_s = self._clock.monotonic() - start_time
        self._publish_gate_events(events)
        if event_name := self._obstruction_detector.update(frame.pixels, frame.time, heads):
            self._dispatcher.publish({"event": event_name})
            if self._obstruction_detector.is_obscured:
                logger.warning("the camera is covered, dark or out of focus, and misses visitors")
        if self._dispatcher.has_subscriber("frame"):
            self._dispatcher.publish(
                {"event": "frame", "heads": [head.to_dict() for head in heads]},
                heads=heads,
                frame=frame,
                image=upright(frame.pixels),
                regions=self.tracker.regions,
                processing_time_s=processing_time_s,
            )
        if self._calibration_monitor:
            self._calibration_monitor.update(heads, frame.time)
        self._last_frame_time = self._clock.monotonic()

    def _publish_gate_events(self, events: Iterable[Event]) -> None:
        for event in events:
            self._dispatcher.publish(event.to_dict(), gate_event=event, best=event.best)

    def _publish_state(self) -> None:
        now = self._clock.monotonic()
        # A recording on a pipe is never lost, but its state must not outlast its frames either.
        is_online = not self._is_source_lost and now - self._last_frame_time < STALL_TIMEOUT_S
        state = {
            "facing": is_online and self.gate.is_open,
            "visitors": self.gate.visitors if is_online else 0,
            "online": is_online,
            "obscured": self._obstruction_detector.is_obscured,
        }
        if state != self._state or now - self._state_time >= _STATE_INTERVAL_S:
            self._state, self._state_time = state, now
            self._dispatcher.publish({"event": "state", "state": state})
