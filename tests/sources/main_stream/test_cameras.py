"""A main stream on loopback."""

import os
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace

import av
import numpy as np
import pytest
from cameras import FPS, MjpegCamera, RtspCamera, SnapshotCamera, create_certificate
from helpers import EMPTY, FACING, SAMPLES, WatchProcess, find_free_port, wait_until
from peers import get_warnings
from PIL import Image

from yawgate import Box, Tracker
from yawgate.gate.best_frame import BestFrame
from yawgate.io.demuxer import open_video_file
from yawgate.io.video import Decoder
from yawgate.sources.config import SourceConfig
from yawgate.sources.main_stream.buffer import MAX_BYTES, MAX_DURATION_S, PacketBuffer
from yawgate.sources.main_stream.matcher import MainStream
from yawgate.sources.main_stream.readers import LiveReader

pytestmark = pytest.mark.slow
OTHER_VISITOR = 376
"""The frame of samples/visits.mp4 in which another visitor faces the door."""


def downsample_2x(pixels):
    return np.asarray(Image.fromarray(pixels).reduce(2))


@pytest.fixture
def open_stream(visits, estimator):
    """Opens a main stream, and yields a function that searches it for the visitor of FACING."""
    sub = downsample_2x(visits[FACING])
    (head,) = estimator.estimate(sub)

    @contextmanager
    def open_stream(url, ca=None):
        with closing(LiveReader(SourceConfig(url, ca_file=ca), time.monotonic)) as reader:
            source = MainStream(reader, Tracker(estimator), threading.Event())

            def find_frame(ago=0.0, wait=10.0, neighbours=()):
                now, visitor = time.monotonic(), replace(head, neighbours=neighbours)
                return source.find_frame(BestFrame(sub, visitor, now - ago, 1), now + wait)

            find_frame.wait_for_connection = lambda: wait_until(lambda: reader.get_buffer(0))
            find_frame.box = Box(*np.multiply(head.box, 2))
            yield find_frame

    return open_stream


def paste_head(frame, source, box, onto):
    image, (x, y, w, h) = Image.fromarray(frame.copy()), map(round, onto)
    patch = Image.fromarray(source).resize((w, h), box=(box.x, box.y, box.x + box.w, box.y + box.h))
    image.paste(patch, (x, y))
    return np.asarray(image)


def test_watch_takes_the_image_from_the_main_stream(tmp_path, visits):
    pem = create_certificate(tmp_path)
    with (
        MjpegCamera(downsample_2x(visits[EMPTY])) as sub,
        RtspCamera(visits[EMPTY], certificate=pem) as main,
    ):
        url = main.url.replace("://", "://me:hunter2@")
        environment = os.environ | {"YAWGATE_PICTURE_SOURCE": url}
        options = "--save-best", tmp_path, "--source-ca", pem
        with WatchProcess(sub.url, *options, env=environment) as watching:
            wait_until(lambda: sub.requests and any("PLAY" in r for r in main.requests))
            sub.wait_for_frames(2 * FPS)
            sub.pixels, main.pixels = downsample_2x(visits[FACING]), visits[FACING]
            best = watching.next("facing")["best"]
            assert not get_warnings(watching.stop())
    assert Image.open(best["path"]).size == (480, 360)
    assert best["picture_box"] == pytest.approx(np.multiply(best["head"]["box"], 2), abs=4)
    assert watching.events[-1]["event"] == "left"


def test_an_unreachable_stream_logs_one_warning_without_its_password(tmp_path, visits):
    url = f"rtsp://me:hunter2@127.0.0.1:{find_free_port()}/main?key=hunter2"
    options = "--picture-source", url, "--save-best", tmp_path
    with (
        MjpegCamera(visits[FACING], background=visits[EMPTY]) as sub,
        WatchProcess(sub.url, *options) as watching,
    ):
        best = watching.next("facing")["best"]
        (warning,) = get_warnings(watching.stop())
    assert "refused" in warning and "hunter2" not in warning
    assert "picture_box" not in best and Image.open(best["crop_path"]).width > 100


def test_a_stream_that_runs_late_is_waited_for(open_stream, visits):
    with RtspCamera(visits[EMPTY]) as camera, open_stream(camera.url) as find_frame:
        find_frame.wait_for_connection()
        threading.Timer(0.5, setattr, [camera, "pixels", visits[FACING]]).start()
        assert np.abs(find_frame().image[..., 1] - visits[FACING].astype(int)).mean() < 4


