"""One recording of an installer's turn, from the countdown to a proposal or a failure."""

import math
import secrets
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ..calibration.calibration import Calibration
from ..calibration.calibrator import Calibrator
from ..errors import CalibrationError
from ..head import Head

COUNTDOWN_S = 3.0
"""Time to look up from the phone. Otherwise that pose would be taken for the door's."""
STALL_TIMEOUT_S = 20.0
"""Without a new stage or sector. It allows a walk from the camera to the doorstep."""
ABSENCE_TIMEOUT_S = 3.0
"""Without a head, once the turn has begun. Whoever appears later may be another person."""
_MAX_PLOTTED_POINTS = 90
"""They fill a small plot, and are sent with every image."""


class Proposal(NamedTuple):
    """A calibration that has no effect until the installer accepts it."""

    id: str
    method: str
    calibration: Calibration
    points: Sequence[Sequence[float]] = ()

    def to_dict(self) -> dict[str, Any]:
        report = self.calibration.report
        return {"id": self.id, "method": self.method, "report": report, "points": self.points}


class TurnRecording:
    """Feeds a Calibrator from `start_time`, in the frames' seconds, and ends it if it stalls."""

    def __init__(self, calibrator: Calibrator, start_time: float) -> None:
        self.id = secrets.token_hex(4)
        self.status: Literal["recording", "proposed", "failed", "canceled"] = "recording"
        self._message = ""
        self._calibrator = calibrator
        self._time = start_time
        self._start_time = self._progress_time = self._head_time = start_time + COUNTDOWN_S

    @property
    def is_recording(self) -> bool:
        return self.status == "recording"

    def update(self, heads: Sequence[Head], time: float) -> Proposal | None:
        """Add a frame's heads. Return the proposal if this frame completes the turn."""
        self._time, calibrator = time, self._calibrator
        if not self.is_recording or time < self._start_time:
            return None
        if calibrator.stage == "turn" and time - self._head_time > ABSENCE_TIMEOUT_S:
            return self._finish()
        heads = [head for head in heads if not head.is_static] or heads  # a poster is no crowd
        progress = calibrator.stage, calibrator.turn_seen
        calibrator.update(heads, time)
        if heads:
            self._head_time = time
        if progress != (calibrator.stage, calibrator.turn_seen):
            self._progress_time = time
        stalled = time - self._progress_time > STALL_TIMEOUT_S
        return self._finish() if calibrator.done or stalled else None

    def fail(self, cause: str) -> None:
        """End a recording in progress without a proposal."""
        if self.is_recording:
            self.status, self._message = "failed", f"The turn failed: {cause}."

    def cancel(self) -> str:
        """End a recording in progress at the installer's request, and return the message."""
        self.status, self._message = "canceled", "The turn was canceled. Nothing has changed."
        return self._message

    def to_dict(self) -> dict[str, Any]:
        countdown = math.ceil(self._start_time - self._time)
        return {
            "id": self.id,
            "status": self.status,
            "message": self._message,
            "stage": "countdown" if countdown > 0 else self._calibrator.stage,
            "countdown": countdown,
            "sectors": sorted(self._calibrator.sectors),
        }

    def _finish(self) -> Proposal | None:
        try:
            calibration = self._calibrator.finish()
        except CalibrationError as error:
            self.fail(str(error))
            return None
        self.status, self._message = "proposed", "Measured. Accept it to use it."
        points = self._calibrator.points
        points = points[:: len(points) // _MAX_PLOTTED_POINTS + 1]
        return Proposal(self.id, "your turn", calibration, points.round(3).tolist())
