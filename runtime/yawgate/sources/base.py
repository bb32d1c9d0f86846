"""The interface of every source: an iterator of frames, and of reports that none came."""

import logging
import queue
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NamedTuple

from ..head import Head
from ..io.video import Frame

if TYPE_CHECKING:
    from ..tracking.tracker import Tracker

logger = logging.getLogger(__name__)

STALL_TIMEOUT_S = 1.5
"""A live source without a valid frame for this long is lost. It bounds how long the gate stays
open without frames, and admits one snapshot a second."""
POLL_INTERVAL_S = 0.1
"""The longest wait for an item, so that the consumer can notice a signal."""
_RATE_WINDOW_S = 1.0
"""The frame rate is measured for this long, since many cameras state none, or a wrong one."""
_WARMUP_S = 0.25
"""A live source's first frames come in a burst, so the rate is measured after it."""


class NoFrame(NamedTuple):
    """No frame came by `time`, in seconds. `cause` is set if the source is therefore lost."""

    time: float
    cause: str | None


class Source:
    """A recording, of which every frame is delivered. Iterate it once.

    Attributes:
        name: Identifies the source in messages, without credentials.
        live: Whether frames come in real time, and are dropped if the consumer is slow.
        stuck: Whether only a restart of the process can bring frames back.
        announce: Whether to log the frame size and the measured rate.
        frames_dropped: How many frames were not delivered: late, frozen, duplicated or superseded.
    """

    live = stuck = announce = _is_empty = False
    frames_dropped = _frames_delivered = 0

    def __init__(self, name: str, frames: Iterable[Frame] = ()) -> None:
        self.name, self._frames = name, frames

    @property
    def frames_read(self) -> int:
        """The count of frames so far, delivered or dropped."""
        return self._frames_delivered + self.frames_dropped

    def __iter__(self) -> Iterator[Frame | NoFrame]:
        first = last = None
        with closing(self._read_items()) as items, suppress(GeneratorExit):  # an early stop
            for item in items:
                self._frames_delivered += isinstance(item, Frame)
                yield item
                if not self.announce or not isinstance(item, Frame):
                    continue
                if first is None:
                    warmup_end = item.time + _WARMUP_S * self.live
                first, last = first if first and item.time > warmup_end else item, item
                if last.time - first.time >= _RATE_WINDOW_S:
                    self._log_format(first, last)
        if self.announce and first and last:
            self._log_format(first, last)

    def observe(self, tracker: "Tracker", heads: Sequence[Head]) -> None:
        """Take the `heads` that `tracker` found in the last frame. Call it after each frame."""
        self._is_empty = all(head.is_static for head in heads)

    def is_idle(self) -> bool:
        """Return whether nobody is tracked, so that a static scene need not be decoded whole."""
        return self._is_empty

    def _read_items(self) -> Generator[Frame | NoFrame, None, None]:
        yield from self._frames

    def _log_format(self, first: Frame, last: Frame) -> None:
        self.announce = False
        height, width = last.pixels.shape
        duration, frame_count = last.time - first.time, last.number - first.number
        rate = f", {frame_count / duration:.3g} frames a second" if duration else ""
        logger.info("opened %s: %dx%d%s", self.name, width, height, rate)


class PipedRecording(Source):
    """A recording on a pipe. A thread does the blocking reads, so that the consumer can stop."""

    def _read_items(self) -> Generator[Frame | NoFrame, None, None]:
        items: queue.Queue[Frame | Exception | None] = queue.Queue(1)

        def read_frames() -> None:
            try:
                for frame in self._frames:
                    items.put(frame)
                items.put(None)
            except Exception as error:  # raised again on the consumer's thread
                items.put(error)

        threading.Thread(target=read_frames, name="source", daemon=True).start()
        time = 0.0
        while True:
            try:
                item = items.get(timeout=POLL_INTERVAL_S)
            except queue.Empty:
                yield NoFrame(time, None)
                continue
            if item is None:
                return
            if isinstance(item, Exception):
                raise item
            time = item.time
            yield item
