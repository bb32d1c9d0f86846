"""Timestamps a door's events, and delivers each to the sinks that subscribe to it."""

import math
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

from ..sinks.base import (
    BEST_FRAME_EVENTS,
    DURABLE_EVENTS,
    EVENT_LIFETIME_S,
    DoorEvent,
    EventSink,
    SinkStatistics,
)
from ..sinks.shutdown import Clock, ShutdownDeadline
from .crop_stage import CropStage
from .sink_queue import SinkQueue

if TYPE_CHECKING:
    from ..sources.main_stream.matcher import MainStream

_DRAIN_TIMEOUT_S = 8.0
"""For the sinks, after a live source has ended by itself: enough for a recogniser's last answer."""


class EventDispatcher:
    """Use it as a context manager, which opens and closes the sinks.

    Args:
        sinks: They receive each event in this order. More may be appended before it is entered.
        live: Whether the source is live. A recording waits for the sinks; a live source never does.
        stop: Once it is set, the sinks have `SHUTDOWN_TIMEOUT_S` to finish.
        door_name: Added to each event as `door`.
        start_unix_time: When a recording began. It gives the events their `unix_time`.
        clock: The source of time.
    """

    def __init__(
        self,
        sinks: Iterable[EventSink] = (),
        *,
        live: bool,
        stop: threading.Event | None = None,
        door_name: str | None = None,
        start_unix_time: float | None = None,
        clock: Clock = time,
    ) -> None:
        self.sinks, self.clock = list(sinks), clock
        self.shutdown = ShutdownDeadline(stop or threading.Event(), clock)
        self.main_stream: MainStream | None = None
        """If it is set before the dispatcher is entered, crops come from it."""
        self.source_time, self.frame_number = 0.0, 0
        """The source's position, with which events are stamped."""
        self._is_live, self._door_name, self._start_unix_time = live, door_name, start_unix_time
        self._queues: list[SinkQueue] = []
        self._crop_queues: list[SinkQueue] = []  # one, if any sink receives best frames
        self._routes: dict[str, list[SinkQueue]] = {}

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            cleanup.push(self)
            for sink in self.sinks:
                self._queues.append(self._open_queue(sink))
            self._build_routes()
            cleanup.pop_all()
        return self

    def __exit__(self, error_type: type[BaseException] | None = None, *_: object) -> None:
        if error_type in (KeyboardInterrupt, SystemExit):
            self.shutdown.start()
        elif self._is_live:
            self.shutdown.start(_DRAIN_TIMEOUT_S)
        for queue in 2 * [*self._crop_queues, *self._queues]:  # the second pass is for answers
            queue.wait_until_idle()
        for queues in (self._crop_queues, self._queues):
            for queue in queues:
                queue.request_close()
            for queue in queues:
                queue.wait_until_closed()
        for queue in self._queues:
            if queue.fatal_error:
                raise queue.fatal_error

    def has_subscriber(self, event_name: str) -> bool:
        """Return whether publishing that event has any effect."""
        return event_name in self._routes

    def publish(self, fields: dict[str, Any], **attachments: Any) -> None:
        """Publish an event. `attachments` are the other attributes of its `DoorEvent`."""
        event = self._create_event(fields, attachments)
        for queue in self._routes.get(event.name, ()):
            queue.put(event)

    def publish_answer(self, fields: dict[str, Any], crop_jpeg: bytes) -> None:
        """Publish from a sink's thread. It never waits: the crop stage may be waiting for it."""
        event = self._create_event(fields, {"crop_jpeg": crop_jpeg})
        for queue in self._routes.get(event.name, ()):
            queue.put(event, may_wait=False)

    def get_statistics(self) -> list[SinkStatistics]:
        """Return the queue length and the counters of each sink that has a queue."""
        return [queue.get_statistics() for queue in self._queues if not queue.subscription.inline]

    def _open_queue(self, sink: EventSink) -> SinkQueue:
        queue = SinkQueue(sink, self._is_live, self.shutdown, self.clock)
        queue.open()
        return queue

    def _build_routes(self) -> None:
        staged = [
            queue
            for queue in self._queues
            if queue.subscription.events - {"frame", "state"} and not queue.subscription.inline
        ]
        direct = self._queues
        if any(q.subscription.includes_image(name) for q in staged for name in BEST_FRAME_EVENTS):
            stage = CropStage(staged, self.main_stream, self._is_live, self.clock)
            self._crop_queues.append(self._open_queue(stage))
            direct = [queue for queue in self._queues if queue not in staged]
        for queue in (*self._crop_queues, *direct):
            for name in queue.subscription.events:
                self._routes.setdefault(name, []).append(queue)

    def _create_event(self, fields: dict[str, Any], attachments: dict[str, Any]) -> DoorEvent:
        name, now, unix_time = fields["event"], self.clock.monotonic(), self.clock.time()
        stamp = {"event": name, "time": round(self.source_time, 3), "frame": self.frame_number}
        if self._start_unix_time is not None:
            unix_time = self._start_unix_time + self.source_time
        if self._is_live or self._start_unix_time is not None:
            stamp["unix_time"] = round(unix_time, 3)
        if self._door_name:
            stamp["door"] = self._door_name
        can_expire = self._is_live and name not in DURABLE_EVENTS
        expiry = now + EVENT_LIFETIME_S if can_expire else math.inf
        return DoorEvent(stamp | fields, unix_time, now, expiry, **attachments)
