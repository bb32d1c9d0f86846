"""Renders the findings as one self-contained HTML page."""

import base64
from collections import Counter
from functools import partial
from pathlib import Path

import jinja2

from .. import __version__
from ..calibration.calibration import Calibration
from ..calibration.visit_calibrator import VisitCalibrator
from ..config import DoorConfig
from ..errors import CalibrationError
from ..io.files import write_atomically
from ..service.factory import create_gate_config
from . import charts
from .presentation import describe_outcome
from .records import Findings
from .scenarios import try_calibration, try_wider_limits

_CALIBRATION_FILE_NAME = "visits.json"
_REASON_LABELS = {
    "yaw": "turned too far aside",
    "pitch": "looked too far up or down",
    "unsure": "too unclear to measure",
    "sweeping": "swept past the door",
    "dwell": "faced it too briefly",
}


def write_report(
    path: Path, findings: Findings, config: DoorConfig, calibrator: VisitCalibrator
) -> None:
    """Write the page, for its owner alone, because it shows faces. Raises InputError."""
    gate_config = create_gate_config(config)
    calibration: Calibration | None = None
    calibration_scenario = calibration_error = None
    try:
        calibration = calibrator.finish()
        calibration_scenario = try_calibration(
            findings.visits, gate_config, calibration, _CALIBRATION_FILE_NAME
        )
    except CalibrationError as error:
        calibration_error = str(error)
    reasons = Counter(visit.summary.blocked_by for visit in findings.visits)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "base64": lambda data: base64.b64encode(data).decode(),
        "duration": charts.format_duration,
        "outcome": describe_outcome,
        "yaw_path": partial(charts.build_yaw_path, config=gate_config),
        "chart_x": charts.compute_x,
    }
    page = environment.get_template("report.html").generate(
        **vars(findings),
        version=__version__,
        config=config,
        timeline_charts=charts.build_timeline_charts(findings),
        chart_width=charts.YAW_CHART_WIDTH,
        recorded_seconds=sum(recording.end for recording in findings.recordings),
        file_count=sum(len(recording.timeline.segments) for recording in findings.recordings),
        faced_count=reasons.pop(None, 0),
        reasons=[(_REASON_LABELS[str(reason)], count) for reason, count in reasons.most_common()],
        scenarios=try_wider_limits(findings.visits, gate_config),
        calibration=calibration,
        calibration_file_name=_CALIBRATION_FILE_NAME,
        calibration_scenario=calibration_scenario,
        calibration_error=calibration_error,
    )
    with (
        write_atomically(path, private=True) as temporary,
        temporary.open("w", encoding="utf-8", errors="replace") as file,
    ):
        file.writelines(page)  # streamed, so that one image at a time is in memory
