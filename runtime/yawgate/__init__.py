"""Head yaw over the full circle, for door cameras."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import CalibrationError, EllipseError, InputError, ModelError, YawgateError

if TYPE_CHECKING:
    from .calibration.calibration import Calibration
    from .calibration.calibrator import Calibrator
    from .calibration.visit_calibrator import VisitCalibrator
    from .config import DoorConfig
    from .detection.estimator import Estimator
    from .ellipse.fit import Ellipse, fit_ellipse
    from .gate.best_frame import BestFrame
    from .gate.events import Event, VisitSummary
    from .gate.gate import Gate
    from .geometry import Box
    from .head import Head
    from .service.runner import run_service
    from .sinks.base import DoorEvent, EventSink, Subscription
    from .tracking.tracker import Tracker

# onnxruntime reads this on import. From version 1.29 it otherwise sends telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.3.0"
__all__ = [
    "BestFrame",
    "Box",
    "Calibration",
    "CalibrationError",
    "Calibrator",
    "DoorConfig",
    "DoorEvent",
    "Ellipse",
    "EllipseError",
    "Estimator",
    "Event",
    "EventSink",
    "Gate",
    "Head",
    "InputError",
    "ModelError",
    "Subscription",
    "Tracker",
    "VisitCalibrator",
    "VisitSummary",
    "YawgateError",
    "fit_ellipse",
    "run_service",
]

# Imported on first use, so that the command line can limit numpy's threads before numpy loads.
_EXPORT_MODULES = {
    "BestFrame": "gate.best_frame",
    "Box": "geometry",
    "Calibration": "calibration.calibration",
    "Calibrator": "calibration.calibrator",
    "DoorConfig": "config",
    "DoorEvent": "sinks.base",
    "Ellipse": "ellipse.fit",
    "Estimator": "detection.estimator",
    "Event": "gate.events",
    "EventSink": "sinks.base",
    "Gate": "gate.gate",
    "Head": "head",
    "Subscription": "sinks.base",
    "Tracker": "tracking.tracker",
    "VisitCalibrator": "calibration.visit_calibrator",
    "VisitSummary": "gate.events",
    "fit_ellipse": "ellipse.fit",
    "run_service": "service.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_EXPORT_MODULES[name]}", __name__), name)
