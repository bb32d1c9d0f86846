import pytest
from helpers import DATA, needs_data

from yawgate import Box, Tracker
from yawgate.inference.prediction import PosePrediction
from yawgate.io.video import read_video
from yawgate.tracking.confirmation import Confirmation

USUAL_CONTEXT_LOGIT = 1.0


def measure_confirmation_time(first_score, later_score, speed):
    def create_prediction(score, time):
        return PosePrediction(Box(speed * time, 0, 50, 50), 180, 0, 20, score, (-1, 0))

    confirmation = Confirmation(create_prediction(first_score, 0), found_score=0.94)
    for index in range(150):
        if confirmation.is_confirmed:
            return index / 15
        prediction = create_prediction(later_score, (index + 1) / 15)
        confirmation.update(prediction, 1 / 15, USUAL_CONTEXT_LOGIT)
    return None


def test_clear_head_is_confirmed_on_its_first_frame():
    assert measure_confirmation_time(0.999, 0.999, speed=0) == 0


@pytest.mark.parametrize(("later_score", "speed"), [(0.5, 0), (0.5, 100), (0.97, 0)])
def test_single_high_score_and_low_confidence_scenery_are_not_confirmed(later_score, speed):
    assert measure_confirmation_time(0.99, later_score, speed) is None


def test_low_confidence_head_is_confirmed_after_it_moves():
    assert 0.4 < measure_confirmation_time(0.96, 0.97, speed=100) < 1.5


@pytest.mark.slow
@needs_data
def test_long_hair_from_behind_arrives_within_a_second():
    tracker = Tracker()
    frames = read_video(DATA / "intel/one-by-one-person-detection.mp4")
    arrival = next(frame.time for frame in frames if tracker.update(frame.pixels, frame.time))
    assert 6.2 < arrival < 7.6  # her head is wholly in view from 6.6 s
