import itertools
import socket

import pytest
import urllib3
from doors import FIRST_VISIT, CollectingSink, ManualClock, make_frames, make_source, publish
from helpers import find_free_port, wait_until
from prometheus_client.parser import text_string_to_metric_families

from yawgate import DoorConfig, Gate, InputError, Tracker
from yawgate.io.video import Frame
from yawgate.service.pipeline import Pipeline
from yawgate.service.runner import create_dispatcher
from yawgate.sources.base import NoFrame


class Door:
    def __init__(self, items=(), **settings):
        self.address, self.clock = f"127.0.0.1:{find_free_port()}", ManualClock()
        config, source = DoorConfig(metrics=self.address, **settings), make_source(items)
        self.dispatcher = create_dispatcher(config, source, clock=self.clock)
        self.pipeline = Pipeline(source, Tracker(), Gate(), self.dispatcher)

    def get(self, path):
        response = urllib3.request("GET", f"http://{self.address}{path}", retries=False)
        return response.status, response.data.decode().strip()

    def scrape(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def test_metrics_count_frames_and_visits(visits):
    frames = make_frames(visits[FIRST_VISIT])
    door = Door(frames, name="front")
    with door.dispatcher:
        door.pipeline.run(door.dispatcher.shutdown.stop)
        metrics = door.scrape()
    assert all(name.startswith("yawgate_") for name, *_ in metrics)
    assert metrics["yawgate_frames_total",] == len(frames)
    assert metrics["yawgate_frame_processing_seconds_count",] == len(frames)
    assert (metrics["yawgate_frames_dropped_total",], metrics["yawgate_source_up",]) == (0, 1)
    assert (metrics["yawgate_visits_total", "faced"], metrics["yawgate_visits_total", "yaw"]) == (
        1,
        0,
    )


def test_metrics_show_each_sinks_errors_and_queue():
    door, blocked = Door(post=f"http://127.0.0.1:{find_free_port()}"), CollectingSink(blocked=True)
    door.dispatcher.sinks.append(blocked)
    with door.dispatcher:
        publish(door.dispatcher, "facing")
        wait_until(lambda: door.scrape()["yawgate_sink_errors_total", "http"] == 1)
        wait_until(lambda: door.scrape()["yawgate_sink_queue_length", "collecting"] == 2)
        blocked.unblocked.set()


def test_healthz_fails_while_there_are_no_frames(visits):
    door, frames = Door(), make_frames(visits[:2])
    with door.dispatcher:
        assert door.get("/healthz") == (503, "source lost")
        for item, status in ((frames[0], 200), (NoFrame(0.03, "lost"), 503), (frames[1], 200)):
            door.pipeline.process(item)
            assert door.get("/healthz")[0] == status
        door.clock.now += 3  # the frame loop hangs
        assert door.get("/healthz")[0] == 503 and door.get("/")[0] == 404
    with pytest.raises(urllib3.exceptions.NewConnectionError):
        door.get("/healthz")


def test_covered_lens_gives_one_event_and_fails_healthz_until_it_is_clear(visits):
    door, sink = Door(), CollectingSink(inline=True)
    door.dispatcher.sinks.append(sink)
    porch, times = visits[0], itertools.count()
    with door.dispatcher:
        for image, expected in ((porch // 100, "camera obscured"), (porch, "ok")):
            for time in itertools.islice(times, 30):
                door.pipeline.process(Frame(image, time, time))
            assert door.get("/healthz")[1] == expected
            assert door.scrape()["yawgate_camera_obscured",] == (expected != "ok")
    assert sink.names == ["camera_obscured", "camera_clear"]


def test_port_in_use_is_one_error():
    door = Door()
    port = int(door.address.partition(":")[2])
    with socket.create_server(("127.0.0.1", port)), pytest.raises(InputError, match=door.address):
        door.dispatcher.__enter__()
