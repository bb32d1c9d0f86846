"""A live source: a thread reads it, and the consumer gets only current frames."""

import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ..errors import InputError, YawgateError, describe_error
from ..geometry import Box, Pixels
from ..head import Head
from ..io.video import Frame
from .base import POLL_INTERVAL_S, STALL_TIMEOUT_S, NoFrame, Source
from .freeze import FreezeDetector
from .latency import Delivery, LatencyMonitor

if TYPE_CHECKING:
    from ..tracking.tracker import Tracker

logger = logging.getLogger(__name__)

Connection: TypeAlias = Generator[tuple[Frame | None, Delivery], None, None]
"""Frames as they arrive. None stands for one that was not decoded, since the scene is static."""
IsIdle: TypeAlias = Callable[[], bool]

READ_TIMEOUT_S = 2 * STALL_TIMEOUT_S
"""A connection or a device that is silent for this long is closed, and opened again."""
_FIRST_FRAME_TIMEOUT_S = 10.0
"""Cameras take seconds to start. One that takes longer is reported lost, and still waited for."""
_MAX_QUEUE_AGE_S = 0.2
"""A frame waits this long for the consumer, so that a burst is delivered whole."""
_RECOVERY_TIMEOUT_S = 3.0
"""A connection that gives only stale frames for this long will not catch up, and is reopened."""
_MIN_BACKOFF_S, _MAX_BACKOFF_S = 0.25, 5.0
"""Before reopening. The delay grows, to spare a camera that is booting."""
_STABLE_CONNECTION_S = 30.0
"""A connection that lasted this long resets the backoff."""
_STUCK_TIMEOUT_S = 30.0
"""Longer than every other timeout: a reader that is inactive for this long hangs."""
_CLOSE_TIMEOUT_S = 0.5
"""For FFmpeg to close its connection before the interpreter exits."""


def retry_with_backoff(closed: threading.Event) -> Iterator[None]:
    """Yield whenever it is time to connect, until `closed` is set."""
    delay = _MIN_BACKOFF_S
    while not closed.is_set():
        start = time.monotonic()
        yield
        was_stable = time.monotonic() - start > _STABLE_CONNECTION_S
        delay = _MIN_BACKOFF_S if was_stable else min(1.5 * delay, _MAX_BACKOFF_S)
        closed.wait(delay)


class LiveSource(Source):
    """Frames from `connect`, timed by their arrival.

    Args:
        name: Identifies the source in messages.
        connect: Opens a connection, given this source's `is_idle`.
        reconnect: Whether to connect again after a failure. Otherwise the source ends.
        clock: Returns monotonic seconds.
    """

    live = True

    def __init__(
        self,
        name: str,
        connect: Callable[[IsIdle], Connection],
        reconnect: bool,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        super().__init__(name)
        self._connect, self._reconnect, self._clock = connect, reconnect, clock
        self._freeze_detector, self._numbers = FreezeDetector(), itertools.count()
        self._upright: Callable[[Pixels], Pixels] = np.asarray
        self._head_boxes: Sequence[Box] = ()
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._queue: deque[tuple[float, Frame]] = deque()  # with their arrival times
        self._error: Exception | None = None
        self._ended = False
        self._start, self._last_activity = clock(), 0.0
        self._stall_deadline = _FIRST_FRAME_TIMEOUT_S

    def get_time(self) -> float:
        """Return the present on the frames' clock, in seconds."""
        return self._clock() - self._start

    # The consumer's thread

    def observe(self, tracker: "Tracker", heads: Sequence[Head]) -> None:
        super().observe(tracker, heads)
        self._upright = tracker.upright
        self._head_boxes = [head.box for head in heads if not head.is_static]  # not posters

    def _read_items(self) -> Generator[Frame | NoFrame, None, None]:
        self._start = self._clock()
        reader = threading.Thread(target=self._run_reader, name="source", daemon=True)
        reader.start()
        last_time = 0.0
        try:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._queue or self._ended, POLL_INTERVAL_S)
                    frame, error, ended = self._pop_frame(), self._error, self._ended
                now = self.get_time()
                self.stuck = now - self._last_activity > _STUCK_TIMEOUT_S
                if frame:
                    last_time = max(last_time, frame.time)
                    yield frame._replace(time=last_time)
                elif ended:
                    yield NoFrame(now, f"{self.name} ended")
                    if error:
                        raise error
                    return
                elif error or now > self._stall_deadline:
                    cause = describe_error(error) if error else f"{self.name}: no frames"
                    yield NoFrame(last_time := now, cause)
                else:
                    yield NoFrame(last_time, None)  # the next burst may hold earlier frames
        finally:
            self._closed.set()
            if self._reconnect:
                reader.join(_CLOSE_TIMEOUT_S)

    def _pop_frame(self) -> Frame | None:
        self._drop_superseded_frames()
        if not self._queue:
            return None
        arrival, frame = self._queue.popleft()
        is_stale = self.get_time() - arrival > STALL_TIMEOUT_S
        self.frames_dropped += is_stale
        return None if is_stale else frame

    def _drop_superseded_frames(self) -> None:
        while len(self._queue) > 1 and self.get_time() - self._queue[0][0] > _MAX_QUEUE_AGE_S:
            self._queue.popleft()
            self.frames_dropped += 1

    # The reader's thread

    def _run_reader(self) -> None:
        for _ in retry_with_backoff(self._closed):
            try:
                with closing(self._connect(self.is_idle)) as connection:
                    self._read_connection(connection)
                self._error = InputError(f"{self.name} ended") if self._reconnect else None
            except Exception as error:  # the consumer reports it as the cause of the loss
                level = logging.DEBUG if isinstance(error, YawgateError) else logging.WARNING
                logger.log(level, "reading %s failed: %r", self.name, error, exc_info=True)
                self._error = error
            self._last_activity = self.get_time()
            if not self._reconnect:
                break
        self._ended = True

    def _read_connection(self, connection: Connection) -> None:
        monitor, freeze, stale_since = LatencyMonitor(), self._freeze_detector, None
        for frame, delivery in connection:
            if self._closed.is_set():
                return
            now = self._last_activity = self.get_time()
            fault, number = monitor.update(now, delivery), next(self._numbers)
            if frame is None:
                continue
            if not fault:
                freeze.update(self._upright(frame.pixels), now, self._head_boxes)
                fault = "the picture is frozen" if freeze.is_frozen else None
            frame = frame._replace(time=now - monitor.latency, number=number)
            with self._changed:
                self._error = InputError(f"{self.name}: {fault}") if fault else None
                self._stall_deadline = now + STALL_TIMEOUT_S
                # A duplicate shows no later moment, so it must not count toward a dwell.
                if fault or freeze.is_duplicate:
                    self.frames_dropped += 1
                else:
                    self._queue.append((now, frame))
                    self._drop_superseded_frames()
                    self._changed.notify()
            stale_since = (stale_since or now) if fault else None
            if self._error and stale_since and now - stale_since > _RECOVERY_TIMEOUT_S:
                if self._reconnect:
                    raise self._error
                monitor, stale_since = LatencyMonitor(), None  # a pipe has drained by now
