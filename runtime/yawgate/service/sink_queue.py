"""The bounded queue and the thread of one sink, with the policy for a sink that falls behind."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable

from ..errors import YawgateError
from ..sinks.base import (
    DURABLE_EVENTS,
    DoorEvent,
    EventSink,
    FatalSinkError,
    SinkStatistics,
    Subscription,
)
from ..sinks.shutdown import Clock, ShutdownDeadline

logger = logging.getLogger(__name__)

MAX_EXPIRING_EVENTS = 256
"""More than a door makes in the time that they take to expire."""
MAX_DURABLE_EVENTS = 20_000
"""About 30 MB, and days of a busy door. Past it, a sink misses whole visits, never half of one."""
MAX_BEST_FRAMES = 64
"""Two for each head that can be tracked."""
MAX_VIDEO_FRAMES = 4
"""With more queued, the sink is slower than the camera, and could only fall further behind."""


class SinkQueue:
    """Delivers events to `sink` in order.

    When the queue is full, a recording waits, and loses nothing. A live source never waits: its
    events lose their images, and those that can expire are dropped.
    """

    def __init__(
        self, sink: EventSink, is_live: bool, shutdown: ShutdownDeadline, clock: Clock
    ) -> None:
        self.name = type(sink).__name__
        self.subscription: Subscription = getattr(sink, "subscription", Subscription())
        self.fatal_error: FatalSinkError | None = None
        self._sink, self._is_live, self._shutdown, self._clock = sink, is_live, shutdown, clock
        self._events: deque[DoorEvent] = deque()  # the first stays while the sink handles it
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._is_closing = False
        self._expiring_count = self._image_count = self._error_count = self._dropped_count = 0
        self._open_visit_ids: set[int] = set()

    def open(self) -> None:
        """Open the sink, on the caller's thread, and start delivering."""
        getattr(self._sink, "open", lambda: None)()
        threading.Thread(target=self._run, name=f"yawgate-{self.name}", daemon=True).start()

    def put(self, event: DoorEvent, may_wait: bool = True) -> None:
        """Add an event. Only a recording waits for room, and only if `may_wait`."""
        if self.subscription.inline:
            return self._call_sink(self._sink.handle_event, event)
        if event.has_image and not self.subscription.includes_image(event.name):
            event = event.drop_images()
        if not self._is_live and may_wait:
            self._wait_until(lambda: self._has_room(event) and self._has_room_for_image(event))
        with self._changed:
            if self._is_live and not self._admit(event):
                return self._count_drop(event)
            if self._is_live and not self._has_room_for_image(event):
                self._count_drop(event)
                event = event.drop_images()
            self._events.append(event)
            self._update_counts(event, +1)

    @property
    def is_idle(self) -> bool:
        """Whether the sink has handled every event so far."""
        return not self._events

    def wait_until_idle(self, deadline: float = math.inf, is_closing: bool = False) -> bool:
        """Return whether the sink handled every event before `deadline` and the shutdown's."""
        return self._wait_until(lambda: self.is_idle, deadline, is_closing)

    def request_close(self) -> None:
        """Close the sink, on its own thread, after the queued events."""
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()

    def wait_until_closed(self) -> None:
        """Wait for the sink's `close`, until the shutdown deadline."""
        if not self._shutdown.wait_for(self._closed.wait, is_closing=True):
            logger.debug("%s is abandoned with %d events", self.name, len(self._events))

    def get_statistics(self) -> SinkStatistics:
        return SinkStatistics(self.name, len(self._events), self._error_count, self._dropped_count)

    def _has_room(self, event: DoorEvent) -> bool:
        if event.name in DURABLE_EVENTS:
            return len(self._events) - self._expiring_count < MAX_DURABLE_EVENTS
        return self._expiring_count < MAX_EXPIRING_EVENTS

    def _has_room_for_image(self, event: DoorEvent) -> bool:
        limit = MAX_VIDEO_FRAMES if event.frame else MAX_BEST_FRAMES
        return not event.has_image or self._image_count < limit

    def _admit(self, event: DoorEvent) -> bool:
        """A `left` is admitted exactly if its `arrived` was."""
        if event.name == "left" and "arrived" in self.subscription.events:
            was_admitted = event.fields["id"] in self._open_visit_ids
            self._open_visit_ids.discard(event.fields["id"])
            return was_admitted
        has_room = self._has_room(event)
        if has_room and event.name == "arrived" and "left" in self.subscription.events:
            self._open_visit_ids.add(event.fields["id"])
        return has_room

    def _update_counts(self, event: DoorEvent, step: int) -> None:
        self._expiring_count += step * (event.name not in DURABLE_EVENTS)
        self._image_count += step * event.has_image
        self._changed.notify_all()

    def _count_drop(self, event: DoorEvent) -> None:
        self._dropped_count += 1
        if event.name not in ("frame", "state"):
            logger.warning("%s is too slow, so events or their images are dropped", self.name)

    def _wait_until(
        self, predicate: Callable[[], bool], deadline: float = math.inf, is_closing: bool = False
    ) -> bool:
        with self._changed:
            return predicate() or self._shutdown.wait_for(
                lambda timeout_s: self._changed.wait_for(predicate, timeout_s), deadline, is_closing
            )

    def _run(self) -> None:
        while self._deliver_next_event():
            pass
        self._call_sink(getattr(self._sink, "close", lambda: None))
        self._closed.set()

    def _deliver_next_event(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._events or self._is_closing)
            if not self._events:
                return False
            event = self._events[0]
        if self.subscription.accepts_expired or self._clock.monotonic() <= event.expiry:
            self._call_sink(self._sink.handle_event, event)
        else:
            self._count_drop(event)
        with self._changed:
            self._update_counts(self._events.popleft(), -1)
        return True

    def _call_sink(self, method: Callable[..., None], *arguments: DoorEvent) -> None:
        try:
            method(*arguments)
        except FatalSinkError as error:
            self.fatal_error = error
            self._shutdown.stop.set()
        except Exception as error:  # no sink may stop the door
            self._error_count += 1
            message = error if isinstance(error, YawgateError) else f"{self.name} failed: {error!r}"
            logger.warning("%s", message, exc_info=True)
