"""Runs a door over recordings, with the review as a sink on its pipeline."""

import logging
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from ..calibration.visit_calibrator import VisitCalibrator
from ..config import SETTINGS, DoorConfig, Section
from ..detection.estimator import Estimator
from ..errors import InputError
from ..io.outputs import HTML, check_output
from ..service.factory import create_tracker
from ..service.runner import run_service
from ..sources.timeline import find_timelines
from .progress import ProgressSink
from .records import Findings
from .report import write_report
from .sink import ReviewSink

logger = logging.getLogger(__name__)

_LIVE_SETTINGS = [n for n, s in SETTINGS.items() if s.section is Section.SERVICE and n != "name"]
"""Cleared, so that a review with a door's own configuration rings no bell and sends no face."""


def review_recordings(
    paths: Sequence[Path],
    config: DoorConfig,
    output: Path | None,
    start: datetime | None = None,
    stop: threading.Event | None = None,
) -> list[dict[str, Any]]:
    """Review recordings, and return a row for each visit.

    Args:
        paths: Video files, and directories of them.
        config: The door. Its source, and its outputs other than `save_best`, are not used.
        output: The HTML report to write, if any.
        start: When the first recording began. By default, each file's `creation_time`.
        stop: Set it to abandon the review.

    Raises:
        YawgateError: No video can be read, `output` cannot be written, or `stop` was set.
    """
    config = replace(config, **dict.fromkeys(_LIVE_SETTINGS))  # type: ignore[arg-type]
    stop, findings = stop or threading.Event(), Findings()
    if output:
        check_output(output, HTML, [*paths, config.model, config.calibration])
    timelines = find_timelines(paths, start, config.aspect_ratio, findings.errors)
    estimator = Estimator(config.model)
    tracker = create_tracker(config, estimator)
    calibrator = VisitCalibrator(tracker, tracker.calibration.fov if tracker.calibration else None)
    progress = ProgressSink(sum(timeline.duration for timeline in timelines))
    with tempfile.TemporaryFile() as spool:
        for timeline in timelines:
            tracker = create_tracker(config, estimator)
            run_service(
                config,
                [ReviewSink(timeline, tracker, findings, calibrator, spool), progress],
                stop=stop,
                source=timeline,
                tracker=tracker,
                start_unix_time=timeline.start_time.timestamp() if timeline.start_time else None,
                print_events=False,
            )
            if stop.is_set():
                raise InputError("stopped; no report was written")
            findings.errors += timeline.errors
        if output:
            write_report(output, findings, config, calibrator)
    faced_count = sum(visit.summary.faced for visit in findings.visits)
    logger.info(
        "%svisits: %d, opened the gate: %d, motion without a head: %d",
        f"wrote {output}; " if output else "",
        *(len(findings.visits), faced_count, len(findings.headless_motion)),
    )
    return [visit.to_row() for visit in findings.visits]
