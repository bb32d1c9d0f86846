"""Parts for testing a door in process: a clock, a source, a sink and events."""

import threading

import numpy as np
from helpers import head

from yawgate import BestFrame, DoorConfig, EventSink, Subscription
from yawgate.io.video import Frame
from yawgate.service.runner import create_dispatcher
from yawgate.sources.base import Source

FIRST_VISIT = slice(20, 95)
"""Frames of the sample clip: the empty porch, and the first visitor until just after `facing`."""


class ManualClock:
    def __init__(self):
        self.now = 1000.0

    def monotonic(self):
        return self.now

    def time(self):
        return 1_700_000_000 + self.now


class CollectingSink(EventSink):
    """Keeps its events. It blocks in `handle_event` while `unblocked` is clear."""

    def __init__(self, blocked=False, **subscription):
        self.subscription, self.events, self.is_closed = Subscription(**subscription), [], False
        self.entered, self.unblocked = threading.Event(), threading.Event()
        if not blocked:
            self.unblocked.set()

    def handle_event(self, event):
        self.entered.set()
        self.unblocked.wait()
        self.events.append(event)

    def close(self):
        self.is_closed = True

    @property
    def names(self):
        return [event.name for event in self.events]

    def get_fields(self, name):
        return [event.fields for event in self.events if event.name == name]


def make_frames(images):
    return [Frame(image, number / 15, number) for number, image in enumerate(images)]


def make_source(items=(), live=False):
    source = Source("test", items)
    source.live = live
    return source


def make_dispatcher(*sinks, live=False, options=None, **settings):
    """The built-in sinks of `settings`, then `sinks`. `options` go to `create_dispatcher`."""
    dispatcher = create_dispatcher(DoorConfig(**settings), make_source(live=live), **options or {})
    dispatcher.sinks += sinks
    return dispatcher


def publish(dispatcher, name, id=1):
    """Publish a visitor's event, with a best frame of noise if that event has one."""
    if name not in ("facing", "better", "left"):
        return dispatcher.publish({"event": name, "id": id})
    best = BestFrame(
        np.random.default_rng(id).integers(0, 256, (240, 240), np.uint8), head(0), 0, 1
    )
    dispatcher.publish({"event": name, "id": id, "best": {}}, best=best)
