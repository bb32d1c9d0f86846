"""The `yawgate predict` command."""

import os
import subprocess
import sys

import av
import pytest
from helpers import (
    MODELS,
    ROOT,
    SAMPLES,
    assert_rejected,
    command,
    compute_angle_error,
    parse_json_lines,
    yawgate,
)
from PIL import Image

pytestmark = pytest.mark.slow


@pytest.fixture
def photo_path(photo, tmp_path):
    photo.save(tmp_path / "visitor.JPG", quality=95)
    return tmp_path / "visitor.JPG"


def test_json_has_the_documented_fields(photo_path):
    (line,) = parse_json_lines(yawgate("predict", photo_path, "--json", "--box", "180,130,90,90"))
    assert (line["source"], line["frame"]) == (str(photo_path), 0)
    assert list(line["heads"][0]) == ["box", "yaw", "pitch", "roll", "spread", "score"]
    assert compute_angle_error(line["heads"][0]["yaw"], 31.5) < 10


def test_bad_file_logs_one_line_and_other_files_are_processed(photo_path, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(photo_path.read_bytes()[:4000])
    (tmp_path / "empty.png").touch()
    (tmp_path / "notes.mp4").write_text("no video")
    Image.new("1", (12000, 12000)).save(tmp_path / "huge.png")
    done = yawgate("predict", tmp_path, tmp_path / "absent.jpg")
    causes = ["truncated", "empty", "megapixels", "Invalid data", "No such file"]
    names = ["cut.jpg", "empty.png", "huge.png", "notes.mp4", "absent.jpg"]
    for line, name, cause in zip(done.stderr.splitlines(), names, causes, strict=True):
        assert name in line and cause in line
    assert done.returncode == 1 and "visitor.JPG" in done.stdout


def test_annotations_never_replace_an_input_or_each_other(photo_path, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / photo_path.name).write_bytes(original := photo_path.read_bytes())
    for _ in range(2):
        assert yawgate("predict", tmp_path, "--annotate", tmp_path).returncode == 0
    assert len(list(tmp_path.glob("*.yaw.jpg"))) == 2
    assert photo_path.read_bytes() == original


def test_rotated_video_is_decoded_upright_and_annotated(photo, tmp_path):
    with av.open(str(tmp_path / "phone.mp4"), "w") as video:
        stream = video.add_stream("h264", 10, width=360, height=480)
        stream.set_display_rotation(-90)
        for _ in range(3):
            video.mux(stream.encode(av.VideoFrame.from_image(photo.rotate(90, expand=True))))
        video.mux(stream.encode())
    lines = parse_json_lines(
        yawgate("predict", tmp_path / "phone.mp4", "--json", "--annotate", tmp_path)
    )
    assert [line["frame"] for line in lines] == [0, 1, 2]
    assert compute_angle_error(lines[0]["heads"][0]["yaw"], 31.5) < 10
    with av.open(str(tmp_path / "phone.yaw.mp4")) as video:
        assert [frame.width for frame in video.decode(video=0)] == [480] * 3


def test_exit_statuses(photo_path, tmp_path):
    Image.new("L", (64, 64)).save(tmp_path / "blank.png")
    assert parse_json_lines(yawgate("predict", tmp_path / "blank.png", "--json"))[0]["heads"] == []
    assert_rejected(yawgate("predict", photo_path, "--box", "1,2"), "--box", status=2)
    assert_rejected(yawgate("predict", photo_path, "--csv", "--json"), "not both", status=2)
    assert_rejected(yawgate("predict", photo_path, "--model", photo_path), "not an ONNX model")


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_by_default_it_writes_nothing_and_uses_one_thread(tmp_path):
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}  # CI=true hides telemetry
    arguments = command("predict", SAMPLES / "visits.mp4", "--json")
    with subprocess.Popen(arguments, env=environment, cwd=tmp_path, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        assert len(os.listdir(f"/proc/{run.pid}/task")) == 1
        run.stdout.close()
    assert run.returncode == 0
    assert list(tmp_path.iterdir()) == []


def test_the_runtime_imports_nothing_of_the_extras(photo_path):
    script = "import sys, yawgate; yawgate.Tracker().update(sys.argv[1], 0); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, photo_path], text=True).split()
    assert not {"yawgate_train", "sklearn", "scipy", "onnx", "av", "paho", "torch"} & set(modules)


def test_info_and_bench():
    (info,) = parse_json_lines(
        yawgate("info", "--json", "--model", ROOT / "tests/stored/model-v1.onnx")
    )
    assert (info["format_version"], info["crop_size"], info["centers"]) == (1, [35, 40], 8)
    assert (MODELS / "default.onnx").stat().st_size <= 1_000_000
    (bench,) = parse_json_lines(yawgate("bench", "--json"))
    assert {"crop", "model", "search", "tracked_frame"} <= set(bench["milliseconds"])
    assert {"frames_per_second", "startup_seconds", "peak_memory_mb"} <= set(bench)
