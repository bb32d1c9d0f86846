"""A fit estimates the camera's distortion, and its model undoes it."""

import subprocess

import numpy as np
import onnx
import pytest
from helpers import compute_angle_error, yawgate_train
from PIL import Image
from scipy.ndimage import map_coordinates
from training_data import LABELS_TABLE, STORED_MODEL, write_turns

from yawgate import Estimator
from yawgate.inference.model import Model
from yawgate_train import Encoder
from yawgate_train.export.graphs import GraphBuilder
from yawgate_train.fitting.assembly import serialize_model
from yawgate_train.fitting.config import FitConfig
from yawgate_train.fitting.distortion import Distortion, prepend_undistortion
from yawgate_train.fitting.fit import fit_model

pytestmark = pytest.mark.slow

DISTORTION = Distortion(0.2, 0.3, -0.1, 0.2)


def stretch(frame):
    height, width = frame.shape
    box = 0.22 * width, 0, 0.78 * width, height
    return np.array(Image.fromarray(frame).resize((width, height), box=box))


def apply_keystone(frame):
    """Shrink the frame towards the bottom, as a camera close above the head does."""
    y, x = np.indices(frame.shape)
    depth = 1 + (y - 100) / 175
    sources = 100 + (y - 100) * depth, 180 + (x - 180) * depth
    return map_coordinates(frame, sources, order=1, mode="nearest")


@pytest.fixture(scope="module")
def crops(estimator, visits):
    frames = visits[60:96:3]
    return np.array([estimator.model.cropper(f, estimator.estimate(f)[0].box) for f in frames])


def test_stretch_is_estimated_and_undone(tmp_path, turns, measure_errors):
    model, report, _ = fit_model([write_turns(tmp_path, turns, stretch)], FitConfig())
    assert np.exp(report.distortion.stretch) == pytest.approx(1 / 0.56, rel=0.2)
    assert report.distortion == Distortion(stretch=report.distortion.stretch)
    assert "too wide" in str(report) and Model(model).metadata["lens"]["stretch"] > 0
    assert report.after.error < report.before.error / 2

    def widen(frame):
        return np.repeat(frame, 7, 1)[:, ::4]

    usual, before, after = (
        measure_errors(*case)[0].mean() for case in ([None], [None, widen], [model, widen])
    )
    assert after - usual < (before - usual) / 2


def test_a_keystone_is_found(tmp_path, turns, measure_errors):
    model, report, _ = fit_model([write_turns(tmp_path, turns, apply_keystone)], FitConfig())
    assert -0.45 < report.distortion.keystone < -0.15 and "wider at the crown" in str(report)

    def warp(frame):
        return apply_keystone(frame[84:324, 60:420])  # the head is then where the turns have it

    usual, before, after = (
        measure_errors(*case)[0].mean() for case in ([None], [None, warp], [model, warp])
    )
    assert after - usual < (before - usual) / 2


def test_graph_resamples_as_the_search_does(estimator, crops):
    model = prepend_undistortion(DISTORTION, Encoder()).model
    (expected,) = estimator.model.run(DISTORTION.undistort(crops), ["yaw"])
    assert (
        compute_angle_error(model.run(crops, ["yaw"])[0], expected).max() < 1
        and not model.symmetric
    )
    x1, x2 = model.int8.run(crops, ["point"])[0].T
    assert model.int8 is not model
    assert np.median(compute_angle_error(np.degrees(np.arctan2(x2, x1)), expected[:, 0])) < 2
    assert prepend_undistortion(DISTORTION, Encoder(model)).model.outputs == model.outputs


def test_roll_passes_through_a_fit_and_stays_that_of_the_image(tmp_path, photo, crops):
    stored, graph = Model(STORED_MODEL), GraphBuilder("test")
    graph.merge_model(onnx.load_from_string(stored.graph))
    graph.add_node("Add", graph.add_node("Mul", "score", [0.0]), [10.0], name="roll")
    metadata = {name: stored.metadata[name] for name in ("symmetric", "trained_on")}
    metadata["symmetric"] = False  # or the mirror image would cancel a constant roll
    outputs, width = [*stored.outputs, "roll"], Encoder(stored).mapping.n_features_in_
    path = tmp_path / "roll.onnx"
    path.write_bytes(serialize_model(graph, outputs, stored.cropper, width, stored, **metadata))

    fitted = Model(fit_model([LABELS_TABLE], FitConfig(encoder=path)).model)
    assert Estimator(fitted).estimate(photo)[0].roll == pytest.approx(10)
    right, down = DISTORTION.to_matrix() @ [np.sin(np.radians(10)), -np.cos(np.radians(10))]
    (roll,) = prepend_undistortion(DISTORTION, Encoder(fitted)).model.run(crops, ["roll"])
    assert roll == pytest.approx(np.degrees(np.arctan2(right, -down)), abs=1)


@pytest.mark.compiler
def test_model_with_undistortion_exports_as_c(tmp_path):
    (tmp_path / "m.onnx").write_bytes(prepend_undistortion(DISTORTION, Encoder()).model.graph)
    assert yawgate_train("export", tmp_path / "m.onnx", "--c", tmp_path / "c").returncode == 0
    subprocess.run("cc -I. *.c -lm", shell=True, cwd=tmp_path / "c", check=True)
    assert subprocess.check_output([tmp_path / "c/a.out"]).startswith(b"OK")