def test_an_h265_moment_of_several_keyframes_ago_outlives_its_connection(open_stream, visits):
    with RtspCamera(visits[FACING], codec="H265") as camera, open_stream(camera.url) as find_frame:
        find_frame.wait_for_connection()
        camera.wait_for_frames(FPS + 5)
        camera.pixels, changed = visits[EMPTY], time.monotonic()
        camera.wait_for_frames(2.5 * FPS)
        camera.closed = True  # it hangs up, now and on every new connection
        main = find_frame(ago=time.monotonic() - changed + 0.3)
    assert main.head.box == pytest.approx(find_frame.box, abs=4)


def test_another_person_in_the_same_position_is_never_accepted(
    open_stream, visits, estimator, caplog
):
    (here,) = estimator.estimate(visits[FACING])
    other = estimator.estimate(visits[OTHER_VISITOR])[0]
    swapped = paste_head(visits[FACING], visits[OTHER_VISITOR], other.box, here.box)
    with RtspCamera(swapped) as camera, open_stream(camera.url) as find_frame:
        find_frame.wait_for_connection()
        assert find_frame() is None
    assert len(caplog.messages) == 1 and "does not show the visitor" in caplog.text


def test_a_stalled_stream_gives_no_old_frame_and_is_reopened(open_stream, visits, caplog):
    with RtspCamera(visits[FACING]) as camera, open_stream(camera.url) as find_frame:
        find_frame.wait_for_connection()
        assert find_frame()
        camera.silent = True
        wait_until(lambda: camera.count_requests("PLAY") == 2)
        assert find_frame(wait=0.2) is None and caplog.messages
        camera.silent = False
        wait_until(find_frame)


def test_other_heads_are_blanked_even_if_too_small_to_track(open_stream, visits, estimator):
    (here,) = estimator.estimate(visits[FACING])
    other = estimator.estimate(visits[OTHER_VISITOR])[0].box
    x, y, size, _ = here.box
    untracked = Box.from_center(x - 0.22 * size, y + 0.3 * size, 40)
    tracked = Box.from_center(x + 1.22 * size, y + 0.3 * size, 40)
    around = (Box.from_center(*box.center, 1.5 * box.w) for box in (other, untracked))
    with (
        MjpegCamera(paste_head(visits[FACING], visits[OTHER_VISITOR], *around)) as camera,
        open_stream(camera.url) as find_frame,
    ):
        find_frame.wait_for_connection()
        main = find_frame(neighbours=[Box(*np.divide(tracked, 2))])
    crop, corner = main.crop(), np.subtract(main.head.box[:2], 0.35 * main.head.box.w)

    def is_blank(box):
        column, row = np.subtract(box.center, corner).astype(int)
        return (crop[row - 8 : row + 8, column - 8 : column + 8] == 128).all()

    assert is_blank(tracked) and is_blank(untracked) and not is_blank(here.box)


def test_an_untrusted_certificate_gets_no_request(open_stream, tmp_path, visits, caplog):
    with (
        RtspCamera(visits[FACING], certificate=create_certificate(tmp_path)) as camera,
        open_stream(camera.url) as find_frame,
    ):
        wait_until(lambda: caplog.messages)
        assert find_frame() is None
    assert "not trusted" in caplog.text and not camera.requests


def test_a_snapshot_url_is_not_polled(open_stream, visits, caplog):
    with SnapshotCamera(visits[FACING]) as camera, open_stream(camera.url) as find_frame:
        wait_until(lambda: caplog.messages)
        assert find_frame() is None
    assert len(camera.requests) == 1 and "must be a video stream" in caplog.text


def get_resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.parametrize("keyframe_every", [30, 10**6])
def test_memory_is_bounded_whatever_the_keyframe_interval(keyframe_every):
    with open_video_file(SAMPLES / "visits.mp4") as demuxer:
        buffer = PacketBuffer(Decoder(demuxer))
    packet, before = av.Packet(200_000), get_resident_bytes()
    for number in range(10 * MAX_BYTES // packet.size):
        packet.is_keyframe = number % keyframe_every == 0
        buffer.add_packet(packet, number / 15)
        assert get_resident_bytes() - before < 1.5 * MAX_BYTES


def test_old_frames_are_dropped():
    with open_video_file(SAMPLES / "visits.mp4") as demuxer:
        buffer = PacketBuffer(Decoder(demuxer))
        keyframe = next(demuxer.read_packets())
        for second in range(100):
            buffer.add_packet(keyframe, second)
    buffer.ended = True
    oldest = next(buffer.decode_from(0, lambda: True))
    assert oldest.time == pytest.approx(99 - MAX_DURATION_S, abs=2)
