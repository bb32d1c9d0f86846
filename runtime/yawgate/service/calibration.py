"""Runs the frame loop for a calibrator, on recordings or a live source."""

import logging
import os
import sys
import threading
from collections.abc import Sequence
from dataclasses import replace

from ..calibration.calibrator import LIVE_TIMEOUT_S, Calibrator
from ..calibration.visit_calibrator import VisitCalibrator
from ..config import DoorConfig
from ..errors import CalibrationError, InputError
from ..gate.gate import Gate
from ..log import escape_control_characters
from ..sinks.base import DoorEvent, EventSink, Subscription
from ..sources.base import Source
from ..sources.factory import open_source
from ..sources.timeline import find_timelines
from ..tracking.tracker import Tracker
from .dispatcher import EventDispatcher
from .factory import create_source_config, create_tracker
from .pipeline import Pipeline

logger = logging.getLogger(__name__)

_STOPPED_MESSAGE = "stopped; nothing was written"


class _CalibratorSink(EventSink):
    """Feeds a calibrator, shows its prompt if the source is live, and sets `stop` at the end."""

    # `state` also comes while there are no frames, which lets the timeout expire.
    subscription = Subscription(frozenset({"frame", "state", "source_lost"}), inline=True)

    def __init__(
        self, calibrator: Calibrator | VisitCalibrator, is_live: bool, stop: threading.Event
    ) -> None:
        self._calibrator, self._is_live, self._stop = calibrator, is_live, stop
        self._shown_prompt = ""
        self.is_finished = False
        self.loss_cause: str | None = None

    def handle_event(self, event: DoorEvent) -> None:
        calibrator = self._calibrator
        if event.frame:
            self.loss_cause = None
            calibrator.update(event.heads, event.frame.time)
        elif event.name == "source_lost":
            self.loss_cause = event.fields["cause"]
        if self._is_live and (event.frame or self.loss_cause):
            waiting = self.loss_cause and f"Waiting for frames ({self.loss_cause})"
            self._show_prompt(waiting or calibrator.prompt)
        if isinstance(calibrator, Calibrator):
            has_timed_out = self._is_live and event.fields["time"] > LIVE_TIMEOUT_S
            self.is_finished = calibrator.done or has_timed_out
        else:
            self.is_finished = self._is_live and calibrator.done
        if self.is_finished:
            self._stop.set()

    def _show_prompt(self, prompt: str) -> None:
        if prompt != self._shown_prompt:
            # The bell tells an installer who cannot see the screen that the instruction changed.
            is_new_instruction = prompt.partition(":")[0] != self._shown_prompt.partition(":")[0]
            bell = "\a" if is_new_instruction and sys.stderr.isatty() else ""
            print(bell + escape_control_characters(prompt), file=sys.stderr, flush=True)
            self._shown_prompt = prompt


def record_turn(config: DoorConfig, fov: float | None, stop: threading.Event) -> Calibrator:
    """Return a calibrator that has seen one turn in `config.source`.

    Raises:
        CalibrationError: `stop` was set first.
        InputError: The source failed.
    """
    source = open_source(create_source_config(config), announce=False)
    tracker = create_tracker(replace(config, calibration=None))
    calibrator = Calibrator(tracker, fov)
    sink = _run_pipeline(source, tracker, calibrator, stop)
    if stop.is_set() and not sink.is_finished:
        raise CalibrationError(_STOPPED_MESSAGE)
    if sink.loss_cause and not calibrator.done:
        raise InputError(sink.loss_cause)
    return calibrator


def record_visits(
    config: DoorConfig, locations: Sequence[str], fov: float | None, stop: threading.Event
) -> VisitCalibrator:
    """Return a calibrator that has seen the visitors in `locations`, or else `config.source`.

    `locations` is one live source, or any number of recordings and directories. A live source is
    read until there are enough visitors or `stop` is set. An unreadable recording is skipped.

    Raises:
        CalibrationError: `stop` was set during a recording.
        InputError: No source could be read.
    """
    tracker = create_tracker(replace(config, calibration=None))
    calibrator = VisitCalibrator(tracker, fov)
    config = replace(config, source=locations[0]) if locations else config
    sources: Sequence[Source]
    if len(locations) > 1 or any(map(os.path.isdir, locations)):
        sources = find_timelines(locations, aspect=config.aspect_ratio)
    else:
        sources = [open_source(create_source_config(config), announce=False)]
    for source in sources:
        if source.live:
            logger.info("counting visitors; Ctrl-C finishes early, with those seen so far")
        _run_pipeline(source, tracker, calibrator, stop)
        if stop.is_set() and not source.live:
            raise CalibrationError(_STOPPED_MESSAGE)
        tracker.reset()
        calibrator.end_visits()
    return calibrator


def _run_pipeline(
    source: Source,
    tracker: Tracker,
    calibrator: Calibrator | VisitCalibrator,
    stop: threading.Event,
) -> _CalibratorSink:
    sink = _CalibratorSink(calibrator, source.live, stop)
    with EventDispatcher([sink], live=source.live, stop=stop) as dispatcher:
        Pipeline(source, tracker, Gate(), dispatcher).run(stop)
    return sink
