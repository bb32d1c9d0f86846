"""Plays a recording at its own speed, as if it were a camera."""

import threading
import time
from collections.abc import Callable, Generator

from ..io.video import Frame
from ..sources.base import NoFrame, Source

_LOOP_GAP_S = 0.1
"""From the last frame of one pass to the first frame of the next."""


class PlaybackSource(Source):
    """Delivers `recording` in real time. With `reopen`, it loops, on times that keep rising."""

    def __init__(
        self, recording: Source, reopen: Callable[[], Source] | None, stop: threading.Event
    ) -> None:
        super().__init__(recording.name)
        self._recording, self._reopen, self._stop = recording, reopen, stop

    def _read_items(self) -> Generator[Frame | NoFrame, None, None]:
        recording, start_time, offset = self._recording, time.monotonic(), 0.0
        while True:
            item_time = offset
            for item in recording:
                item_time = offset + item.time
                self._stop.wait(start_time + item_time - time.monotonic())
                yield item._replace(time=item_time)
            if not self._reopen:
                return
            recording, offset = self._reopen(), item_time + _LOOP_GAP_S
