import pickle
from dataclasses import replace

import numpy as np
import pytest
from helpers import DATA, needs_data
from visitors import DAY, FRAME_SIZE, Camera, compute_yaw_error, record_day, simulate_day

from yawgate import Calibration, CalibrationError, Gate, Tracker, VisitCalibrator
from yawgate.io.video import read_video

CAMERA = Camera(side_angle=20, tilt=30)
VISITORS = ["visitor"] * 8
pytestmark = pytest.mark.slow


def assert_recovers_camera(calibration, camera=CAMERA):
    for name in ("side_angle", "tilt"):
        assert calibration.report[name]["degrees"] == pytest.approx(getattr(camera, name), abs=5)
    assert compute_yaw_error(calibration, camera) < 5


def test_simulated_days_give_accurate_angles_and_intervals(tracker):
    errors, covered = [], []
    for seed in range(30):
        camera = Camera(*np.random.default_rng([seed, 1]).uniform([-35, -10, -3], [35, 45, 3]))
        calibration = record_day(tracker, camera, DAY, seed).finish()
        assert calibration.fov is None
        for name in ("side_angle", "tilt"):
            angle, truth = calibration.report[name], getattr(camera, name)
            errors.append(abs(angle["degrees"] - truth))
            covered.append(angle["interval"][0] <= truth <= angle["interval"][1])
    assert np.mean(errors[::2]) < 3 and np.mean(errors[1::2]) < 3
    assert 0.8 < np.mean(covered) < 0.99


@pytest.mark.parametrize("kind", ["passer-by", "poster", "phone", "distant", "bystander"])
def test_a_majority_of_others_does_not_bias_the_calibration(tracker, kind):
    days = (record_day(tracker, CAMERA, VISITORS + [kind] * 10, seed) for seed in range(4))
    reports = [day.finish().report for day in days]
    rows = [(r["side_angle"]["degrees"], r["tilt"]["degrees"], r["visitors"]) for r in reports]
    assert np.mean(rows, axis=0) == pytest.approx([20, 30, len(VISITORS)], abs=3)


def test_the_end_of_a_queue_gives_the_direction(tracker):
    assert_recovers_camera(record_day(tracker, CAMERA, ["queue"] * 8, seed=0).finish())


def test_the_pooled_arcs_give_an_ellipse_that_refines_a_steep_tilt(tracker):
    calibrator = record_day(tracker, Camera(tilt=50), VISITORS * 2, seed=0)
    report = calibrator.finish().report
    assert report["tilt_from_ellipse"]["degrees"] == pytest.approx(50, abs=5)
    assert report["ellipse_weight"] > 0.1 and len(calibrator.points) > 24


@pytest.mark.parametrize(
    ("kinds", "counts"),
    [
        ([], "0 seen, 2 needed"),
        (["visitor"] + ["passer-by"] * 5, "1 seen, 2 needed"),
        (["poster"] * 10, "0 seen, 2 needed"),
        (["phone"] * 8, "0 seen, 2 needed"),
        (["bystander"] * 12, "ambiguous"),
    ],
)
def test_too_few_visitors_are_reported_with_both_counts(tracker, kinds, counts):
    calibrator = record_day(tracker, CAMERA, kinds, seed=0)
    assert calibrator.visit_count < calibrator.required_count and not calibrator.done
    with pytest.raises(CalibrationError, match=counts) as error:
        calibrator.finish()
    assert "--" not in str(error.value) + calibrator.prompt


def feed_day(calibrator, tracker, camera, kinds, start_time=0):
    """Yield after each frame."""
    for heads, time in simulate_day(tracker, camera, kinds, seed=0):
        yield calibrator.update(heads, start_time + time, FRAME_SIZE)


def test_two_equal_groups_are_ambiguous(tracker):
    calibrator = record_day(tracker, Camera(30), VISITORS, seed=1)
    list(feed_day(calibrator, tracker, Camera(-30), VISITORS))
    with pytest.raises(CalibrationError, match="8 seen.*ambiguous"):
        calibrator.finish()


