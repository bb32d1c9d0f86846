"""Files that users stored with a released version must keep opening, and mean the same."""

import numpy as np
import pytest
from helpers import FACING, ROOT, head

from yawgate import Calibration, Estimator, Tracker

STORED = ROOT / "tests" / "stored"


def test_format_1():
    estimator = Estimator(STORED / "model-v1.onnx")
    crop = (np.arange(40 * 35) % 251).astype(np.uint8).reshape(1, 40, 35)
    assert estimator.model.run(crop, ["yaw"])[0].item() == pytest.approx(-0.492, abs=0.01)
    calibration = Calibration.load(STORED / "site-v1.json")
    assert Tracker(estimator, calibration).calibration == calibration
    assert calibration.to_door(head(30, -10)) == pytest.approx((21.211, -7.013), abs=0.01)


def test_a_calibration_made_with_a_released_default_model(visits):
    """On the sample camera, which sees a visitor who faces the door at a yaw of 10."""
    (found,) = Tracker(calibration=STORED / "site-default-v1.json").update(visits[FACING], 0)
    assert found.yaw - found.door_yaw == pytest.approx(10, abs=3)


def test_a_format_1_model_gets_the_thresholds_that_it_was_used_with():
    thresholds = Estimator(STORED / "model-v1.onnx").model.thresholds
    assert (thresholds.found_score, thresholds.doubtful_spread) == (0.97, 14)


def test_model_format_2_gives_its_released_pose_and_no_roll(visits):
    (found,) = Estimator(STORED / "model-v2.onnx").estimate(visits[FACING], (170, 120, 106, 106))
    assert (found.yaw, found.pitch) == pytest.approx((10.95, -11.86), abs=0.5)
    assert found.roll is None
