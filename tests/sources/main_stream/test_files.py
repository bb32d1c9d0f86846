"""Two files of one recording, through `watch`."""

import io
import itertools
import math
import os

import av
import numpy as np
import pytest
from cameras import encode_video
from helpers import SAMPLES, assert_rejected, parse_json_lines, remove_roll, yawgate
from peers import Recogniser, get_warnings
from PIL import Image, ImageOps

pytestmark = pytest.mark.slow
SUB_SIZE = 240, 180
H265 = "libx265", {"preset": "ultrafast", "g": "20", "x265-params": "log-level=none:pools=none"}


@pytest.fixture(scope="module")
def images():
    """The sample clip's first visit, up to just after its `facing`."""
    return decode_images(SAMPLES / "visits.mp4")[30:100]


def decode_images(path):
    with av.open(str(path)) as video:
        return [frame.to_image() for frame in itertools.islice(video.decode(video=0), 100)]


def run_watch(sub, main, *options):
    save_options = "--save-best", sub.parent / "best", "--json"
    done = yawgate("watch", sub, "--picture-source", main, *save_options, *options)
    bests = [line["best"] for line in parse_json_lines(done) if "best" in line]
    assert len(bests) >= 2  # `facing`, and `left` with a frame from several keyframes back
    return bests, get_warnings(done.stderr)


def assert_shows(images, best):
    """The saved frame is the main one of that moment, and the crop is of its visitor."""
    frame = Image.open(best["path"])
    errors = [np.abs(np.asarray(frame, float) - image).mean() for image in images]
    assert abs(np.argmin(errors) - 15 * best["time"]) < 3.5 and min(errors) < 4
    x, y, size, _ = best["picture_box"]
    assert (x, y, size) == pytest.approx((187, 100, 108), abs=12)
    crop, frame = (
        Image.open(best["crop_path"]),
        remove_roll(frame, best["picture_box"], best["head"]),
    )
    # The event's box is rounded, so the crop's corner may be on either side of it.
    corners = itertools.product(
        *((math.floor(edge), math.ceil(edge)) for edge in (x - 0.35 * size, y - 0.35 * size))
    )
    expected = (
        frame.crop((left, top, left + crop.width, top + crop.height)) for left, top in corners
    )
    assert crop.width > 170
    assert min(np.abs(np.asarray(crop, float) - image).mean() for image in expected) < 4


@pytest.mark.parametrize(
    "shrink",
    [
        lambda image: image.resize((220, 180)),
        lambda image: ImageOps.fit(image, (240, 136)),
        lambda image: ImageOps.fit(image, (180, 180)),
        lambda image: ImageOps.pad(image, (320, 180)),
    ],
    ids=["squeezed", "trimmed above and below", "trimmed at the sides", "padded"],
)
def test_streams_of_different_shapes(tmp_path, images, shrink):
    sub = encode_video(tmp_path / "sub.mp4", map(shrink, images))
    bests, warnings = run_watch(sub, encode_video(tmp_path / "main.ts", images))
    assert not warnings
    for best in bests:
        assert_shows(decode_images(tmp_path / "main.ts"), best)


def test_the_last_frame_of_the_main_file_is_searched(tmp_path, images):
    sub = encode_video(tmp_path / "sub.mp4", (image.resize(SUB_SIZE) for image in images))
    facing = run_watch(sub, encode_video(tmp_path / "whole.ts", images))[0][0]
    empty = decode_images(SAMPLES / "visits.mp4")[:1] * round(15 * facing["time"])
    main = encode_video(tmp_path / "main.ts", [*empty, images[len(empty)]])
    assert "picture_box" in run_watch(sub, main)[0][0]


def test_h265_that_runs_late_at_another_rate(tmp_path, images):
    sub = encode_video(tmp_path / "sub.mp4", (image.resize(SUB_SIZE) for image in images))
    late = [image for image in images[:1] * 12 + images for _ in range(2)]
    bests, _ = run_watch(sub, encode_video(tmp_path / "main.mkv", late[::3], *H265, rate=10))
    for best in bests:
        assert best["picture_box"] == pytest.approx(np.multiply(best["head"]["box"], 2), abs=6)


def test_both_are_stretched_rotated_and_mirrored(tmp_path, images):
    stored = [ImageOps.mirror(p).transpose(Image.Transpose.ROTATE_90) for p in images]
    sub = encode_video(tmp_path / "sub.mp4", (image.resize((240, 240)) for image in stored))
    main = encode_video(tmp_path / "main.mp4", (image.resize((280, 480)) for image in stored))
    bests, _ = run_watch(sub, main, "--aspect", "3:4", "--rotate", 90, "--mirror")
    turned = (
        p.resize((360, 480)).transpose(Image.Transpose.ROTATE_270) for p in decode_images(main)
    )
    upright = list(map(ImageOps.mirror, turned))
    for best in bests:
        assert_shows(upright, best)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda images: images[:5] * 14, "does not show the visitor"),
        (lambda images: images[:10], "none of its frames"),
        (lambda images: [p.resize((200, 150)) for p in images], "no larger"),
    ],
    ids=["frozen", "cut short", "swapped"],
)
def test_the_substream_is_used_with_one_warning(tmp_path, images, change, cause):
    sub = encode_video(tmp_path / "sub.mp4", (image.resize(SUB_SIZE) for image in images))
    bests, (warning,) = run_watch(sub, encode_video(tmp_path / "main.mp4", change(images)))
    assert cause in warning and "main.mp4" in warning
    for best in bests:
        assert "picture_box" not in best and Image.open(best["path"]).size == SUB_SIZE


def test_from_door_toml_to_the_recogniser(tmp_path, images):
    encode_video(tmp_path / "sub.mp4", (image.resize(SUB_SIZE) for image in images))
    encode_video(tmp_path / "main.h264", images, rate=15)
    (tmp_path / "door.toml").write_text('source = "sub.mp4"\npicture-source = "main.h264"')
    with Recogniser() as recogniser:
        yawgate("watch", "--config", tmp_path / "door.toml", "--post", recogniser.url)
    request = recogniser.requests[0]
    size = request.event["best"]["picture_box"][2]
    assert Image.open(io.BytesIO(request.jpeg)).width == pytest.approx(1.7 * size, abs=1)


def test_an_invalid_main_stream_is_rejected_and_no_password_is_printed(tmp_path):
    clip, save_options = SAMPLES / "visits.mp4", ("--save-best", tmp_path)
    raw = "-", "--size", "64x48"
    (tmp_path / "notes.txt").write_text("no video")
    for target, arguments, words in [
        (clip, (clip,), "--save-best"),
        ("rtsp://me:hunter2@127.0.0.1/main", (clip, *save_options), "recording"),
        (tmp_path / "notes.txt", (clip, *save_options), "notes.txt"),
        (clip, (*raw, *save_options), "URL"),
        ("rstp://me:hunter2@127.0.0.1/main", (*raw, *save_options), "rtsp"),
    ]:
        environment = os.environ | {"YAWGATE_PICTURE_SOURCE": str(target)}
        done = yawgate("watch", *arguments, env=environment, input=b"")
        assert_rejected(done, words, status=2)
        assert "hunter2" not in done.stderr


def test_annotate_does_not_replace_the_main_file(tmp_path, images):
    content = (main := encode_video(tmp_path / "main.mp4", images[:3])).read_bytes()
    options = "--picture-source", main, "--save-best", tmp_path, "--annotate", main, "--force"
    done = yawgate("watch", SAMPLES / "visits.mp4", *options)
    assert done.returncode and "overwrite" in done.stderr and main.read_bytes() == content
