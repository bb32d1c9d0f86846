"""From images to features, and from a user's own mapping to a model."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
from helpers import SAMPLES, compute_angle_error, read_rows
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from yawgate import Estimator, InputError
from yawgate.inference.model import Model
from yawgate.io.images import to_pixels
from yawgate_train import Encoder, RBFMapping, save_model
from yawgate_train.export.graphs import serialize_with_checksum
from yawgate_train.fitting.config import FitConfig
from yawgate_train.fitting.fit import fit_model

pytestmark = pytest.mark.slow

ROWS = read_rows(SAMPLES / "heads/labels.csv")
YAW, PITCH = (np.array([float(row[name]) for row in ROWS]) for name in ("yaw", "pitch"))
HELD_OUT = np.array([row["person"] == ROWS[0]["person"] for row in ROWS])
BOXES = [[float(row[name]) for name in "xywh"] for row in ROWS]


@pytest.fixture(scope="module")
def images():
    sheets = {name: to_pixels(SAMPLES / "heads" / name) for name in {row["image"] for row in ROWS}}
    return [sheets[row["image"]] for row in ROWS]


@pytest.fixture(scope="module")
def features(images):
    return Encoder().features(images, BOXES)


@pytest.mark.parametrize(
    ("mapping", "angles"),
    [
        (RBFMapping(24, 4, 1e-5), YAW),
        (make_pipeline(StandardScaler(with_std=False), PCA(3), RBFMapping(24, 4, 1e-5)), YAW),
        (make_pipeline(PCA(3), RBFMapping(24, 4, 1e-5)), np.column_stack([YAW, PITCH])),
    ],
)
def test_custom_mapping_is_saved_as_a_model(tmp_path, images, features, mapping, angles):
    found = np.isfinite(features[:, 0])
    train, test = found & ~HELD_OUT, found & HELD_OUT
    angles = angles + (angles.ndim == 1) * 40  # the user's own zero
    mapping.fit(features[train], angles[train])
    save_model(mapping, tmp_path / "m.onnx", features[test], angles[test])
    estimator = Estimator(tmp_path / "m.onnx")
    assert estimator.model.int8 is not estimator.model
    assert "person_salt" in estimator.model.metadata["trained_on"]
    heads = [estimator.estimate(images[i], BOXES[i])[0] for i in np.flatnonzero(test)]
    yaws, pitches, spreads = np.array([(head.yaw, head.pitch, head.spread) for head in heads]).T
    errors = compute_angle_error(yaws, np.column_stack([angles])[test, 0])
    assert np.median(compute_angle_error(yaws, mapping.predict(features[test]))) < 2.5
    assert errors.mean() < 10 and (errors <= spreads).mean() >= 0.85
    assert np.abs(pitches - PITCH[test]).mean() < 10


def test_unsupported_mapping_is_rejected(tmp_path, features):
    found = np.isfinite(features[:, 0])
    X, y = features[found], YAW[found]
    cases = {
        "must be linear": (make_pipeline(FunctionTransformer(np.square), RBFMapping()), X),
        "ends in one": (make_pipeline(RBFMapping(), PCA()), X),
        "features": (RBFMapping(), X[:, :5]),
    }
    for cause, (mapping, values) in cases.items():
        with pytest.raises(InputError, match=cause):
            save_model(mapping.fit(values, y), tmp_path / "m.onnx", values, y)
    assert not list(tmp_path.iterdir())


def test_image_without_a_head_has_nan_features(photo):
    rows = Encoder().features([photo, Image.new("L", (200, 200), 128)])
    assert np.isfinite(rows[0]).all() and np.isnan(rows[1]).all()


def test_estimator_and_encoder_pickle_to_worker_processes(estimator, visits):
    frames, encoder = visits[60:100:10], Encoder()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        heads = list(pool.map(estimator.estimate, frames))
        rows = pool.submit(encoder.features, frames).result()
    assert all(heads) and heads == [estimator.estimate(frame) for frame in frames]
    assert np.array_equal(rows, encoder.features(frames))


def test_repeated_fits_keep_the_thresholds_and_int8(tmp_path):
    default, path = Model(), tmp_path / "m.onnx"
    thresholds = replace(default.thresholds, doubtful_spread=33.0)
    metadata = {name: default.metadata[name] for name in ("symmetric", "trained_on")}
    path.write_bytes(
        serialize_with_checksum(
            onnx.load_from_string(default.graph),
            default.cropper,
            thresholds,
            {"int8": default.int8.graph},
            **metadata,
        )
    )
    for _ in range(2):
        path.write_bytes(fit_model([SAMPLES / "heads/labels.csv"], FitConfig(encoder=path)).model)
        model = Model(path)
        assert model.thresholds == model.int8.thresholds == thresholds and model.int8 is not model
