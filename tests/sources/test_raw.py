"""Raw frames on stdin and on named pipes."""

import os
import signal
import subprocess
import threading
from contextlib import suppress

import av
import numpy as np
import pytest
from helpers import (
    EMPTY,
    FACING,
    SAMPLES,
    WatchProcess,
    assert_rejected,
    command,
    parse_json_lines,
    yawgate,
)

from yawgate.errors import InputError
from yawgate.io.video import Frame
from yawgate.sources.config import SourceConfig
from yawgate.sources.factory import open_source

RAW = "-", "--size", "480x360", "--format", "grey"


@pytest.fixture
def read_pipe(tmp_path):
    def write(data):
        with suppress(BrokenPipeError):
            (tmp_path / "pipe").write_bytes(data)

    def read(data, size=(480, 360), **options):
        os.mkfifo(tmp_path / "pipe")
        threading.Thread(target=write, args=[data], daemon=True).start()
        source = open_source(SourceConfig(str(tmp_path / "pipe"), size, replay_fps=15, **options))
        return [item for item in source if isinstance(item, Frame)]

    return read


def pad_to_yuv420(frames, stride):
    return b"".join(np.pad(frame, ((0, 180), (0, stride - 480))).tobytes() for frame in frames)


@pytest.mark.slow
def test_padded_yuv420_on_stdin(visits):
    stream = pad_to_yuv420(visits[:130], 512)
    options = "watch", "-", "--size", "480x360", "--replay-fps", 15, "--json"
    done = yawgate(*options, "--stride", 512, input=stream)
    events = [line["event"] for line in parse_json_lines(done) if line["event"] != "better"]
    assert events == ["arrived", "facing", "turned_away", "left"]
    assert done.stderr == "yawgate: opened stdin: 480x360, 15 frames a second\n"
    assert_rejected(yawgate(*options, input=stream[:300_000]), "--stride")
    assert_rejected(yawgate("watch", "-"), "--size", status=2)
    assert_rejected(yawgate(*options, "--format", "mjpeg"), "--format", status=2)


@pytest.mark.parametrize("black_count", [0, 7])
def test_padding_is_measured_if_no_stride_is_given(read_pipe, visits, black_count):
    frames = read_pipe(pad_to_yuv420([visits[0] * 0] * black_count + visits[:30], 512))
    assert len(frames) >= 30 and np.array_equal(frames[-1].pixels, visits[29])


@pytest.mark.parametrize(
    "actual, options",
    [
        (512, {"stride": 480}),
        (512, {"stride": 576}),
        (480, {"stride": 512}),
        (480, {"size": (640, 360)}),
        (488, {"size": (400, 360)}),
    ],
)
def test_a_wrong_stride_is_rejected_with_the_right_one(read_pipe, visits, actual, options):
    with pytest.raises(InputError, match=f"rows are {actual} bytes apart.*--stride"):
        read_pipe(pad_to_yuv420(visits[:3], actual), **options)


def test_an_image_without_detail_is_no_wrong_stride(read_pipe):
    gradient = np.linspace(0, 255, 360).astype(np.uint8).repeat(480)
    noise = np.random.default_rng(0).integers(0, 9, (20, 480 * 360), np.uint8)
    assert len(read_pipe(gradient.tobytes() + noise.tobytes(), format="grey")) == 21


@pytest.mark.parametrize(
    "format, encoded_as", [("yuv420", "yuv420p"), ("nv12", "nv12"), ("yuv420", "yuvj420p")]
)
def test_raw_colors_are_the_images(read_pipe, photo, format, encoded_as):
    pixels = np.array(photo)
    pixels[:16, :256] = np.arange(256)[:, None]  # every shadow and highlight
    data = av.VideoFrame.from_ndarray(pixels, "rgb24").to_ndarray(format=encoded_as).tobytes()
    (frame,) = read_pipe(data, format=format)
    errors = np.abs(frame.to_rgb() - pixels.astype(int))
    assert errors.mean() < 2 and errors[:12, :250].max() < 4


@pytest.mark.slow
@pytest.mark.parametrize("replay", [[], ["--replay-fps", 15]])
def test_a_closed_terminal_ends_the_visit_in_order(visits, replay):
    with WatchProcess(*RAW, *replay, "--dwell", 0) as watch:
        watch.feed(visits[EMPTY], 0.5)
        watch.feed(visits[FACING], 1)
        watch.next("facing")
        watch.process.send_signal(signal.SIGHUP)
        assert watch.process.wait(2) == 0  # the documented bound
        watch.next("left")


@pytest.mark.slow
def test_a_full_blocked_or_closed_stderr_stops_nothing():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    with open("/dev/full", "w") as full, open(reader), open(writer, "w") as blocked:
        for stderr in full, blocked:
            arguments = command("watch", SAMPLES / "visits.mp4")
            assert subprocess.check_output(arguments, stderr=stderr, timeout=60).count(b"left") == 4
    assert subprocess.check_output(arguments, preexec_fn=lambda: os.close(2)).count(b"left") == 4


@pytest.mark.slow
def test_regions_may_be_repeated_but_not_given_in_fractions(visits):
    frames = visits[EMPTY].tobytes() + visits[FACING].tobytes() * 9

    def count_arrivals(*regions):
        done = yawgate("watch", *RAW, "--replay-fps", 15, *regions, input=frames)
        return done.stdout.count("s  arrived") if done.returncode == 0 else done.stderr

    middle, corner = "120,60,240,240", "0,0,50,50"
    assert count_arrivals("--roi", middle, "--roi", corner) == 1
    assert (
        count_arrivals("--roi", corner)
        == count_arrivals("--ignore", middle, "--ignore", corner)
        == 0
    )
    assert "pixels" in count_arrivals("--roi", "0.2,0.1,0.6,0.8")


@pytest.mark.slow
def test_a_recording_through_a_named_pipe_is_not_taken_for_a_camera(tmp_path):
    with av.open(SAMPLES / "visits.mp4") as video, av.open(tmp_path / "a.ts", "w") as copy:
        stream = copy.add_stream_from_template(video.streams.video[0])
        for packet in list(video.demux(video=0))[:60]:
            packet.stream = stream
            copy.mux(packet)
    data = (tmp_path / "a.ts").read_bytes()
    live = yawgate("watch", "/dev/stdin", input=data)
    assert live.returncode == 1 and "--replay-fps" in live.stderr
    replayed = yawgate("watch", "/dev/stdin", "--replay-fps", 15, "--json", "--frames", input=data)
    assert sum(line["event"] == "frame" for line in parse_json_lines(replayed)) == 60
