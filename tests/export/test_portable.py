"""The portable graphs, and the C library's engine callback."""

import json

import numpy as np
import onnx
import pytest
from firmware import create_engine, get_box
from helpers import FACING, MODELS, ROOT, compute_angle_error

from yawgate.inference.session import open_session
from yawgate_train.export.command import export

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("portable")
    export(MODELS / "default.onnx", portable_directory=directory)
    return directory


@pytest.fixture(scope="module")
def run_graph(directory):
    sessions = {path.stem: open_session(path.read_bytes()) for path in directory.glob("*.onnx")}

    def run(name, tensor, output=None):
        inputs = {sessions[name].get_inputs()[0].name: tensor}
        return sessions[name].run(output and [output], inputs)[0]

    return run


def test_trunks_are_static_float_convolutions_with_samples(directory, run_graph):
    trunks = json.loads((directory / "portable.json").read_text())["trunks"]
    assert {"pose", "proposal"} <= trunks.keys()
    for name, shapes in trunks.items():
        model = onnx.load(directory / f"{name}_trunk.onnx")
        onnx.checker.check_model(model, full_check=True)
        assert {node.op_type for node in model.graph.node} == {"Conv", "Relu"}
        assert {tensor.data_type for tensor in model.graph.initializer} == {onnx.TensorProto.FLOAT}
        for value in *model.graph.input, *model.graph.output:
            assert [side.dim_value for side in value.type.tensor_type.shape.dim] == shapes[
                value.name
            ]
        samples = np.load(directory / f"{name}_samples.npy")
        assert len(samples) >= 20 and samples.std() == pytest.approx(1, abs=0.1)
        assert list(run_graph(f"{name}_trunk", samples[:1]).shape) == shapes["output"]
    for name in "LICENSE", "NOTICE":
        assert (directory / name).read_bytes() == (ROOT / name).read_bytes()


def test_three_graphs_compose_to_the_model(run_graph, estimator, visits):
    (head,) = estimator.estimate(visits[FACING])
    crop = estimator.model.cropper(visits[FACING], head.box)[None]
    features = run_graph("pose_trunk", run_graph("pose_preprocessing", crop[None]))
    for output in "yaw", "pitch", "score", "correction":
        expected = estimator.model.run(crop, [output])[0]
        assert run_graph("pose_head", features, output) == pytest.approx(expected, abs=1e-3)


@pytest.mark.compiler
@pytest.mark.parametrize("channels_last", [False, True])
def test_engine_gives_the_built_in_results_across_tiles(
    directory, run_graph, firmware, visits, channels_last
):
    def run_trunk(name, tensor):
        output = run_graph(f"{name}_trunk", tensor)
        return output.transpose(0, 2, 3, 1) if channels_last else output

    engine = create_engine(directory, run_trunk, channels_last)
    frame = np.tile(visits[FACING][60:300:3, 100:400:3], (8, 7))  # over two tiles each way
    expected, actual = (
        sorted(firmware.find(frame, engine=e), key=lambda h: (h.box.x // 100, h.box.y))
        for e in (None, engine)
    )
    assert len(actual) == len(expected) > 30
    for a, b in zip(actual, expected, strict=True):
        assert (
            get_box(a) == pytest.approx(get_box(b), abs=1) and compute_angle_error(a.yaw, b.yaw) < 4
        )
    box = get_box(expected[0])
    yaws = [firmware.predict("follow", frame, box, engine=e)[1].yaw for e in (None, engine)]
    assert compute_angle_error(*yaws) < 0.05


@pytest.mark.compiler
@pytest.mark.parametrize("output", [None, np.nan])
def test_engine_failure_is_an_error(directory, firmware, visits, output):
    calls = []
    engine = create_engine(directory, lambda name, _: calls.append(name) or output)
    status, head = firmware.predict("estimate", visits[FACING], (170, 120, 106, 106), engine=engine)
    assert status == 3 and np.isnan(head.yaw)
    assert firmware.find(visits[FACING], engine=engine) == -5
    assert calls == ["pose", "proposal"]
