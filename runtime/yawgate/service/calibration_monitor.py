"""Warns when a door's visitors disagree with its calibration. It changes nothing."""

import logging
from collections.abc import Sequence

from ..calibration.visit_calibrator import VisitCalibrator
from ..head import Head
from ..tracking.tracker import Tracker

logger = logging.getLogger(__name__)


class CalibrationMonitor:
    """Logs at most one warning, and then stops collecting statistics."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._calibrator: VisitCalibrator | None = VisitCalibrator(tracker)

    def update(self, heads: Sequence[Head], time: float) -> None:
        """Add the heads of the frame at `time` seconds."""
        if not self._calibrator:
            return
        try:
            self._calibrator.update(heads, time)
            warning = self._calibrator.check_calibration(self._tracker.calibration)
        except Exception as error:  # advice must not stop the door
            logger.warning("cannot check the calibration: %r", error, exc_info=True)
            self._calibrator = None
        else:
            if warning:
                logger.warning(warning)
                self._calibrator = None
