"""A USB camera, or any other V4L2 device that delivers processed frames."""

import time
from collections.abc import Generator
from contextlib import closing

from ..errors import InputError
from ..io.demuxer import Demuxer, Packet, copy_packet, open_demuxer
from .config import SourceConfig
from .live import READ_TIMEOUT_S, Connection, IsIdle
from .stream import decode_live_packets

_FFMPEG_FORMATS = {"yuv420": "yuv420p", "grey": "gray", "yuyv": "yuyv422"}
_OPEN_TIMEOUT_S = 8.0
"""A webcam delivers its first frame within two or three."""
_POLL_INTERVAL_S = 0.005
"""Short against a frame interval."""


def read_device(config: SourceConfig, is_idle: IsIdle) -> Connection:
    """Yield the device's frames. Its driver chooses the size and rate nearest to `config`'s."""
    import av

    path = config.location
    request = {
        "video_size": config.size and "{}x{}".format(*config.size),
        "input_format": config.format and _FFMPEG_FORMATS.get(config.format, config.format),
        "framerate": config.fps,
        # A blocking read of a hung camera never returns, whatever the timeout.
        "fflags": av.container.Flags.non_block.value,
    }
    options = {name: str(value) for name, value in request.items() if value}
    # As plain `options`, the requested size would reach the decoder in place of the actual one.
    device = open_demuxer(
        path, path, True, format="v4l2", container_options=options, timeout=_OPEN_TIMEOUT_S
    )
    try:
        with device as demuxer, closing(_poll_packets(demuxer)) as packets:
            yield from decode_live_packets(demuxer, packets, config.aspect, is_idle)
    except InputError as error:
        if isinstance(error.__cause__, av.ArgumentError):
            raise InputError(
                f"{path}: it offers no such format; see v4l2-ctl --list-formats-ext, "
                "and read a Pi's own camera through rpicam-vid"
            ) from None
        raise


def _poll_packets(demuxer: Demuxer) -> Generator[Packet, None, None]:
    """Yield copies: closing the device unmaps the driver's buffers, which raw frames would use."""
    import av

    last_arrival = time.monotonic()
    while time.monotonic() - last_arrival < READ_TIMEOUT_S:
        try:
            with closing(demuxer.read_packets()) as packets:
                for packet in packets:
                    copy = copy_packet(packet)
                    del packet  # returns the buffer to the driver
                    if copy.size:
                        last_arrival = time.monotonic()
                        yield copy
        except av.BlockingIOError:
            pass
        time.sleep(_POLL_INTERVAL_S)
    raise InputError(f"{demuxer.name}: no frames")
