"""Times each stage of the runtime on this device."""

import itertools
import platform
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..detection.estimator import Estimator
from ..gate.gate import Gate
from ..geometry import Pixels
from ..io.images import to_pixels
from ..tracking.tracker import Tracker

SAMPLE_PATH = Path(__file__).parents[1] / "sample.jpg"
"""A rendered visitor in a hall, 640x480."""
_FRAME_INTERVAL_S = 1 / 15
"""A door camera's usual frame rate."""
_STAGE_DURATION_S, _MIN_CALL_COUNT = 0.3, 3
"""Per stage: enough CPU time and calls to include the tracker's periodic detection."""
_WALKING_OFFSETS = 0, 3, 6, 9, 6, 3
"""In pixels: horizontal shifts of the sample that imitate a moving head."""


def run_benchmark(model_path: Path | None) -> dict[str, Any]:
    """Return the fields of `yawgate bench --json`, for a model file or the default model."""
    estimator, frame = Estimator(model_path), to_pixels(SAMPLE_PATH)
    model, box = estimator.model, estimator.estimate(frame)[0].box
    crops = model.cropper(frame, box)[None]
    moving = [np.roll(frame, offset, 1) for offset in _WALKING_OFFSETS]
    stages: dict[str, Callable[[], object]] = {
        "crop": lambda: model.cropper(frame, box),
        "model": lambda: model.int8.run(crops, ["point"]),
        "search": lambda: estimator.proposal_network.propose(frame),
        "still": lambda: estimator.estimate(frame),
        "still_with_box": lambda: estimator.estimate(frame, box),
        "empty_frame": _create_frame_step(estimator, []),
        "resting_frame": _create_frame_step(estimator, [frame]),
        "tracked_frame": _create_frame_step(estimator, moving),
    }
    milliseconds = {name: round(1000 * _measure_call(call), 4) for name, call in stages.items()}
    peak_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "machine": platform.machine(),
        "milliseconds": milliseconds,
        "frames_per_second": round(1000 / milliseconds["tracked_frame"]),
        "startup_seconds": round(_measure_startup(model_path), 3),
        "peak_memory_mb": round(peak_memory / (1e6 if sys.platform == "darwin" else 1e3)),
    }


def _create_frame_step(estimator: Estimator, frames: list[Pixels]) -> Callable[[], object]:
    """Return a call that tracks the next of `frames`, after an empty one: they are no poster."""
    tracker, gate = Tracker(estimator), Gate()
    empty = np.full_like(to_pixels(SAMPLE_PATH), 128)
    clip = itertools.chain([empty], itertools.cycle(frames or [empty]))
    timeline = zip(clip, itertools.count(0, _FRAME_INTERVAL_S))

    def track_next_frame() -> None:
        frame, frame_time = next(timeline)
        gate.update(tracker.update(frame, frame_time), frame_time)

    return track_next_frame


def _measure_call(call: Callable[[], object]) -> float:
    """Return the mean CPU time of `call`, in seconds."""
    call()
    start, call_count = time.process_time(), 0
    while call_count < _MIN_CALL_COUNT or time.process_time() - start < _STAGE_DURATION_S:
        call()
        call_count += 1
    return (time.process_time() - start) / call_count


def _measure_startup(model_path: Path | None) -> float:
    """Return the wall time of `yawgate predict` on the sample, in seconds."""
    command = [sys.executable, "-m", "yawgate", "predict", str(SAMPLE_PATH)]
    command += ["--model", str(model_path)] if model_path else []
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start
