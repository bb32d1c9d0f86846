import numpy as np
import pytest
from helpers import SAMPLES, compute_angle_error, read_rows
from training_data import LABELS_TABLE, TURNS_TABLE, resample_turn, write_turns

from yawgate import Estimator
from yawgate.inference.model import Model
from yawgate.io.video import read_video
from yawgate_train.fitting.config import FitConfig
from yawgate_train.fitting.fit import fit_model


@pytest.fixture(scope="session")
def turns():
    return [resample_turn(row) for row in read_rows(TURNS_TABLE)]


@pytest.fixture(scope="session")
def turns_table(tmp_path_factory, turns):
    return write_turns(tmp_path_factory.mktemp("turns"), turns)


@pytest.fixture(scope="session")
def photo_fit():
    return fit_model([LABELS_TABLE], FitConfig())


@pytest.fixture(scope="session")
def measure_errors():
    """A function that returns a model's yaw errors and spreads on a person who is in no fit."""
    rows = [row for row in read_rows(SAMPLES / "truth.csv") if row["video"] == "calibration.mp4"]
    yaws = {int(row["frame"]): float(row["yaw"]) for row in rows[::4]}
    frames = read_video(SAMPLES / "calibration.mp4")
    views = [(f.pixels.copy(), yaws[f.number]) for f in frames if f.number in yaws]

    def measure(model, warp=lambda frame: frame):
        estimate = Estimator(Model(model)).estimate
        rows = [(h.yaw, yaw, h.spread) for frame, yaw in views for h in estimate(warp(frame))[:1]]
        predicted, expected, spreads = np.array(rows).T
        return compute_angle_error(predicted, expected), spreads

    return measure
