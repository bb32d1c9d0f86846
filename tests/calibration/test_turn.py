from dataclasses import replace

import numpy as np
import pytest
from helpers import (
    compute_angle_error,
    head,
)

from yawgate import Calibration, CalibrationError, Calibrator

STILL = [0] * 30
FULL = STILL + list(range(0, 360, 2))
LEFT_AND_RIGHT = STILL + list(90 * np.sin(np.linspace(0, 2 * np.pi, 150)))


def view_head(door_yaw, tilt, side, nod=0, bias=(0, 0)):
    """Return what an exact model predicts, from a camera that looks down by `tilt`."""
    turn, tilt, nod = np.radians([door_yaw + side, tilt, nod])
    ahead, right, up = np.cos(nod) * np.cos(turn), np.cos(nod) * np.sin(turn), np.sin(nod)
    toward, up = ahead * np.cos(tilt) + up * np.sin(tilt), up * np.cos(tilt) - ahead * np.sin(tilt)
    point = toward + bias[0], right + bias[1]
    return head(np.degrees(np.arctan2(*point[::-1])), np.degrees(np.arcsin(up)), point=point)


def calibrate_turn(
    tracker,
    turn,
    tilt=0,
    side=0,
    bias=(0, 0),
    outlier_fraction=0,
    people=1,
    distort=lambda head: head,
):
    calibrator, random = Calibrator(tracker), np.random.default_rng(0)
    for index, yaw in enumerate(turn):
        is_outlier = index > 30 and random.random() < outlier_fraction
        sample = view_head(yaw + random.normal(0, 1), tilt, side, 2 * np.sin(index / 7), bias)
        sample = head(random.uniform(-180, 180), 40) if is_outlier else sample
        calibrator.update([distort(sample)] * people, index / 15)
    return calibrator.finish()


def compute_error(calibration, **camera):
    yaws = np.arange(-180, 180, 10)
    return compute_angle_error(
        [calibration.to_door(view_head(y, **camera))[0] for y in yaws], yaws
    ).mean()


@pytest.mark.parametrize("turn", [FULL, LEFT_AND_RIGHT, FULL[:120]], ids=["full", "sides", "half"])
@pytest.mark.parametrize(("tilt", "side"), [(0, 0), (40, -15), (20, 35), (-15, 20)])
def test_a_turn_recovers_the_extrinsics_despite_outliers(tracker, turn, tilt, side):
    calibration = calibrate_turn(tracker, turn, tilt, side, outlier_fraction=0.05)
    for name, truth in (("tilt", tilt), ("side_angle", side)):
        low, high = calibration.report[name]["interval"]
        assert low <= truth <= high and high - low < 20
    assert compute_error(calibration, tilt=tilt, side=side) < 1.5
    assert compute_error(calibration, tilt=tilt, side=side, nod=15) < 2


def test_the_ellipse_corrects_a_biased_model_but_not_an_unbiased_one(tracker):
    camera = {"tilt": 20, "side": 0, "bias": (0.25, -0.2)}
    assert compute_error(calibrate_turn(tracker, FULL, **camera), **camera) < 3
    assert calibrate_turn(tracker, FULL, tilt=20).report["bias_correction"] == 0


@pytest.mark.parametrize("tilt", [30, 50, -35])
def test_the_ellipse_reduces_the_error_of_a_biased_pitch(tracker, tilt):
    def bow_back(head):
        return replace(head, pitch=head.pitch + np.copysign(8, tilt) * (abs(head.yaw) > 90))

    report = calibrate_turn(tracker, FULL, tilt, distort=bow_back).report
    pitch, ellipse, both = (
        abs(report[name]["degrees"] - tilt)
        for name in ("tilt_from_pitch", "tilt_from_ellipse", "tilt")
    )
    assert ellipse < 1 and both < 0.6 * pitch
    assert report["ellipse_weight"] > 0.3 and not report["conflict"]


def test_a_conflict_is_reported_and_widens_the_interval(tracker):
    def normalize_point(head):  # as from a user's model that was fitted without pitches
        return replace(head, point=tuple(np.divide(head.point, np.hypot(*head.point))))

    report = calibrate_turn(tracker, FULL, 40, distort=normalize_point).report
    low, high = report["tilt"]["interval"]
    assert report["conflict"] and report["tilt"]["degrees"] == pytest.approx(40, abs=5)
    assert low < report["tilt_from_ellipse"]["degrees"] < 10 and high > 40


@pytest.mark.parametrize("seed", range(5))
def test_given_angles_invert_their_camera_exactly(seed):
    tilt, side, nod = np.random.default_rng(seed).uniform([-60, -80, -25], [60, 80, 25])
    calibration = Calibration.from_angles(side, tilt)
    assert compute_error(calibration, tilt=tilt, side=side, nod=nod) < 1e-6
    assert calibration.to_door(view_head(70, tilt, side, nod))[1] == pytest.approx(nod)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"turn": STILL + list(range(40))}, "too little turn"),
        ({"turn": FULL, "people": 0}, "nobody was seen"),
        ({"turn": FULL, "people": 2}, "calibrate alone"),
        ({"turn": FULL[30:]}, "stood still"),
    ],
)
def test_an_unusable_recording_gives_advice_without_flags(tracker, options, advice):
    with pytest.raises(CalibrationError, match=advice) as raised:
        calibrate_turn(tracker, **options)
    assert "--" not in str(raised.value)


@pytest.mark.parametrize("has_poster", [False, True], ids=["static installer", "poster"])
def test_a_static_head_is_the_installer_only_if_nobody_else_turns(tracker, has_poster):
    calibrator, poster = Calibrator(tracker), head(-30, id=2, is_static=True)
    frames = [[replace(view_head(yaw, 20, 25), is_static=yaw == 0)] for yaw in FULL]
    if has_poster:
        frames = [[poster]] * 40 + [[poster, view_head(yaw, 20, 25)] for yaw in FULL]
    for index, heads in enumerate(frames):
        calibrator.update(heads, index / 15)
    assert compute_error(calibrator.finish(), tilt=20, side=25) < 1.5
