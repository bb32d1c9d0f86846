"""Buffers a stream's recent packets, and decodes a part of them on demand."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction

from ...io.demuxer import Packet, copy_packet
from ...io.video import Decoder, Frame

MAX_DURATION_S = 30.0
"""The image of `left` is the best of the whole visit, and few visits last longer."""
MAX_BYTES = 32_000_000
"""That duration at 8 Mbit/s, a high rate for 4 megapixels."""
_SEEK_TOLERANCE_S = 0.2
"""A target time is only exact to a few frames, so a keyframe just before it may be too late."""
_PACKET_OVERHEAD_BYTES = 600
"""A packet's memory besides its data. It dominates in a static scene."""
_POLL_INTERVAL_S = 0.05
_TIME_BASE = Fraction(1, 1000)
_DRAINED = -1
"""No packet's index: after the end of the stream, the decoder must restart at a keyframe."""


class PacketBuffer:
    """The packets of one connection, from a keyframe on. One thread adds, and another decodes.

    Attributes:
        ended: Whether `decode_from` should stop at the last packet, and not wait for more.
    """

    def __init__(self, decoder: Decoder, ended: bool = False) -> None:
        self._decoder, self.ended = decoder, ended
        self._changed = threading.Condition()
        self._packets: dict[int, Packet] = {}  # by index
        self._keyframes: deque[tuple[float, int]] = deque()  # time and index
        self._packet_count = self._byte_count = 0
        self._next_index = 0  # of the packet that the decoder expects
        self._decoded_time = -math.inf  # of its last frame

    def add_packet(self, packet: Packet, time: float) -> None:
        """Store `packet`, timed in seconds. An empty packet marks the end of the stream."""
        if not (packet.is_keyframe or self._keyframes):
            return
        packet = copy_packet(packet)
        packet.pts, packet.time_base = round(time / _TIME_BASE), _TIME_BASE  # for its frame
        with self._changed:
            if packet.is_keyframe:
                self._keyframes.append((time, self._packet_count))
            self._packets[self._packet_count] = packet
            self._packet_count += 1
            self._byte_count += packet.size + _PACKET_OVERHEAD_BYTES
            while self._byte_count > MAX_BYTES or self._is_oldest_gop_expired(time):
                self._drop_oldest_gop()
            self._changed.notify()

    def decode_from(self, target: float, should_continue: Callable[[], bool]) -> Iterator[Frame]:
        """Yield the frames up to the time `target` and beyond, while `should_continue`.

        Decoding starts at the preceding keyframe, or where it last stopped if that is nearer.
        """
        with self._changed:
            if not self._keyframes:
                return
            latest = target - _SEEK_TOLERANCE_S
            preceding = (index for time, index in self._keyframes if time <= latest)
            start_index = max(preceding, default=self._keyframes[0][1])
        if self._decoded_time >= target or self._next_index < start_index:
            self._decoder.reset()
            self._next_index, self._decoded_time = start_index, -math.inf
        for frame, time in self._decoder.decode(self._read_packets(should_continue)):
            self._decoded_time = self._decoded_time if time is None else time
            yield frame._replace(time=self._decoded_time)

    def _read_packets(self, should_continue: Callable[[], bool]) -> Iterator[Packet]:
        while should_continue():
            with self._changed:
                if self._next_index == self._packet_count and not self.ended:
                    self._changed.wait(_POLL_INTERVAL_S)
                    continue
                packet = self._packets.get(self._next_index)
            if packet is None:
                return
            self._next_index = self._next_index + 1 if packet.size else _DRAINED
            yield packet

    def _is_oldest_gop_expired(self, now: float) -> bool:
        return len(self._keyframes) > 1 and self._keyframes[1][0] < now - MAX_DURATION_S

    def _drop_oldest_gop(self) -> None:
        """Drop a keyframe, and the packets that depend on it."""
        _, start = self._keyframes.popleft()
        for index in range(start, self._keyframes[0][1] if self._keyframes else self._packet_count):
            self._byte_count -= self._packets.pop(index).size + _PACKET_OVERHEAD_BYTES
