"""The parameters of a frame source."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SourceConfig:
    """Where frames come from, and how they are laid out.

    Attributes:
        location: A video file, a V4L2 device, a URL, a named pipe, or "-" for stdin.
        size: Width and height in pixels: of raw frames, or requested from a V4L2 device.
        stride: Bytes in a row of a raw frame's luma plane. None means the width.
        format: The pixel format of raw frames, or the one requested from a V4L2 device.
        fps: The frame rate requested from a V4L2 device, or a snapshot URL's polling rate.
        replay_fps: If set, a pipe carries a recording at this rate, and no frame is dropped.
        aspect: The frame's true width over its height. It overrides the stream's own flag.
        ca_file: A PEM file that replaces the system's CA certificates.
    """

    location: str
    size: tuple[int, int] | None = None
    stride: int | None = None
    format: str | None = None
    fps: float | None = None
    replay_fps: float | None = None
    aspect: float | None = None
    ca_file: Path | None = None
