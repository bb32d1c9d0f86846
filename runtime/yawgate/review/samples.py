"""One visit's poses, frame by frame: enough to plot them, and to run another gate over them."""

import math
import struct
from collections.abc import Iterator
from typing import IO

from ..calibration.calibration import Calibration
from ..geometry import Box
from ..head import Head
from .spool import Blob

_SAMPLE = struct.Struct("<d14f")
"""The time; the box; yaw, pitch, spread, score; the point; the door's angles; the frame's size."""
_NO_PAIR = math.nan, math.nan
_CHUNK_BYTES = 1 << 16
"""About a minute of samples. A longer visit moves them to the spool as it goes."""


class PoseSamples:
    """Append-only. `spool` is the temporary file that holds the samples."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool, self._buffer = spool, bytearray()
        self._chunks: list[Blob] = []

    def add(self, time: float, head: Head | None, frame_size: tuple[int, int]) -> None:
        """Record a frame. `head` is None if the visitor was not seen in it."""
        values: tuple[float | None, ...] = _NO_PAIR * 6
        if head:
            door = _NO_PAIR if head.door_yaw is None else (head.door_yaw, head.door_pitch)
            pose = head.yaw, head.pitch, head.spread, head.score
            values = *head.box, *pose, *(head.point or _NO_PAIR), *door
        self._buffer += _SAMPLE.pack(time, *values, *frame_size)
        if len(self._buffer) >= _CHUNK_BYTES:
            self.flush()

    def flush(self) -> None:
        """Move the buffered samples to the spool. Call it before `replay`."""
        self._chunks.append(Blob.write(self._spool, bytes(self._buffer)))
        self._buffer = bytearray()

    def replay(self, calibration: Calibration | None = None) -> Iterator[tuple[float, Head | None]]:
        """Yield each frame's time and head. `calibration` replaces the one that was in use."""
        for chunk in self._chunks:
            for time, *values, width, height in _SAMPLE.iter_unpack(chunk.read()):
                x, y, w, h, yaw, pitch, spread, score, x1, x2, door_yaw, door_pitch = values
                if math.isnan(x):
                    yield time, None
                    continue
                point = None if math.isnan(x1) else (x1, x2)
                head = Head(Box(x, y, w, h), yaw, pitch, spread, score, point=point, id=1)
                if calibration:
                    head.door_yaw, head.door_pitch = calibration.to_door(head, (width, height))
                elif not math.isnan(door_yaw):
                    head.door_yaw, head.door_pitch = door_yaw, door_pitch
                yield time, head
