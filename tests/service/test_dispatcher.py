"""The delivery policy: order, bounds, expiry, failures and shutdown."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from doors import CollectingSink, ManualClock, make_frames, publish
from helpers import wait_until
from hypothesis import given
from hypothesis import strategies as st

from yawgate import InputError
from yawgate.service import sink_queue
from yawgate.service.dispatcher import EventDispatcher
from yawgate.sinks.base import DEFAULT_EVENTS, EVENT_LIFETIME_S
from yawgate.sinks.shutdown import SHUTDOWN_TIMEOUT_S, ShutdownDeadline


@pytest.fixture
def clock():
    return ManualClock()


@given(st.lists(st.sampled_from(sorted(DEFAULT_EVENTS)), max_size=12))
def test_each_sink_of_a_recording_receives_every_event_in_order(names):
    sinks = CollectingSink(), CollectingSink(images=False), CollectingSink(inline=True)
    with EventDispatcher(sinks, live=False) as dispatcher:
        for name in names:
            publish(dispatcher, name)
    assert all(sink.names == names and sink.is_closed for sink in sinks)


def test_sink_needs_only_handle_event():
    events = []
    with EventDispatcher([SimpleNamespace(handle_event=events.append)], live=False) as dispatcher:
        publish(dispatcher, "facing")
    assert events[0].crop_jpeg.startswith(b"\xff\xd8")


@pytest.mark.parametrize("images", [False, True])
def test_blocked_sink_loses_no_arrived_or_left_and_gets_no_expired_facing(clock, images):
    blocked, other = CollectingSink(blocked=True, images=images), CollectingSink(images=False)
    with EventDispatcher([blocked, other], live=True, clock=clock) as dispatcher:
        for visitor in range(300):
            for name in ("arrived", "facing", "left"):
                publish(dispatcher, name, visitor)
        wait_until(lambda: other.names.count("left") == 300)
        clock.now += EVENT_LIFETIME_S + 0.1
        blocked.unblocked.set()
    assert blocked.names == ["arrived", "left"] * 300
    assert sum(event.has_image for event in blocked.events) <= sink_queue.MAX_BEST_FRAMES


def test_past_the_durable_limit_whole_visits_are_dropped(clock, monkeypatch, caplog):
    monkeypatch.setattr(sink_queue, "MAX_DURABLE_EVENTS", 3)
    sink = CollectingSink(blocked=True, images=False)
    with EventDispatcher([sink], live=True, clock=clock) as dispatcher:
        for name in ("arrived", "left"):
            for visitor in range(5):
                publish(dispatcher, name, visitor)
        assert dispatcher.get_statistics() == [("CollectingSink", 6, 0, 4)]
        sink.unblocked.set()
    assert [event.fields["id"] for event in sink.events] == [0, 1, 2, 0, 1, 2]


def test_slow_video_sink_holds_few_live_frames(clock):
    sink = CollectingSink(blocked=True, events=frozenset({"frame"}))
    with EventDispatcher([sink], live=True, clock=clock) as dispatcher:
        for frame in make_frames(np.zeros((1000, 2, 2), np.uint8)):
            dispatcher.publish({"event": "frame"}, frame=frame)
        sink.unblocked.set()
    assert len(sink.events) == sink_queue.MAX_EXPIRING_EVENTS
    assert sum(event.has_image for event in sink.events) == sink_queue.MAX_VIDEO_FRAMES


def test_recording_waits_for_a_blocked_sink_and_nothing_expires(clock):
    sink, limit = CollectingSink(blocked=True, images=False), sink_queue.MAX_EXPIRING_EVENTS
    with (
        EventDispatcher([sink], live=False, clock=clock) as dispatcher,
        ThreadPoolExecutor() as pool,
    ):
        producer = pool.submit(lambda: [publish(dispatcher, "answer") for _ in range(2 * limit)])
        wait_until(lambda: dispatcher.get_statistics()[0].queue_length == limit)
        clock.now += 3600
        assert not producer.done()
        sink.unblocked.set()
    assert len(sink.events) == 2 * limit


def test_sink_exception_is_logged_with_its_type_and_traceback(caplog):
    class BrokenSink:
        def handle_event(self, event):
            raise KeyError("best")

    other = CollectingSink()
    with EventDispatcher([BrokenSink(), other], live=False) as dispatcher:
        publish(dispatcher, "arrived")
        publish(dispatcher, "left")
    assert other.names == ["arrived", "left"] and dispatcher.get_statistics()[0].error_count == 2
    assert "BrokenSink failed: KeyError('best')" in caplog.text and "Traceback" in caplog.text


def test_failure_to_open_a_sink_closes_the_earlier_ones():
    class UnavailableSink(CollectingSink):
        def open(self):
            raise InputError("unavailable")

    first = CollectingSink()
    with pytest.raises(InputError), EventDispatcher([first, UnavailableSink()], live=True):
        pass
    assert first.is_closed


def test_deadline_falls_one_timeout_after_the_stop_request(clock):
    shutdown = ShutdownDeadline(threading.Event(), clock)
    stop_time = clock.now + 10

    def wait(timeout_s):
        clock.now += timeout_s
        if clock.now >= stop_time:
            shutdown.stop.set()

    assert not shutdown.wait_for(wait) and not shutdown.wait_for(wait, is_closing=True)
    assert clock.now - stop_time == pytest.approx(SHUTDOWN_TIMEOUT_S, abs=0.06)
    assert SHUTDOWN_TIMEOUT_S < 2


@pytest.mark.parametrize("live", [False, True])
def test_blocked_sinks_share_one_shutdown_deadline(clock, live):
    blocked, healthy = [CollectingSink(blocked=True) for _ in range(5)], CollectingSink()
    dispatcher = EventDispatcher([*blocked, healthy], live=live, clock=clock).__enter__()
    publish(dispatcher, "arrived")
    publish(dispatcher, "left")
    dispatcher.shutdown.start()
    with ThreadPoolExecutor() as pool:
        closing = pool.submit(dispatcher.__exit__)
        clock.now += SHUTDOWN_TIMEOUT_S - 0.1
        wait_until(lambda: healthy.is_closed)
        assert not closing.done()
        clock.now += 0.101
        closing.result(20)
    assert healthy.names == ["arrived", "left"]


def test_hung_amending_sink_delays_only_one_live_event_and_leaves_time_to_send(clock):
    disk = CollectingSink(blocked=True, amends_events=True, accepts_expired=True)
    later, start_time = CollectingSink(), clock.now

    def find_frame(best, deadline):
        clock.now = max(clock.now, deadline)

    dispatcher = EventDispatcher([disk, later], live=True, clock=clock)
    dispatcher.main_stream = SimpleNamespace(find_frame=find_frame)
    with dispatcher:
        publish(dispatcher, "facing", 1)
        publish(dispatcher, "facing", 2)
        assert disk.entered.wait(20) and not later.events
        clock.now = start_time + EVENT_LIFETIME_S - 0.5
        wait_until(lambda: len(later.events) == 2)
        disk.unblocked.set()


def test_events_are_stamped_with_the_recordings_time_and_the_doors_name():
    sink = CollectingSink()
    with EventDispatcher([sink], live=False, door_name="front", start_unix_time=100) as dispatcher:
        dispatcher.source_time, dispatcher.frame_number = 2.5, 37
        dispatcher.publish({"event": "source_back"})
    expected = {"time": 2.5, "frame": 37, "unix_time": 102.5, "door": "front"}
    assert sink.events[0].fields == {"event": "source_back", **expected}
