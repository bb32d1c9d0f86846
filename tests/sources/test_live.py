"""Cameras on loopback: no faulty one may mislead the gate, and no ordinary one may shut it."""

import json
import os
import threading

import pytest
from cameras import FPS, Door, MjpegCamera, RtspCamera, SnapshotCamera, TransportStreamCamera
from helpers import EMPTY, FACING, WatchProcess, find_free_port, wait_until

from yawgate import Tracker
from yawgate.io.video import Frame
from yawgate.sources.config import SourceConfig
from yawgate.sources.factory import open_source

pytestmark = pytest.mark.slow


@pytest.fixture
def visitor(visits):
    return {"pixels": visits[FACING], "background": visits[EMPTY]}


def test_a_stream_that_is_absent_then_stalls_then_dies(visitor):
    port = find_free_port()
    with WatchProcess(f"http://admin:hunter2@127.0.0.1:{port}/v?pwd=hunter2", "--frames") as watch:
        assert "refused" in watch.next("source_lost")["cause"]
        with MjpegCamera(**visitor, port=port) as camera:
            watch.next("source_back")
            watch.next("facing")
            camera.silent = True
            turned_away, lost = watch.next("turned_away"), watch.next("source_lost")
            last_frame = [event for event in watch.events if event["event"] == "frame"][-1]
            assert turned_away["time"] == lost["time"] <= last_frame["time"] + 2
            camera.silent = False
            watch.next("source_back")
        watch.next("source_lost")
        with MjpegCamera(**visitor, port=port):
            watch.next("facing")
            errors = watch.stop()
            watch.next("left")
    assert f"opened http://127.0.0.1:{port}: 480x360, " in errors
    assert "hunter2" not in errors + json.dumps(watch.events)


def test_a_frozen_visitor_is_lost_until_the_image_changes(visitor):
    with MjpegCamera(**visitor) as camera, Door(camera.url, dwell=3) as door:
        door.wait_for("arrived")
        camera.frozen = True
        assert "frozen" in door.wait_for("source_lost")["cause"]
        camera.wait_for_frames(FPS)
        assert door.names == ["arrived", "left", "source_lost"]
        camera.frozen = False
        door.wait_for("source_back")


def test_a_hung_rtsp_camera_does_not_come_back_from_the_decoder(visitor):
    with RtspCamera(**visitor) as camera, Door(camera.url) as door:
        door.wait_for("facing")
        camera.silent = True
        wait_until(lambda: camera.count_requests("PLAY") == 2)
        assert door.names == ["arrived", "facing", "turned_away", "left", "source_lost"]
        camera.silent = False
        door.wait_for("source_back")


def test_a_late_stream_shows_nobody_until_it_catches_up(visits):
    with RtspCamera(visits[EMPTY]) as camera, Door(camera.url) as door:
        camera.wait_for_frames(2 * FPS)
        camera.delay, camera.pixels = 2.4, visits[FACING]
        door.wait_for("source_lost")
        camera.wait_for_frames(FPS)
        assert door.names == ["source_lost"]
        camera.delay = 0
        door.wait_for("source_back")


@pytest.mark.parametrize("camera_class", [RtspCamera, TransportStreamCamera])
def test_a_link_that_is_too_slow_is_lost(visits, camera_class):
    with camera_class(visits[EMPTY], bytes_per_second=12_000) as camera, Door(camera.url) as door:
        assert "behind" in door.wait_for("source_lost")["cause"]


ORDINARY_CAMERAS = {
    "slow clock": (RtspCamera, {"fps": 7}),
    "slow clock in MPEG-TS": (TransportStreamCamera, {"fps": 8}),
    "RTSP in bursts": (RtspCamera, {"burst": 15}),
    "TCP refused": (RtspCamera, {"tcp_status": 461}),
    "UDP granted for TCP": (RtspCamera, {"tcp_status": 200}),
    "doorbell that wakes slowly": (RtspCamera, {"startup_s": 15}),
    "MJPEG in bursts": (MjpegCamera, {"burst": 15}),
    "no first boundary": (MjpegCamera, {"has_first_boundary": False}),
    "truncated JPEGs": (MjpegCamera, {"corrupt_every": 4}),
    "busy snapshots": (SnapshotCamera, {"corrupt_every": 4, "has_content_length": False}),
}


@pytest.mark.parametrize("name", ORDINARY_CAMERAS)
def test_an_ordinary_camera_gives_one_unbroken_visit(visitor, name, caplog):
    camera_class, faults = ORDINARY_CAMERAS[name]
    with camera_class(**visitor, **faults) as camera, Door(camera.url + ".jpg") as door:
        door.wait_for("facing")
        camera.wait_for_frames(5 if camera_class is SnapshotCamera else 16)
        startup = ["source_lost", "source_back"] * ("startup_s" in faults)
        assert door.names == [*startup, "arrived", "facing"]
        assert camera.count_requests("PLAY") <= 1
    assert ("damaged" in caplog.text) == (name == "truncated JPEGs")


def test_a_stalled_named_pipe_is_lost(visitor, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with TransportStreamCamera(**visitor) as camera, Door(pipe) as door:
        threading.Thread(target=camera.write_stream, args=[str(pipe)], daemon=True).start()
        door.wait_for("facing")
        camera.silent = True
        door.wait_for("turned_away")
        door.wait_for("source_lost")


def test_an_empty_mjpeg_scene_is_not_decoded_whole(visits, estimator):
    with MjpegCamera(visits[EMPTY], fps=30) as camera:
        source, numbers = open_source(SourceConfig(camera.url)), []
        source.observe(Tracker(estimator), [])
        for item in source:
            if isinstance(item, Frame):
                numbers.append(item.number)
                if item.number >= 45:
                    break
    assert len(numbers) < 40
