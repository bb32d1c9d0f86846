"""Opens a video container through PyAV, and reads its packets."""

import logging
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from ..errors import InputError, describe_error
from ..extras import import_extra
from ..log import rate_limit
from .files import PathLike
from .images import check_size

if TYPE_CHECKING:
    import av

logger = logging.getLogger(__name__)

Packet: TypeAlias = "av.Packet[av.VideoStream]"

_MAX_RESYNC_COUNT = 100_000
"""Consecutive failed reads. An MJPEG stream finds its next boundary a line of bytes at a time."""
_DEFAULT_FPS = 25
"""For a file that states no frame rate."""
_LIVE_LOG_INTERVAL_S = 60.0
"""Between warnings of a live source's corrupt packets, so that a bad link cannot flood the log."""


class Demuxer:
    """The first video stream of an open container."""

    def __init__(self, container: "av.container.InputContainer", name: str, live: bool) -> None:
        if not container.streams.video or not container.streams.video[0].codec_context:
            raise InputError(f"{name}: it holds no video")
        self.container, self.stream, self.name = container, container.streams.video[0], name
        self.codec = self.stream.codec_context
        check_size(self.codec.width or 1, self.codec.height or 1, name)
        self.frame_interval = 1 / float(self.stream.guessed_rate or _DEFAULT_FPS)
        self.corrupt_packet_count = 0
        self._live = live

    def read_packets(self) -> Generator[Packet, None, None]:
        """Yield the packets, skipping unreadable data. An empty packet marks the end."""
        import av

        failure_count = 0
        while True:
            try:
                for packet in self.container.demux(self.stream):
                    failure_count = 0
                    yield packet
                return
            except av.InvalidDataError:
                if not failure_count:
                    self.count_corrupt_packet()
                failure_count += 1
                if failure_count > _MAX_RESYNC_COUNT:
                    raise

    def count_corrupt_packet(self) -> None:
        """Count a skipped packet. A live source, which has no end, logs the count at once."""
        self.corrupt_packet_count += 1
        if self._live:
            self.log_corrupt_packets(rate_limit((__name__, self.name), _LIVE_LOG_INTERVAL_S))

    def log_corrupt_packets(self, extra: dict[str, Any] | None = None) -> None:
        if count := self.corrupt_packet_count:
            noun = "packet" if count == 1 else "packets"
            logger.warning("%s: skipped %d damaged %s", self.name, count, noun, extra=extra)


@contextmanager
def open_demuxer(url: str, name: str, live: bool, **options: Any) -> Iterator[Demuxer]:
    """Open `url` with the `options` of `av.open`.

    Raises:
        InputError: FFmpeg fails, now or inside the block. The message has `name`, never `url`.
    """
    av = import_extra("av", "video", f"{name}: reading video")
    try:
        with av.open(url, "r", **options) as container:
            yield Demuxer(container, name, live)
    except av.FFmpegError as error:
        raise InputError(f"{name}: {describe_error(error)}") from error.with_traceback(None)


def open_video_file(
    path: PathLike, live: bool = False, **options: Any
) -> AbstractContextManager[Demuxer]:
    """Open a file or a named pipe, as `open_demuxer` does. A colon in `path` names no protocol."""
    return open_demuxer(f"file:{Path(path).absolute()}", str(path), live, **options)


def get_packet_time(packet: Packet) -> float | None:
    """Return the presentation timestamp in seconds, if there is one."""
    if packet.pts is None or not packet.time_base:
        return None
    return packet.pts * packet.time_base.numerator / packet.time_base.denominator


def copy_packet(packet: Packet) -> Packet:
    """Copy `packet` out of a driver's buffer, or a demuxer's, which may be far larger."""
    import av

    copy = cast(Packet, av.Packet(packet.size))
    copy.update(bytes(packet))
    copy.pts, copy.time_base, copy.is_keyframe = packet.pts, packet.time_base, packet.is_keyframe
    return copy
