"""`RBFMapping`: the paper's equations, scikit-learn's conventions, and the ONNX export."""

import numpy as np
import onnx
import pytest
import skl2onnx
from helpers import compute_angle_error
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from yawgate.inference.session import open_session
from yawgate_train import RBFMapping
from yawgate_train.fitting import rbf_onnx


def make_ring(count, dimensions=12, seed=0):
    random = np.random.default_rng(seed)
    yaw = random.uniform(-180, 180, count)
    points = np.column_stack([np.cos(np.radians(yaw)), np.sin(np.radians(yaw))])
    mixing = np.random.default_rng(9).normal(0, 40, (2, dimensions))
    return (128 + points @ mixing + random.normal(0, 1, (count, dimensions))).astype("f"), yaw


def run_skl2onnx(model, features, **options):
    """Return each output of the graph that skl2onnx makes, by name and in order."""
    graph = skl2onnx.to_onnx(model, features[:1], **options)
    onnx.checker.check_model(graph, full_check=True)
    outputs = open_session(graph.SerializeToString()).run(None, {"X": features})
    return {output.name: value for output, value in zip(graph.graph.output, outputs, strict=True)}


def predict_with_onnx(mapping, features):
    session = open_session(rbf_onnx.to_onnx(mapping).SerializeToString())
    return session.run(["yaw"], {"features": features})[0][:, 0]


def test_fit_solves_the_papers_equations():
    features, yaw = make_ring(5000)
    mapping = RBFMapping().fit(features, yaw)
    squared = np.square(features[:, None] - mapping.centers_).sum(axis=2)
    cluster = squared.argmin(axis=1)
    assert mapping.variances_ == pytest.approx(
        [squared[cluster == k, k].mean() for k in range(8)], rel=1e-3
    )
    basis = np.column_stack([np.exp(-squared / (2 * mapping.variances_)), np.ones(5000)])
    circle = np.column_stack([np.cos(np.radians(yaw)), np.sin(np.radians(yaw))])
    assert mapping.transform(features) == pytest.approx(
        basis @ np.linalg.lstsq(basis, circle)[0], abs=1e-6
    )


@pytest.mark.parametrize(("centers", "dimensions"), [(8, 1400), (64, 12), (256, 12)])
def test_the_export_agrees_to_a_hundredth_of_a_degree(centers, dimensions):
    mapping = RBFMapping(centers).fit(*make_ring(1500, dimensions))
    features, yaw = make_ring(500, dimensions, seed=1)
    assert (
        compute_angle_error(predict_with_onnx(mapping, features), mapping.predict(features)).max()
        < 0.01
    )
    assert mapping.score(features, yaw) > -8


@pytest.mark.parametrize(
    ("point", "yaw"),
    [
        *zip(
            [(1, 0), (0, 1), (-1, 0), (0, -1), (0, 0), (-1, 1)],
            [0, 90, 180, -90, 0, 135],
            strict=True,
        ),
        *(((-1, tiny), 180) for tiny in (-0.0, 1e-9, -1e-9)),
        ((-1, -1e-3), -179.9427),
    ],
)
def test_yaw_is_decoded_on_the_axes_and_at_the_wraparound(point, yaw):
    features, labels = make_ring(50)
    mapping = RBFMapping().fit(features, labels)
    mapping.weights_[:], mapping.intercept_[:] = 0, point
    assert predict_with_onnx(mapping, features) == pytest.approx(yaw, abs=0.01)
    assert compute_angle_error(mapping.predict(features), yaw).max() < 0.01


def test_mapping_in_a_pipeline_learns_pitch():
    features, yaw = make_ring(800)
    pipeline = clone(make_pipeline(PCA(2), RBFMapping(24, 2))).fit(
        features, np.column_stack([yaw, 0 * yaw + 20])
    )
    assert pipeline[1].compute_outputs(pipeline[0].transform(features))[:, 2] == pytest.approx(
        20, abs=0.1
    )
    outputs = run_skl2onnx(pipeline, features)
    assert list(outputs) == ["yaw", "point", "pitch"]
    assert compute_angle_error(outputs["yaw"][:, 0], pipeline.predict(features)).max() < 0.01
    assert outputs["pitch"] == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize("opset", [None, 11, 13, 18])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_skl2onnx_converts_it_at_any_opset_and_type(opset, dtype):
    features, yaw = make_ring(200)
    features = features.astype(dtype)
    mapping = RBFMapping().fit(features, yaw)
    outputs = run_skl2onnx(mapping, features, target_opset=opset)
    assert compute_angle_error(outputs["yaw"][:, 0], mapping.predict(features)).max() < 0.01
    assert outputs["point"] == pytest.approx(mapping.transform(features), abs=1e-4)


def test_final_types_rename_the_yaw():
    features, yaw = make_ring(200)
    mapping = RBFMapping().fit(features, yaw)
    (angle,) = run_skl2onnx(mapping, features, final_types=[("angle", None)]).values()
    assert compute_angle_error(angle[:, 0], mapping.predict(features)).max() < 0.01


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), RBFMapping(), Ridge()],
        [RBFMapping(), StandardScaler(), RBFMapping(12)],
        [make_union(RBFMapping(), PCA(1)), Ridge()],
    ],
)
def test_skl2onnx_converts_it_in_the_middle_of_a_pipeline(steps, dtype):
    features, yaw = make_ring(200)
    features = features.astype(dtype)
    pipeline = clone(make_pipeline(*steps)).fit(features, np.round(yaw / 90).astype(int) * 90)
    first, *_ = run_skl2onnx(pipeline, features).values()
    assert compute_angle_error(first.ravel(), pipeline.predict(features)).max() < 0.02


@pytest.mark.slow
def test_mapping_passes_scikit_learn_estimator_checks():
    check_estimator(RBFMapping(), on_skip=None)


def test_rows_with_zero_weight_are_ignored():
    features, yaw = make_ring(400)
    is_corrupted = np.arange(400) % 2 == 0
    mapping = RBFMapping(16, 2).fit(features, yaw + 90 * is_corrupted, sample_weight=~is_corrupted)
    clean = RBFMapping(16, 2).fit(features[~is_corrupted], yaw[~is_corrupted])
    assert compute_angle_error(mapping.predict(features), clean.predict(features)).max() < 1e-6


def test_parameters_are_read_back_from_a_graph():
    features, yaw = make_ring(200)
    mapping = RBFMapping().fit(features, yaw)
    restored = RBFMapping.from_parameters(*rbf_onnx.read_parameters(rbf_onnx.to_onnx(mapping)))
    assert restored.transform(features) == pytest.approx(mapping.transform(features), abs=1e-4)
