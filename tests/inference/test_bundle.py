"""A model loads the graphs that are stored beside it, and keeps them through a pickle."""

import pickle
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from helpers import FACING, MODELS, ROOT

from yawgate import Estimator, ModelError
from yawgate.inference.model import Model


@pytest.fixture
def model_path(tmp_path):
    return shutil.copy(MODELS / "default.onnx", tmp_path / "mine.onnx")


def save_finder_without_proposals(path):
    finder = onnx.load(MODELS / "finder.onnx")
    (bias,) = (t for t in finder.graph.initializer if t.name == finder.graph.node[-1].input[2])
    values = np.full(bias.dims, -1000, np.float32)
    bias.CopyFrom(onnx.numpy_helper.from_array(values, bias.name))
    onnx.save(finder, path)


def test_proposal_network_beside_a_model_replaces_the_default(model_path, estimator, visits):
    save_finder_without_proposals(model_path.with_name("mine.finder.onnx"))
    custom = Estimator(model_path)
    assert estimator.proposal_network.propose(visits[FACING])
    for copy in custom, pickle.loads(pickle.dumps(custom)):
        assert copy.proposal_network.propose(visits[FACING]) == []


def test_int8_version_beside_a_model_is_loaded(model_path):
    int8_path = shutil.copy(MODELS / "default.int8.onnx", model_path.with_name("mine.int8.onnx"))
    model = Model(model_path)
    assert model.int8.graph is model.companions["int8"]
    assert model.int8.graph == int8_path.read_bytes()


def test_int8_version_of_other_weights_is_not_used(tmp_path):
    path = shutil.copy(ROOT / "tests/stored/model-v1.onnx", tmp_path / "mine.onnx")
    shutil.copy(MODELS / "default.int8.onnx", tmp_path / "mine.int8.onnx")
    model = Model(path)
    assert model.int8 is model


@pytest.mark.parametrize("companion", ["int8", "finder"])
def test_damaged_companion_is_named(model_path, visits, companion):
    model_path.with_name(f"mine.{companion}.onnx").write_bytes(b"not a graph")
    with pytest.raises(ModelError, match=f"{companion} file"):
        Estimator(model_path).estimate(visits[FACING])


def test_unpickling_reuses_the_loaded_model(estimator):
    data = pickle.dumps(estimator)
    assert len(data) < 1000
    assert pickle.loads(data).model is pickle.loads(data).model


def test_importing_yawgate_disables_onnxruntime_telemetry(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    program = "import os, yawgate; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"
