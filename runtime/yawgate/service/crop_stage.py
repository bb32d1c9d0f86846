"""Encodes each event's crop once for all sinks, off the frame loop."""

import logging
import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from PIL import Image, ImageOps

from ..gate.best_frame import BestFrame
from ..io.images import encode_jpeg
from ..sinks.base import DEFAULT_EVENTS, EVENT_LIFETIME_S, DoorEvent, EventSink, Subscription
from ..sinks.shutdown import Clock
from .sink_queue import SinkQueue

if TYPE_CHECKING:
    from ..sources.main_stream.matcher import MainStream

logger = logging.getLogger(__name__)

MIN_CROP_SIZE = 160
"""Pixels. A smaller crop is enlarged, since detectors such as dlib's miss small faces."""
_MAIN_STREAM_MARGIN_S, _AMENDMENT_MARGIN_S = 1.0, 0.6
"""Before an event expires, it stops waiting for the main stream, and then for the disk. The
remaining time is for sending it."""
_AMENDMENT_TIMEOUT_S = 1.0
"""That a live event waits for the disk."""


def encode_crop(best_frame: BestFrame) -> bytes:
    """Return the visitor's crop as a JPEG. It converts the whole frame to color."""
    crop = Image.fromarray(best_frame.crop())
    if max(crop.size) < MIN_CROP_SIZE:
        crop = ImageOps.contain(crop, (MIN_CROP_SIZE, MIN_CROP_SIZE))
    return encode_jpeg(crop)


class CropStage(EventSink):
    """Forwards every event to `queues`, so that none overtakes one that waits for its crop."""

    def __init__(
        self,
        queues: Sequence[SinkQueue],
        main_stream: "MainStream | None",
        is_live: bool,
        clock: Clock,
    ) -> None:
        self._queues, self._main_stream = queues, main_stream
        self._is_live, self._clock = is_live, clock
        events = DEFAULT_EVENTS.union(*(queue.subscription.events for queue in queues))
        images = frozenset(
            name for name in events if any(q.subscription.includes_image(name) for q in queues)
        )
        self.subscription = Subscription(events, images, accepts_expired=True)

    def handle_event(self, event: DoorEvent) -> None:
        # A durable event has no expiry, but it must not delay the others past theirs.
        expiry = event.creation_time + EVENT_LIFETIME_S if self._is_live else math.inf
        try:
            event = self._attach_crop(event, expiry - _MAIN_STREAM_MARGIN_S)
        except Exception as error:  # the event is worth more than its crop
            logger.warning("cannot make a visitor's crop: %r", error, exc_info=True)
        for queue in self._queues:
            if event.name not in queue.subscription.events:
                continue
            if queue.subscription.amends_events:
                event = self._amend_event(event, queue, expiry - _AMENDMENT_MARGIN_S)
            else:
                queue.put(event)

    def _attach_crop(self, event: DoorEvent, deadline: float) -> DoorEvent:
        if not (best := event.best):
            return event
        if self._main_stream and (match := self._main_stream.find_frame(best, deadline)):
            best_fields = event.fields["best"] | {"picture_box": match.head.to_dict()["box"]}
            event, best = replace(event, fields=event.fields | {"best": best_fields}), match
        return replace(event, best=best, crop_jpeg=encode_crop(best))

    def _amend_event(self, event: DoorEvent, queue: SinkQueue, deadline: float) -> DoorEvent:
        if self._is_live:  # a sink that has delayed one event is not waited for until it catches up
            timeout_s = _AMENDMENT_TIMEOUT_S if queue.is_idle else 0
            deadline = min(deadline, self._clock.monotonic() + timeout_s)
        amended_event = replace(event, fields=deepcopy(event.fields))
        queue.put(amended_event)
        return amended_event if queue.wait_until_idle(deadline) else event
