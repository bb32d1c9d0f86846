"""Labels for the frames of a turn, from predictions and keyframes."""

import numpy as np
import pytest
from training_data import VIEWS

from yawgate.geometry import wrap_angle
from yawgate_train.data.tables import Turn
from yawgate_train.data.turn_labels import estimate_turn_yaws

FRAMES = np.arange(0, 300, 3)
TRUE_YAWS = 180 - 180 * np.cos(np.pi * FRAMES / 300)
"""A turn that starts and stops slowly, with its key views at frames 0, 100, 150 and 200."""


def compute_errors(yaws, spreads, keyframes=(0, 100, 150, 200), direction=1):
    turn = Turn(
        None, None, "a", "train", (), dict(zip(VIEWS, keyframes, strict=True)), direction, None
    )
    labels = estimate_turn_yaws(turn, FRAMES, wrap_angle(direction * yaws), spreads + 0 * yaws)
    return direction * labels - TRUE_YAWS


@pytest.mark.parametrize("seed", range(6))
def test_labels_tolerate_flips_and_keyframes_three_frames_off(seed):
    rng = np.random.default_rng(seed)
    keyframes = np.maximum([0, 100, 150, 200] + rng.integers(-3, 4, 4), 0)
    yaws = TRUE_YAWS + rng.normal(0, 2, len(FRAMES))
    yaws[rng.integers(len(FRAMES), size=5)] += 180
    errors = compute_errors(yaws, 6, keyframes, (-1) ** seed)
    assert np.abs(errors).mean() < 1.2 and abs(errors[TRUE_YAWS < 60].mean()) < 1


def test_keyframes_correct_biased_predictions():
    errors = compute_errors(TRUE_YAWS + 20, 6)
    assert errors.min() > 0 and errors.mean() < 6


def test_keyframes_replace_random_predictions():
    is_random = (TRUE_YAWS > 110) & (TRUE_YAWS < 250)
    yaws = np.where(is_random, np.random.default_rng(0).uniform(0, 360, len(FRAMES)), TRUE_YAWS)
    assert np.abs(compute_errors(yaws, np.where(is_random, 90, 6))).mean() < 3
