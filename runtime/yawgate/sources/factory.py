"""Chooses the source class for a location."""

import os
from functools import partial
from pathlib import Path

from ..extras import import_extra
from ..io.urls import is_url_like
from ..io.video import read_video
from .base import PipedRecording, Source
from .config import SourceConfig
from .live import LiveSource
from .raw import open_raw_source
from .recording import VideoFile
from .stream import read_named_pipe
from .v4l2 import read_device


def open_source(config: SourceConfig, announce: bool = True) -> Source:
    """Create the source that `config` describes. Nothing is read until it is iterated.

    Args:
        config: The location and its options.
        announce: Log the frame size and the measured rate at INFO level, after a second of frames.

    Raises:
        InputError: The location or an option is invalid.
        YawgateError: The source needs the `video` extra, which is not installed.
    """
    source = _create_source(config)
    source.announce = announce
    return source


def _create_source(config: SourceConfig) -> Source:
    location = config.location
    exists = os.path.exists(location)
    is_pipe = exists and Path(location).is_fifo()
    if location == "-" or (is_pipe and config.size):
        return open_raw_source(config)
    if is_pipe and config.replay_fps:
        return PipedRecording(location, read_video(location, config.aspect))
    if is_pipe:
        return LiveSource(location, partial(read_named_pipe, location, config.aspect), False)
    if is_url_like(location) and not exists:
        from .network import NetworkCamera  # imports ssl, which is slow

        camera = NetworkCamera(config)
        return LiveSource(camera.name, camera.read_frames, reconnect=True)
    if os.path.realpath(location).startswith(("/dev/video", "/dev/v4l/")):
        import_extra("av", "video", f"{location}: reading video")
        return LiveSource(location, partial(read_device, config), reconnect=True)
    return VideoFile(location, config.aspect)
