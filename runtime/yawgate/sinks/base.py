"""The interface between a door and its outputs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from ..errors import YawgateError
from ..gate.best_frame import BestFrame
from ..gate.events import Event
from ..geometry import Pixels
from ..head import Head
from ..io.video import Frame
from ..sources.base import Source
from ..tracking.regions import Regions
from .shutdown import Clock, ShutdownDeadline

EVENT_LIFETIME_S = 2.0
"""After this the visitor may have gone, and a late `facing` could open a door for nobody."""
_HEALTH_EVENTS = {"source_lost", "source_back", "camera_obscured", "camera_clear"}
DURABLE_EVENTS = frozenset({"arrived", "turned_away", "left"}) | _HEALTH_EVENTS
"""These are delivered however late. All others expire, if the source is live."""
RECOGNITION_EVENTS = frozenset({"facing", "better"})
BEST_FRAME_EVENTS = RECOGNITION_EVENTS | {"left"}
DEFAULT_EVENTS = DURABLE_EVENTS | RECOGNITION_EVENTS | {"answer"}
"""All but `frame` and `state`, which come many times a second."""


@dataclass(frozen=True, slots=True)
class DoorEvent:
    """An event as a sink receives it. Sinks share it, and must not modify it."""

    fields: dict[str, Any]
    """What `watch --json` prints."""
    unix_time: float
    """When it happened: on the wall clock, or on the recording's if its start is known."""
    creation_time: float = 0.0
    """When it was published, on the monotonic clock."""
    expiry: float = math.inf
    """The monotonic time after which nobody should act on it."""
    gate_event: Event | None = None
    best: BestFrame | None = None
    """On `facing`, `better` and `left`; from the main stream if there is one."""
    crop_jpeg: bytes | None = field(default=None, repr=False)
    """The visitor's crop of `best`. On `answer`, the crop that was sent."""
    heads: Sequence[Head] = ()
    """On `frame`, as are the following."""
    frame: Frame | None = field(default=None, repr=False)
    """As the source gave it."""
    image: Pixels | None = field(default=None, repr=False)
    """Upright and gray."""
    regions: Regions | None = None
    processing_time_s: float = 0.0
    """In the tracker and the gate."""

    @property
    def name(self) -> str:
        """Such as `facing`."""
        return str(self.fields["event"])

    @property
    def has_image(self) -> bool:
        """Whether it keeps an image in memory."""
        return bool(self.best or self.crop_jpeg or self.frame)

    def drop_images(self) -> "DoorEvent":
        """Return a copy that refers to no pixels."""
        heads = [replace(head, frame=None) for head in self.heads]
        return DoorEvent(self.fields, self.unix_time, self.creation_time, self.expiry, heads=heads)


@dataclass(frozen=True)
class Subscription:
    """What a sink receives, and how."""

    events: frozenset[str] = DEFAULT_EVENTS
    images: bool | frozenset[str] = True
    """Whether events keep their images, or the names of those that do."""
    accepts_expired: bool = False
    """Also deliver an event after its `expiry`."""
    amends_events: bool = False
    """The sink adds to `fields`, and later sinks wait for that."""
    inline: bool = False
    """Call the sink on the frame loop's thread, with no queue and no `crop_jpeg`."""

    def includes_image(self, event_name: str) -> bool:
        """Return whether the sink receives that event with its images."""
        names = self.events if self.images is True else self.images or ()
        return event_name in names


class EventSink(Protocol):
    """An output of a door. Only `handle_event` is required.

    Each sink has its own queue and thread, so it may block. An exception from `handle_event` or
    `close` is logged, and the door continues.

    Example:
        >>> class Bell(EventSink):
        ...     def handle_event(self, event):
        ...         if event.name == "facing":
        ...             print("ring for visitor", event.fields["id"])
    """

    subscription: Subscription = Subscription()

    def open(self) -> None:
        """Acquire resources, before the first frame. An exception stops the door from starting."""
        return None

    def handle_event(self, event: DoorEvent) -> None:
        """Process one event. Events come in order."""

    def close(self) -> None:
        """Release resources, after the last event."""
        return None


class SinkError(YawgateError):
    """A sink could not deliver an event. The message is logged as a warning."""


class FatalSinkError(SinkError):
    """Stops the door; `run_service` raises it."""


class SinkStatistics(NamedTuple):
    name: str
    queue_length: int
    error_count: int
    dropped_count: int


@dataclass(frozen=True)
class SinkContext:
    """What a built-in sink's constructor receives beside the `DoorConfig`.

    The constructor only validates, since `watch --check` calls it. Side effects belong in `open`.
    """

    source: Source
    clock: Clock
    shutdown: ShutdownDeadline
    publish_answer: Callable[[dict[str, Any], bytes], None]
    """Takes an event's fields and its crop. It never blocks."""
    get_statistics: Callable[[], list[SinkStatistics]]
