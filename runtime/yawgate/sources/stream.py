"""Encoded video that arrives live, from the network or through a named pipe."""

import time
from collections.abc import Iterable

from ..errors import InputError
from ..io.demuxer import Demuxer, Packet, get_packet_time, open_video_file
from ..io.video import Decoder, Frame
from .latency import Delivery
from .live import Connection, IsIdle
from .motion import is_static, sample_cells

LOW_LATENCY_OPTIONS = {"analyzeduration": "500000", "flags": "low_delay"}
"""FFmpeg would otherwise buffer seconds of video to probe it, and deliver them late."""
_STARTUP_DISCARD_S = 0.25
"""Frames that are ready this soon after opening were buffered, by the server or by FFmpeg."""
_IDLE_INTERVAL_S = 0.09
"""Between decoded frames of a static scene: the tracker checks for motion no more often."""
_MIN_WAIT_S = 0.005
"""A packet that was ready sooner is part of a burst, so its arrival does not tell its time."""
_MAX_CAMERA_FPS = 150
"""A pipe that ran faster carried a recording."""


def decode_live_packets(
    demuxer: Demuxer, packets: Iterable[Packet], aspect: float | None, is_idle: IsIdle
) -> Connection:
    """Yield the frames of `packets`, each with how it arrived.

    MJPEG's frames are independent, so most are skipped while `is_idle` and nothing moves.
    """
    import av

    # FFmpeg invents timestamps for bare images, at an assumed rate.
    format = demuxer.container.format
    is_bare = format.flags & av.format.Flags.no_timestamps.value or format.name.endswith("pipe")
    decoder, wait_s, byte_count = Decoder(demuxer, aspect), 0.0, 0
    is_mjpeg, cells, skip_until = demuxer.codec.name == "mjpeg", None, 0.0
    read_start = time.monotonic()
    for packet in packets:
        arrival = time.monotonic()
        wait_s, byte_count = wait_s + arrival - read_start, byte_count + packet.size
        frames: Iterable[tuple[Frame | None, float | None]] = ()
        if arrival < skip_until and wait_s > _MIN_WAIT_S:
            frames = [(None, get_packet_time(packet))]
        elif packet.size:  # the empty last one would flush the decoder, whose frames are stale
            frames = decoder.decode([packet])
        for frame, stamp in frames:
            yield frame, Delivery(None if is_bare else stamp, wait_s, byte_count)
            wait_s, byte_count = 0.0, 0
            if frame and is_mjpeg and is_idle():
                previous, cells = cells, sample_cells(frame.pixels)
                skip_until = arrival + _IDLE_INTERVAL_S if is_static(cells, previous) else 0.0
        read_start = time.monotonic()


def decode_live_stream(demuxer: Demuxer, aspect: float | None, is_idle: IsIdle) -> Connection:
    """Yield the frames that arrive from now on."""
    startup_end = time.monotonic() + _STARTUP_DISCARD_S
    for item in decode_live_packets(demuxer, demuxer.read_packets(), aspect, is_idle):
        if time.monotonic() > startup_end:
            yield item


def read_named_pipe(path: str, aspect: float | None, is_idle: IsIdle) -> Connection:
    """Yield a named pipe's frames. Raises InputError at its end if it carried a recording."""
    with open_video_file(path, live=True, options=LOW_LATENCY_OPTIONS) as demuxer:
        start, frame_count = time.monotonic(), 0
        for item in decode_live_stream(demuxer, aspect, is_idle):
            frame_count += 1
            yield item
    if not 0 < frame_count < _MAX_CAMERA_FPS * (time.monotonic() - start):
        raise InputError(f"{path} ran faster than a camera; for a recording, give --replay-fps")
