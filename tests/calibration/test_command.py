"""yawgate calibrate"""

import json
import shutil
import threading

import numpy as np
import pytest
from helpers import (
    MODELS,
    SAMPLES,
    assert_rejected,
    compute_angle_error,
    parse_json_lines,
    read_rows,
    yawgate,
)
from PIL import Image
from visitors import Camera, compute_yaw_error

from yawgate import Calibration, CalibrationError, DoorConfig, Estimator, InputError, Tracker
from yawgate.calibration.visit_calibrator import TARGET_VISITS
from yawgate.io.video import read_video
from yawgate.service import calibration as service
from yawgate.sources.base import NoFrame, Source

pytestmark = pytest.mark.slow
TURN, VISITS = SAMPLES / "calibration.mp4", SAMPLES / "visits.mp4"
CONFIG = DoorConfig(source="camera")


def test_a_turn_is_calibrated_and_used_by_watch(tmp_path):
    site, plot = tmp_path / "site.json", tmp_path / "fit.png"
    (report,) = parse_json_lines(yawgate("calibrate", TURN, "-o", site, "--plot", plot, "--json"))
    assert report["side_angle"]["degrees"] == pytest.approx(10, abs=5)
    assert Image.open(plot).size == (800, 800)

    watch = "watch", VISITS, "--calibration", site
    frames = [
        line for line in parse_json_lines(yawgate(*watch, "--frames", "--json")) if "heads" in line
    ]
    rows = [r for r in read_rows(SAMPLES / "truth.csv") if r["video"] == "visits.mp4"][10:100]
    errors = [
        compute_angle_error(frames[int(r["frame"])]["heads"][0]["door_yaw"], float(r["door_yaw"]))
        for r in rows
    ]
    assert np.mean(errors) < 6

    before = site.read_bytes()
    assert yawgate("calibrate", VISITS, "-o", site).returncode == 1
    assert site.read_bytes() == before
    assert_rejected(yawgate(*watch, "--model", MODELS / "paper.onnx"), "another model")
    assert_rejected(yawgate(*watch, "--mirror"), "mirror off")


def test_given_angles_are_compatible_with_any_model(tmp_path):
    site = tmp_path / "site.json"
    angles = "--side-angle", -15, "--tilt", 40, "--fov", 110
    result = yawgate("calibrate", *angles, "--mirror", "-o", site)
    assert result.returncode == 0 and "-15.0" in result.stdout and "110.0" in result.stdout
    tracker = Tracker(Estimator(MODELS / "paper.onnx"), site, mirror=True)
    assert compute_yaw_error(tracker.calibration, Camera(-15, 40, fov=110), 45) < 1e-6
    assert_rejected(yawgate("calibrate", "--tilt", "nan", "-o", site), "from -65 to 65")
    assert_rejected(yawgate("calibrate", "a.mp4", "--tilt", 5, "-o", site), "no source", status=2)


def test_visits_are_pooled_over_a_directory_with_an_unreadable_file(tmp_path):
    site, plot, directory = tmp_path / "site.json", tmp_path / "fit.png", tmp_path / "recordings"
    directory.mkdir()
    shutil.copy(VISITS, directory / "monday.mp4")
    (directory / "empty.mp4").touch()
    result = yawgate("calibrate", "--from-visits", directory, VISITS, "-o", site, "--plot", plot)
    assert result.returncode == 0 and "empty.mp4" in result.stderr
    calibration = Calibration.load(site)
    assert calibration.report["visitors"] == 4 and Image.open(plot).size == (800, 800)
    assert compute_yaw_error(calibration, Camera(10, 8)) < 5


def test_too_few_visitors_write_nothing(tmp_path):
    result = yawgate("calibrate", "--from-visits", TURN, "-o", tmp_path / "site.json")
    assert_rejected(result, "1 seen, 2 needed")
    assert not list(tmp_path.iterdir())


def test_the_door_file_gives_the_source_and_orientation_but_not_its_calibration(tmp_path):
    door, site = tmp_path / "door.toml", tmp_path / "site.json"
    door.write_text(f'source = {json.dumps(str(VISITS))}\nmirror = true\ncalibration = "site.json"')
    (report,) = parse_json_lines(
        yawgate("calibrate", "--from-visits", "--config", door, "-o", site, "--json")
    )
    assert report["side_angle"]["degrees"] == pytest.approx(-10, abs=5)
    assert Calibration.load(site).mirror


@pytest.mark.parametrize("option", ["-o", "--plot"])
@pytest.mark.parametrize("name", ["door.toml", "model.onnx", "link.png"])
def test_no_output_replaces_an_input_or_a_file_of_another_kind(tmp_path, option, name):
    (tmp_path / "door.toml").write_text("max-yaw = 20\n")
    shutil.copy(MODELS / "paper.onnx", tmp_path / "model.onnx")
    (tmp_path / "link.png").hardlink_to(shutil.copy(TURN, tmp_path / "turn.mp4"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    arguments = "turn.mp4", "--model", "model.onnx", "-o", "site.json", option, name
    assert_rejected(yawgate("calibrate", *arguments, cwd=tmp_path), f"cannot write {name}")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.fixture
def play(monkeypatch):
    """Return a function that makes the next source deliver the given items."""

    def set_source(items, live=True):
        source = Source("camera", items)
        source.live = live
        monkeypatch.setattr(service, "open_source", lambda *_, **__: source)

    return set_source


def repeat_visits(count):
    frames = list(read_video(VISITS))
    for index in range(count * len(frames)):
        yield frames[index % len(frames)]._replace(time=index / 15, number=index)


def test_a_live_source_is_read_until_there_are_enough_visitors(play, capsys):
    play(repeat_visits(TARGET_VISITS))
    calibration = service.record_visits(CONFIG, [], None, threading.Event()).finish()
    assert calibration.report["visitors"] == TARGET_VISITS
    assert "facing the door: 3 (" in capsys.readouterr().err


@pytest.mark.parametrize("live", [True, False])
def test_stopping_finishes_a_live_source_and_cancels_a_recording(play, live):
    stop = threading.Event()

    def play_then_stop():
        yield from repeat_visits(1)
        stop.set()
        yield NoFrame(40, None)

    play(play_then_stop(), live)
    if live:
        assert service.record_visits(CONFIG, [], None, stop).finish().report["visitors"] == 2
    else:
        with pytest.raises(CalibrationError, match="stopped"):
            service.record_visits(CONFIG, [], None, stop)


def test_a_live_turn_shows_each_stage(play, capsys):
    play(read_video(TURN))
    assert service.record_turn(CONFIG, None, threading.Event()).turn_seen > 300
    prompts = capsys.readouterr().err
    assert prompts.index("Stand where") < prompts.index("Face the door") < prompts.index("Turn")


def test_a_live_turn_without_frames_times_out_with_the_cause(play):
    play([NoFrame(130, "connection refused")])
    with pytest.raises(InputError, match="connection refused"):
        service.record_turn(CONFIG, None, threading.Event())