@pytest.mark.parametrize("fov", [None, 110], ids=["estimated", "given"])
def test_a_wide_lens_is_corrected_across_the_frame(tracker, fov):
    camera = replace(CAMERA, fov=110)
    calibration = record_day(tracker, camera, VISITORS * 3, seed=0, fov=fov, max_x=0.7).finish()
    assert calibration.fov == pytest.approx(110, abs=10)
    assert (calibration.report["fov"]["interval"] is None) == (fov is not None)
    left, center, right = (compute_yaw_error(calibration, camera, a) for a in (-45, 0, 45))
    assert (left + right) / 2 - center < 2


def test_visitors_at_several_positions_reveal_no_lens_where_there_is_none(tracker):
    calibration = record_day(tracker, CAMERA, DAY * 2, seed=0, max_x=0.7).finish()
    assert calibration.fov is None
    assert_recovers_camera(calibration)


@pytest.mark.parametrize(
    ("camera", "angles", "expected"),
    [
        (Camera(5, 5), None, None),
        (Camera(0, 40), None, "needs a calibration"),
        (Camera(30, 0), None, "needs a calibration"),
        (CAMERA, (20, 30), None),
        (CAMERA, (-10, 30), "disagrees"),
    ],
)
def test_a_missing_or_wrong_calibration_is_reported_once(tracker, camera, angles, expected):
    calibrator, calibration = VisitCalibrator(tracker), angles and Calibration.from_angles(*angles)
    frames = feed_day(calibrator, tracker, camera, VISITORS + ["phone", "passer-by"])
    warnings = [text for _ in frames if (text := calibrator.check_calibration(calibration))]
    assert [expected in text for text in warnings] == ([True] if expected else [])


def test_a_camera_that_moves_after_a_long_time_is_detected(tracker):
    calibrator = record_day(tracker, CAMERA, VISITORS * 15, seed=1)
    calibration = calibrator.finish()
    assert calibrator.check_calibration(calibration) is None
    frames = feed_day(calibrator, tracker, Camera(-15, 30), VISITORS * 4, start_time=1e6)
    assert any(calibrator.check_calibration(calibration) for _ in frames)


def test_memory_does_not_grow_with_the_visits_or_their_length(tracker):
    calibrator, sizes = VisitCalibrator(None), []
    for day in range(3):
        list(feed_day(calibrator, tracker, CAMERA, ["visitor", "passer-by"] * 100, day * 1e6))
        for index in range(3000):  # one track that never ends
            head = CAMERA.view_head(index * 7, x=np.sin(index / 100))
            calibrator.update([replace(head, id=-1)], day * 1e6 + 1e5 + index / 10, FRAME_SIZE)
        sizes.append(len(pickle.dumps(calibrator)))
    assert max(sizes) < 1.05 * sizes[0] < 1e6


@needs_data
@pytest.mark.parametrize(("site", "side_angle", "tilt"), [("side", 28, 5), ("high", -15, 40)])
def test_a_site_is_calibrated_from_its_visits_alone(estimator, site, side_angle, tilt):
    frames, tracker = list(read_video(DATA / "sites" / site / "visits.mp4")), Tracker(estimator)
    calibrator = VisitCalibrator(tracker)
    for frame in frames:
        calibrator.update(tracker.update(frame.pixels, frame.time), frame.time)
    calibration = calibrator.finish()
    assert compute_yaw_error(calibration, Camera(side_angle, tilt)) < 7
    tracker, gate = Tracker(estimator, calibration), Gate()
    events = [e for f in frames for e in gate.update(tracker.update(f.pixels, f.time), f.time)]
    arrivals = [event.id for event in events if event.event == "arrived"]
    assert [event.id for event in events if event.event == "facing"] == arrivals[::2]
