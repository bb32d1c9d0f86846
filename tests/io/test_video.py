import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import SAMPLES, assert_rejected, parse_json_lines, yawgate
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from yawgate.errors import InputError
from yawgate.io.images import encode_jpeg
from yawgate.io.timestamps import assign_times
from yawgate.io.video import read_video


def encode_still(path, image, codec="h264", prepare=lambda stream: None, **options):
    with av.open(str(path), "w", **options) as video:
        stream = video.add_stream(codec, 10, width=image.width, height=image.height)
        prepare(stream)
        for _ in range(3):
            video.mux(stream.encode(av.VideoFrame.from_image(image)))
        video.mux(stream.encode())
    return path


def assert_shows(frame, photo):
    assert frame.pixels.shape == (photo.height, photo.width)
    assert np.abs(frame.to_rgb() - np.asarray(photo, int)).mean() < 5
    assert np.corrcoef(frame.pixels.ravel(), np.asarray(photo.convert("L")).ravel())[0, 1] > 0.98


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_every_display_matrix_and_wide_pixels_are_undone(photo, tmp_path, degrees, mirrored):
    stored = photo.transpose(Image.FLIP_LEFT_RIGHT) if mirrored else photo
    stored = stored.rotate(-degrees, expand=True)

    def set_flags(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = encode_still(
        tmp_path / "a.mp4", stored.resize((stored.width // 2, stored.height)), prepare=set_flags
    )
    assert_shows(next(read_video(path)), photo)
    assert_shows(next(read_video(path, aspect=4 / 3)), photo)


@pytest.mark.slow
def test_aspect_undoes_a_squeeze_that_is_not_flagged(photo, tmp_path):
    photo.save(tmp_path / "true.png")
    photo.resize((240, 360)).save(tmp_path / "thin.png")
    encode_still(tmp_path / "thin.mp4", photo.resize((240, 360)))
    true, *others = parse_json_lines(
        yawgate(
            "predict", "true.png", "thin.png", "thin.mp4", "--aspect", "4:3", "--json", cwd=tmp_path
        )
    )
    for line in others:
        assert line["heads"][0]["box"] == pytest.approx(true["heads"][0]["box"], abs=5)
    assert "480x360, 10 frames" in yawgate("watch", tmp_path / "thin.mp4", "--aspect", "4:3").stderr
    assert_rejected(yawgate("watch", tmp_path / "thin.mp4", "--aspect", "2"), "16:9", status=2)


def test_a_damaged_packet_costs_one_frame(tmp_path, caplog):
    data = bytearray((SAMPLES / "visits.mp4").read_bytes())
    with av.open(str(SAMPLES / "visits.mp4")) as video:
        packet = list(video.demux(video=0))[40]
        data[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    (tmp_path / "a.mp4").write_bytes(data)
    times = [frame.time for frame in read_video(tmp_path / "a.mp4")]
    assert len(times) == 464 and times[-1] == pytest.approx(464 / 15)
    assert caplog.messages == [f"{tmp_path / 'a.mp4'}: skipped 1 damaged packet"]


def test_frames_out_of_order_do_not_stretch_the_clock(visits, tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as video:
        stream = video.add_stream("mjpeg", 10, width=480, height=360, pix_fmt="yuvj420p")
        for number, stamp in enumerate([0, 1, 4, 2, 3, 5, 6]):  # as a decoder gives after damage
            packet = av.Packet(encode_jpeg(visits[0]))
            packet.stream, packet.time_base = stream, Fraction(1, 10)
            packet.dts, packet.pts = number, stamp + 2
            video.mux(packet)
    times = [frame.time for frame in read_video(tmp_path / "a.mkv")]
    assert np.diff(times).min() > 0 and times[-1] == pytest.approx(0.6, abs=0.01)


def test_a_truncated_jpeg_is_skipped_not_patched_from_the_one_before(visits, tmp_path):
    complete = encode_jpeg(visits[0])
    (tmp_path / "a.mjpeg").write_bytes(complete + complete[: len(complete) // 2] + complete)
    assert len(list(read_video(tmp_path / "a.mjpeg"))) == 2
    (tmp_path / "a.mjpeg").write_bytes(complete[: len(complete) // 2])
    with pytest.raises(InputError, match="no frames"):
        list(read_video(tmp_path / "a.mjpeg"))


def test_a_title_in_another_encoding_does_no_harm(photo, tmp_path):
    path = encode_still(
        tmp_path / "a.mkv", photo, prepare=lambda s: s.metadata.update(title="Haustuer")
    )
    path.write_bytes(path.read_bytes().replace(b"Haustuer", "Haustür ".encode("latin-1")))
    assert len(list(read_video(path))) == 3


def wrap_in_dhav(h264):
    """A recorder's .dav file: each image between a DHAV header and its trailer."""
    with av.open(str(h264)) as video:
        for number, packet in enumerate(p for p in video.demux() if p.size):
            extension = struct.pack("4B4B", 0x80, 0, 60, 45, 0x81, 0, 8, 10)  # size; H.264, rate
            length, kind = 32 + len(extension) + packet.size, 0xFD if packet.is_keyframe else 0xFC
            fields = kind, 0, 0, 0, number, length, 0x60420000, 100 * number, len(extension), 0
            header = b"DHAV" + struct.pack("<4B3IH2B", *fields)
            yield header + extension + bytes(packet) + b"dhav" + struct.pack("<I", length)


@pytest.mark.slow
def test_a_directory_of_recorders_files(photo, tmp_path):
    (directory := tmp_path / "in").mkdir()
    encode_still(directory / "a.ASF", photo, "wmv2")
    encode_still(directory / "b.m2ts", photo)
    (directory / "c.dav").write_bytes(
        b"".join(wrap_in_dhav(encode_still(tmp_path / "c.h264", photo)))
    )
    photo.save(directory / "d.jfif")
    for name in "index.xml", "player.exe", ".hidden":
        (directory / name).touch()
    done = yawgate("predict", directory, "--json")
    assert [len(line["heads"]) for line in parse_json_lines(done)] == [1] * 10
    assert "skipped 2 files" in done.stderr and done.stderr.count("\n") == 1


def get_times(stamps):
    return [time for _, time in assign_times(enumerate(stamps), 0.1)]


@given(st.integers(1, 26), st.integers(1, 4), st.sampled_from([-7200, -3, 3, 7200]))
def test_outlying_timestamps_do_not_move_the_clock(start, count, error):
    stamps = 10_000 + np.arange(32) / 10
    stamps[start : start + count] += error
    assert get_times(stamps) == pytest.approx(np.arange(32) / 10)


@pytest.mark.parametrize(
    "stamps, expected",
    [
        ([0, 5, 10, 15, 15.1, 615, 615.1], [0, 5, 10, 15, 15.1, 615, 615.1]),
        ([50, 50.1, 0, 0.1, 0.2], [0, 0.1, 0.2, 0.3, 0.4]),
        ([0, 0.1, 7200], [0, 0.1, 0.2]),
        ([None, 3, None, 3.3], [0, 0.1, 0.2, 0.4]),
    ],
    ids=["sparse frames", "a restart", "a wrong last one", "missing ones"],
)
def test_times(stamps, expected):
    assert get_times(stamps) == pytest.approx(expected)


@given(st.lists(st.none() | st.floats(-1e5, 1e5).map(lambda stamp: round(stamp, 3)), max_size=20))
def test_times_always_increase(stamps):
    assert all(np.diff(get_times(stamps)) > 0)


def test_full_range_video_keeps_its_shadows(tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (16, 1))
    with av.open(tmp_path / "a.mkv", "w") as video:
        stream = video.add_stream("libx264", 10, {"qp": "0"}, width=256, height=16)
        stream.codec_context.color_range = 2
        planes = np.vstack([ramp, np.full((8, 256), 128, np.uint8)])
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.color_range = 2
        video.mux([*stream.encode(frame), *stream.encode()])
    assert (
        np.abs(next(read_video(tmp_path / "a.mkv")).to_rgb()[..., 1] - ramp.astype(int)).max() < 3
    )


@pytest.mark.parametrize("transfer, white", [(16, 0.58), (18, 0.75)], ids=["PQ", "HLG"])
def test_hdr_reference_levels_are_tone_mapped(tmp_path, transfer, white):
    """BT.2408 puts diffuse white at 58% or 75% of the signal, and an 18% grey card at 38%."""
    luma = np.repeat(np.uint16(64 + 876 * np.array([0, 0.38, white, 1])), 16)
    planes = np.vstack([np.tile(luma, (16, 1)), np.full((8, 64), 512, np.uint16)])
    with av.open(tmp_path / "a.mkv", "w") as video:
        stream = video.add_stream("ffv1", 10, width=64, height=16, pix_fmt="yuv420p10le")
        frame = av.VideoFrame(64, 16, "yuv420p10le")
        for plane, values in zip(frame.planes, np.split(planes, [16, 20]), strict=True):
            plane.update(values.tobytes())
        stream.codec_context.color_trc = frame.color_trc = transfer
        video.mux([*stream.encode(frame), *stream.encode()])
    levels = next(read_video(tmp_path / "a.mkv")).to_rgb()[8, 8::16, 1]
    assert levels.tolist() == pytest.approx([0, 109, 250, 255], abs=4)
