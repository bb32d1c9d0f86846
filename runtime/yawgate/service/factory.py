"""Creates a door's source, tracker and gate from its `DoorConfig`."""

from ..calibration.calibration import Calibration
from ..config import ConfigError, DoorConfig
from ..detection.estimator import Estimator
from ..gate.config import GateConfig
from ..gate.gate import Gate
from ..sources.config import SourceConfig
from ..tracking.tracker import Tracker


def create_source_config(config: DoorConfig) -> SourceConfig:
    """Return the parameters for `open_source`. Raises ConfigError if one is missing."""
    if not config.source:
        raise ConfigError("source", "give a video file, a camera or a URL")
    if config.source == "-" and not config.size:
        raise ConfigError("size", "give the raw frames' width and height, such as 640x480")
    return SourceConfig(
        location=config.source,
        size=config.frame_size,
        stride=config.stride,
        format=config.format,
        fps=config.fps,
        replay_fps=config.replay_fps,
        aspect=config.aspect_ratio,
        ca_file=config.source_ca,
    )


def create_tracker(
    config: DoorConfig, estimator: Estimator | None = None, calibration: Calibration | None = None
) -> Tracker:
    """Return the door's tracker. `estimator` and `calibration` replace the files in `config`.

    Raises:
        YawgateError: The model, the calibration or a region is invalid.
    """
    return Tracker(
        estimator or Estimator(config.model),
        calibration or config.calibration,
        roi=config.roi,
        ignore=config.ignore,
        min_size=config.min_size,
        mirror=config.mirror,
        rotate=config.rotate,
        region_size=config.region_frame_size,
        check_time_unit=False,  # a source's times are in seconds, however sparse its frames
    )


def create_gate_config(config: DoorConfig) -> GateConfig:
    """Return the door's limits."""
    return GateConfig(
        max_yaw=config.max_yaw,
        max_pitch=config.max_pitch,
        dwell=config.dwell,
        max_spread=config.max_spread,
        facing=config.facing,
    )


def create_gate(config: DoorConfig) -> Gate:
    """Return a gate with the door's limits."""
    return Gate.from_config(create_gate_config(config))
