"""Raw frames from a pipe, as rpicam-vid writes them. They need no extra."""

import io
import itertools
import logging
import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..config import ConfigError
from ..errors import InputError, describe_error
from ..io.display import DisplayTransform
from ..io.images import ColorImage, check_size
from ..io.video import Frame
from .base import PipedRecording, Source
from .config import SourceConfig
from .latency import Delivery
from .live import LiveSource
from .raw_layout import RAW_FORMATS, RawLayout, measure_stride

logger = logging.getLogger(__name__)

_REPLAY_FPS = 15.0
"""For a file that is redirected to stdin: the rate of the documented camera commands."""
_STRIDE_CHECK_INTERVAL = 15
"""Frames between attempts to confirm the stride, which a dark or blank image cannot do."""
_ROW_ALIGNMENTS = 16, 32, 64, 128, 256
"""Bytes to which camera drivers pad rows."""


def open_raw_source(config: SourceConfig) -> Source:
    """Read raw frames from stdin, or from the named pipe at `config.location`.

    Raises:
        ConfigError: The size, stride or format cannot describe raw frames.
    """
    if not config.size:
        raise ConfigError("size", "raw frames need their size, such as 640x480")
    (width, height), format = config.size, config.format or "yuv420"
    if config.stride is not None and config.stride < width:
        raise ConfigError("stride", f"{config.stride} is less than the width, {width}")
    if format not in RAW_FORMATS:
        raise ConfigError("format", f"raw frames are yuv420, nv12 or grey, not {format}")
    layout = RawLayout(width, height, config.stride or width, format)
    name, file = ("stdin", 0) if config.location == "-" else (config.location,) * 2
    check_size(layout.stride, height, name)
    try:
        is_regular_file = stat.S_ISREG(os.stat(file).st_mode)
    except OSError as error:
        raise InputError(f"{name}: {describe_error(error)}") from error
    frames = _read_frames(name, file, layout, config)
    if config.replay_fps or is_regular_file:
        return PipedRecording(name, frames)
    return LiveSource(name, lambda _: ((frame, Delivery()) for frame in frames), reconnect=False)


def _read_frames(
    name: str, file: str | int, layout: RawLayout, config: SourceConfig
) -> Iterator[Frame]:
    display, fps = DisplayTransform(aspect=config.aspect), config.replay_fps or _REPLAY_FPS
    is_stride_confirmed, offset = False, 0
    with io.FileIO(file, closefd=file != 0) as pipe:  # unbuffered: a buffer would add latency
        for number in itertools.count():
            data = _read_bytes(pipe, layout.byte_count)
            if len(data) < layout.byte_count:
                break
            offset += len(data)
            if not is_stride_confirmed and number % _STRIDE_CHECK_INTERVAL == 0:
                stride = measure_stride(data, layout)
                is_stride_confirmed = stride is not None
                if stride and stride != layout.stride:
                    layout = _adopt_stride(name, layout, stride, config)
                    remainder = _read_bytes(pipe, -offset % layout.byte_count)
                    data = np.concatenate([data, remainder])[-layout.byte_count :]
                    if len(data) < layout.byte_count:
                        continue
            to_rgb = partial(_convert_to_rgb, data, layout, display)
            yield Frame(display.apply(layout.get_luma(data)), number / fps, number, to_rgb)
    if len(data):
        raise InputError(
            f"{name} ended {len(data)} bytes into a frame of {layout.byte_count}; "
            "check --size, --stride and --format"
        )
    if not number:
        raise InputError(f"{name} ended before the first frame")


def _read_bytes(pipe: io.FileIO, byte_count: int) -> NDArray[np.uint8]:
    """Read `byte_count` bytes, or fewer at the end of the pipe."""
    data, filled = np.empty(byte_count, np.uint8), 0
    while filled < byte_count and (received := pipe.readinto(data[filled:].data)):
        filled += received
    return data[:filled]


def _adopt_stride(name: str, layout: RawLayout, stride: int, config: SourceConfig) -> RawLayout:
    """Use a measured stride that is the width's usual padding, unless another one was given."""
    paddings = (-layout.width % alignment for alignment in _ROW_ALIGNMENTS)
    if config.stride is None and stride - layout.width in paddings:
        logger.debug("%s: rows are padded to %d bytes", name, stride)
        return replace(layout, stride=stride)
    advice = f"give --stride {stride}, or " if stride >= layout.width else "omit --stride, and "
    raise InputError(
        f"{name}: its rows are {stride} bytes apart, not {layout.stride}; {advice}check --size"
    )


def _convert_to_rgb(
    data: NDArray[np.uint8], layout: RawLayout, display: DisplayTransform
) -> ColorImage:
    return display.apply(layout.convert_to_rgb(data))
