"""`DoorConfig`: the one schema of door.toml, the flags, the environment and the setup page."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from ..errors import InputError
from ..log import LOG_LEVELS, register_secret, register_url
from .schema import ConfigError, Section, Setting, define_setting, format_key
from .toml import read_table
from .value_types import (
    Boolean,
    BoxList,
    BoxValues,
    Choice,
    FilePath,
    Location,
    Number,
    Text,
    check_door_name,
    check_form_field,
    parse_address,
    parse_aspect_ratio,
    parse_size,
)


@dataclass(frozen=True, kw_only=True)
class DoorConfig:
    """Every setting of a door. Each field is the option of `yawgate watch` of the same name.

    Angles are in degrees, durations in seconds, and boxes (x, y, w, h) in pixels of the upright
    frame. A path may be a string, and a list of boxes a single box. The constructor reads neither
    a file nor the environment; `load` reads both.

    Raises:
        ConfigError: A value has the wrong type or is out of range. It is an `InputError`.

    Example:
        >>> DoorConfig(source="/dev/video0", max_yaw=30, roi=[(0, 80, 300, 400)]).dwell
        0.5
    """

    source: str | None = define_setting(
        None,
        Section.SOURCE,
        Location(),
        "A video file, /dev/video0, an rtsp:// or http:// URL, or - for frames on stdin.",
        metavar="SOURCE",
        environment_variable="YAWGATE_SOURCE",
    )

    size: str | None = define_setting(
        None, Section.CAPTURE, Text(parse_size), "Of raw frames, or for V4L2.", metavar="WxH"
    )
    stride: int | None = define_setting(
        None, Section.CAPTURE, Number(1, 10**7, True), "Bytes in a raw row, if it is padded."
    )
    format: str | None = define_setting(
        None,
        Section.CAPTURE,
        Choice("yuv420", "grey", "gray", "yuyv", "nv12", "mjpeg", "h264"),
        "The pixel format of raw frames (yuv420 by default), or for V4L2.",
    )
    fps: float | None = define_setting(
        None, Section.CAPTURE, Number(1, 240), "The frame rate for V4L2, or for a snapshot URL."
    )
    replay_fps: float | None = define_setting(
        None,
        Section.CAPTURE,
        Number(0.5, 1000),
        "The pipe holds a recording at this frame rate: drop no frame.",
    )
    source_ca: Path | None = define_setting(
        None, Section.CAPTURE, FilePath(), "The camera's own TLS certificate, or its CA's."
    )

    model: Path | None = define_setting(
        None, Section.TRACKING, FilePath(), "A model from yawgate-train.", metavar="M.onnx"
    )
    roi: tuple[BoxValues, ...] = define_setting(
        (), Section.TRACKING, BoxList(), "Report only heads centered here. May be repeated."
    )
    ignore: tuple[BoxValues, ...] = define_setting(
        (), Section.TRACKING, BoxList(), "Report no head centered here. May be repeated."
    )
    min_size: float = define_setting(
        24, Section.TRACKING, Number(10, 10**5), "The minimum head size, in pixels."
    )
    mirror: bool = define_setting(
        False, Section.TRACKING, Boolean(), "The camera's image is mirrored."
    )
    rotate: int = define_setting(
        0, Section.TRACKING, Choice(0, 90, 180, 270), "Rotate frames clockwise, in degrees."
    )
    aspect: str | None = define_setting(
        None,
        Section.TRACKING,
        Text(parse_aspect_ratio),
        "The image's true aspect ratio, such as 16:9, if it is squeezed.",
        metavar="W:H",
    )
    region_size: str | None = define_setting(
        None,
        Section.TRACKING,
        Text(parse_size),
        "The upright frame size that --roi and --ignore refer to; by default, the first frame's.",
        metavar="WxH",
    )

    calibration: Path | None = define_setting(
        None, Section.GATE, FilePath(), "From yawgate calibrate.", metavar="site.json"
    )
    max_yaw: float = define_setting(
        25, Section.GATE, Number(0, 180), "Facing is within this yaw, in degrees."
    )
    max_pitch: float = define_setting(
        30, Section.GATE, Number(0, 90), "Facing is within this pitch, in degrees."
    )
    dwell: float = define_setting(
        0.5, Section.GATE, Number(0, 60), "Seconds within the limits before facing is reported."
    )
    max_spread: float = define_setting(
        30, Section.GATE, Number(0, 180), "A prediction with a wider spread does not count."
    )
    facing: str = define_setting(
        "door", Section.GATE, Choice("door", "camera", "either"), "What the limits count from."
    )

    save_best: Path | None = define_setting(
        None, Section.SNAPSHOTS, FilePath(), "Save each visitor's crop and frame.", metavar="DIR"
    )
    save_limit: int = define_setting(
        200,
        Section.SNAPSHOTS,
        Number(1, 10**9, True),
        "Past this, the oldest saved images are deleted.",
        metavar="MB",
    )

    name: str | None = define_setting(
        None,
        Section.SERVICE,
        Text(check_door_name),
        "The door's name, in each event and in the MQTT topics yawgate/NAME/...",
        metavar="NAME",
        alias="mqtt_name",
    )
    json: bool = define_setting(
        False, Section.SERVICE, Boolean(), "Print JSON Lines, and nothing else, on stdout."
    )
    frames: bool = define_setting(
        False, Section.SERVICE, Boolean(), "Also print every frame's heads."
    )
    picture_source: str | None = define_setting(
        None,
        Section.SERVICE,
        Location(),
        "Take visitors' crops from this main stream of the same camera.",
        environment_variable="YAWGATE_PICTURE_SOURCE",
    )
    annotate: Path | None = define_setting(
        None, Section.SERVICE, FilePath(), "Write an annotated video.", metavar="FILE.mp4"
    )
    force: bool = define_setting(
        False, Section.SERVICE, Boolean(), "Let --annotate replace an existing video."
    )
    mqtt: str | None = define_setting(
        None,
        Section.SERVICE,
        Text(),
        "Publish to this broker: mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT]",
        metavar="URL",
        environment_variable="YAWGATE_MQTT",
    )
    mqtt_ca: Path | None = define_setting(
        None, Section.SERVICE, FilePath(), "The broker's CA certificate, if it is private."
    )
    mqtt_pictures: bool = define_setting(
        False, Section.SERVICE, Boolean(), "Also publish each visitor's crop."
    )
    post: str | None = define_setting(
        None,
        Section.SERVICE,
        Text(),
        "Send each visitor's crop to this recogniser. "
        "YAWGATE_POST_HEADER may hold a header, such as x-api-key: 1234.",
        metavar="URL",
        environment_variable="YAWGATE_POST",
    )
    post_field: str = define_setting(
        "file", Section.SERVICE, Text(check_form_field), "The crop's form field.", metavar="NAME"
    )
    post_ca: Path | None = define_setting(
        None, Section.SERVICE, FilePath(), "The recogniser's CA certificate, if it is private."
    )
    metrics: str | None = define_setting(
        None,
        Section.SERVICE,
        Text(parse_address),
        "Serve Prometheus /metrics, and /healthz, at this address.",
        metavar="HOST:PORT",
    )

    log_level: str = define_setting(
        "info", Section.LOGGING, Choice(*LOG_LEVELS), "What stderr shows; debug adds tracebacks."
    )

    mqtt_password: str | None = define_setting(
        None,
        Section.CREDENTIALS,
        Text(),
        "The password of the user in the broker's URL.",
        environment_variable="YAWGATE_MQTT_PASSWORD",
    )
    post_header: str | None = define_setting(
        None,
        Section.CREDENTIALS,
        Text(),
        "Headers for the recogniser: one NAME: VALUE a line.",
        environment_variable="YAWGATE_POST_HEADER",
    )
    frigate_login: str | None = define_setting(
        None,
        Section.CREDENTIALS,
        Text(),
        "USER:PASSWORD for Frigate's authenticated port.",
        environment_variable="YAWGATE_FRIGATE_LOGIN",
    )

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            value = field.default if value is None else _validate_setting(field.name, value)
            object.__setattr__(self, field.name, value)
        # Here, so that no message can quote a secret before the log filter knows it.
        for url in (self.source, self.picture_source, self.mqtt, self.post):
            register_url(url or "")
        register_secret(self.mqtt_password or "")

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None, **overrides: Any) -> Self:
        """Read a door.toml and the `YAWGATE_*` environment variables.

        Args:
            path: The file, if any. Relative paths in it count from its directory.
            **overrides: Fields. They win over the environment, which wins over the file.

        Raises:
            InputError: The file is unreadable, or a setting is unknown or invalid.
        """
        environment: dict[str, Any] = {
            name: value
            for name, setting in SETTINGS.items()
            if (value := os.environ.get(setting.environment_variable or ""))
        }
        return cls(**(read_config_file(path) if path else {}) | environment | overrides)

    @property
    def frame_size(self) -> tuple[int, int] | None:
        """`size` as (width, height)."""
        return parse_size(self.size) if self.size else None

    @property
    def region_frame_size(self) -> tuple[int, int] | None:
        """`region_size` as (width, height)."""
        return parse_size(self.region_size) if self.region_size else None

    @property
    def aspect_ratio(self) -> float | None:
        """`aspect` as width over height."""
        return parse_aspect_ratio(self.aspect) if self.aspect else None


SETTINGS: dict[str, Setting] = {f.name: f.metadata["setting"] for f in fields(DoorConfig)}
_NAMES_BY_KEY = {
    format_key(key): name
    for name, setting in SETTINGS.items()
    for key in (name, setting.alias)
    if key
}


def find_setting_name(key: str) -> str | None:
    """Return the field that a key of door.toml sets, in any of its spellings."""
    return _NAMES_BY_KEY.get(format_key(key.lower()))


def read_config_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the valid settings of a door.toml by field name, with absolute paths.

    Raises:
        InputError: The file is unreadable, or a setting is unknown, repeated or invalid.
    """
    path, values = Path(path), {}
    for key, value in read_table(path).items():
        name = find_setting_name(key)
        if name is None:
            from difflib import get_close_matches

            matches = get_close_matches(key.lower(), _NAMES_BY_KEY, 1)
            suggestion = f"; did you mean {matches[0]}?" if matches else ""
            raise InputError(f"{path}: {key} is not a setting{suggestion}")
        setting = SETTINGS[name]
        if setting.section is Section.CREDENTIALS:
            variable = setting.environment_variable
            raise InputError(f"{path}: {key} is a secret: put it in the variable {variable}")
        if name in values:
            raise InputError(f"{path}: {format_key(name)} is set twice")
        try:
            value = _validate_setting(name, value)
        except ConfigError as error:
            raise InputError(f"{path}: {key}: {error.reason}") from error
        values[name] = setting.value_type.resolve(value, path.absolute().parent)
    return values


def _validate_setting(name: str, value: Any) -> Any:
    try:
        return SETTINGS[name].value_type.validate(value)
    except ValueError as error:
        raise ConfigError(name, str(error)) from error
