import json

import numpy as np
import pytest
from helpers import ROOT, head
from hypothesis import given
from hypothesis import strategies as st
from visitors import FRAME_SIZE, Camera, compute_yaw_error, record_turn

from yawgate import Box, Calibration, CalibrationError, InputError, Tracker
from yawgate.calibration.lens import Lens
from yawgate.geometry import compute_nose_vector, wrap_angle

positions = st.floats(-1, 1)


@given(st.floats(10, 120), st.floats(-60, 60), st.floats(-180, 180), positions, positions)
def test_given_angles_invert_a_rectilinear_camera_at_every_position(fov, tilt, yaw, x, y):
    camera, calibration = Camera(20, tilt, fov=fov), Calibration.from_angles(20, tilt, fov=fov)
    door_yaw, door_pitch = calibration.to_door(camera.view_head(yaw, -12, x, y), FRAME_SIZE)
    assert (wrap_angle(door_yaw - yaw), door_pitch) == pytest.approx((0, -12), abs=1e-4)


@given(st.floats(10, 180), positions, positions)
def test_the_correction_is_a_rotation(fov, x, y):
    noses = np.eye(3)
    rotation = np.array(Lens.from_fov(fov).rotate_to_axis(*noses, np.full(3, x), np.full(3, y)))
    assert rotation @ rotation.T == pytest.approx(np.eye(3), abs=1e-6)
    assert np.linalg.det(rotation) == pytest.approx(1)


@pytest.mark.parametrize("fov", [60, 140, 180])
def test_the_edge_of_the_frame_is_half_the_field_of_view(fov):
    nose = Lens.from_fov(fov).rotate_to_axis(1.0, 0.0, 0.0, 1.0, 0.0)
    assert nose == pytest.approx(compute_nose_vector(-fov / 2, 0), abs=1e-6)


@pytest.mark.parametrize("turn_x", [0.0, 0.4])
def test_a_turn_with_a_field_of_view_holds_across_the_frame(tracker, turn_x):
    camera = Camera(15, 30, fov=110)
    calibration = record_turn(tracker, camera, 110, turn_x).finish()
    assert calibration.report["side_angle"]["degrees"] == pytest.approx(15, abs=1)
    assert max(compute_yaw_error(calibration, camera, angle) for angle in (-45, 0, 45)) < 1


def test_without_a_field_of_view_the_position_has_no_effect():
    calibration, moved = Calibration.from_angles(20, 30), head(10, -20)
    moved.box = Box(500, 10, 80, 80)
    assert calibration.to_door(moved, FRAME_SIZE) == calibration.to_door(head(10, -20))


def test_the_tracker_corrects_heads_by_their_position(estimator, visits):
    tracker = Tracker(estimator, Calibration.from_angles(0, 0, fov=110))
    for index in range(80, 91):  # cropped, so that the visitor is off center
        heads = tracker.update(visits[index][:320, :320], index / 15)
    (visitor,) = heads
    line_of_sight = np.arctan((visitor.box.center[0] / 160 - 1) * np.tan(np.radians(55)))
    assert visitor.yaw - visitor.door_yaw == pytest.approx(np.degrees(line_of_sight), abs=2)


def test_a_field_of_view_needs_the_frame_size():
    with pytest.raises(InputError, match="frame_size"):
        Calibration.from_angles(0, 0, fov=90).to_door(head(0))


@pytest.mark.parametrize("fov", [0, 181, float("nan"), "90"])
def test_an_invalid_field_of_view_is_rejected(fov):
    with pytest.raises(InputError, match="fov must be from 10 to 180"):
        Calibration.from_angles(0, 0, fov=fov)


@pytest.mark.parametrize(("fov", "version"), [(None, 1), (150, 2)])
def test_only_a_calibration_with_a_lens_is_saved_as_format_2(tmp_path, fov, version):
    calibration, path = Calibration.from_angles(5, 10, fov=fov), tmp_path / "site.json"
    calibration.save(path)
    assert json.loads(path.read_text())["format_version"] == version
    assert Calibration.load(path) == calibration


def test_the_stored_format_2_keeps_its_meaning():
    calibration = Calibration.load(ROOT / "tests/stored/site-v2.json")
    assert calibration.to_door(head(30, -10), FRAME_SIZE) == pytest.approx(
        (62.102, -19.044), abs=0.01
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"fov": 500}, "fov"), ({"fov": "n/a"}, "fov"), ({"fov": 180, "projection": 1}, "projection")],
)
def test_a_damaged_lens_is_named(tmp_path, change, cause):
    fields = json.loads(Calibration.from_angles(0, 0, fov=90).to_json())
    (tmp_path / "site.json").write_text(json.dumps(fields | change))
    with pytest.raises(CalibrationError, match=f"damaged: {cause}"):
        Calibration.load(tmp_path / "site.json")
