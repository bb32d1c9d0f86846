"""Fills a packet buffer from a camera or a file, on the clock of the substream's frames."""

import logging
import math
import threading
from collections.abc import Callable, Generator
from contextlib import ExitStack

from ...errors import InputError, describe_error
from ...io.demuxer import Demuxer, Packet, get_packet_time, open_video_file
from ...io.timestamps import remove_outliers
from ...io.video import Decoder
from ...log import rate_limit
from ..config import SourceConfig
from ..live import retry_with_backoff
from ..network import NetworkCamera, is_snapshot
from .buffer import PacketBuffer

logger = logging.getLogger(__name__)

_CLOSE_TIMEOUT_S = 0.2
"""A healthy stream delivers a packet within this, at which its reader disconnects."""


def log_failure(name: str, error: Exception) -> None:
    """Warn that the main stream `name` failed. One rate limit covers all of its causes."""
    cause = describe_error(error).removeprefix(f"{name}: ")
    message = "using the substream's images, since --picture-source %s failed: %s"
    logger.warning(message, name, cause, exc_info=error, extra=rate_limit((__name__, name)))


class LiveReader:
    """Times packets by their arrival on `clock`, since two streams share no timestamps."""

    def __init__(self, config: SourceConfig, clock: Callable[[], float]) -> None:
        self._camera, self._aspect, self._clock = NetworkCamera(config), config.aspect, clock
        self.name = self._camera.name
        self._buffer: PacketBuffer | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="main-stream", daemon=True)
        self._thread.start()

    def get_buffer(self, until: float) -> PacketBuffer | None:
        """Return the last connection's buffer. Packets up to `until` may still arrive in it."""
        return self._buffer

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_CLOSE_TIMEOUT_S)

    def _run(self) -> None:
        for _ in retry_with_backoff(self._closed):
            try:
                self._read_connection()
            except Exception as error:  # the door continues with the substream
                if not self._closed.is_set():
                    log_failure(self.name, error)

    def _read_connection(self) -> None:
        with self._camera.connect() as demuxer:
            if is_snapshot(demuxer):
                self._closed.set()
                error = InputError("it returns snapshots, and must be a video stream")
                return log_failure(self.name, error)
            buffer = self._buffer = PacketBuffer(Decoder(demuxer, self._aspect))
            try:
                for packet in demuxer.read_packets():
                    if self._closed.is_set():
                        return
                    buffer.add_packet(packet, self._clock())
            finally:
                buffer.ended = True
        raise InputError("the stream ended")


class FileReader:
    """A second file of one recording, which starts when the first does. It is read on demand."""

    def __init__(self, config: SourceConfig) -> None:
        self.name, self._stack, self._lock = config.location, ExitStack(), threading.Lock()
        demuxer = self._stack.enter_context(open_video_file(config.location))
        self._packets = _time_packets(demuxer)
        self._buffer, self._time = PacketBuffer(Decoder(demuxer, config.aspect), ended=True), -1.0

    def get_buffer(self, until: float) -> PacketBuffer:
        """Return the buffer, filled up to the time `until`."""
        with self._lock:
            while self._time < until and (entry := next(self._packets, None)):
                packet, self._time = entry
                self._buffer.add_packet(packet, self._time)
        return self._buffer

    def close(self) -> None:
        with self._lock:
            self._packets.close()
            self._stack.close()


def _time_packets(demuxer: Demuxer) -> Generator[tuple[Packet, float], None, None]:
    """Yield each packet with its seconds from the file's first frame."""
    stamped = ((packet, get_packet_time(packet)) for packet in demuxer.read_packets())
    time, first_stamp = -demuxer.frame_interval, math.inf
    for packet, stamp in remove_outliers(stamped):
        if stamp is None:
            time += demuxer.frame_interval
        else:
            if not packet.is_discard:  # a trimmed file keeps these from before the cut
                first_stamp = min(first_stamp, stamp)
            time = stamp - min(first_stamp, stamp)
        yield packet, time
