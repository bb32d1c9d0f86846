"""Builds the files of a portable export: static float graphs that NPU converters accept."""

import io
import json
from collections.abc import Sequence

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from yawgate.detection.verifier import VERIFIER_CROPPER
from yawgate.errors import ModelError
from yawgate.inference.model import Model
from yawgate.inference.session import open_session

from .directory import read_license_files
from .graphs import get_constants
from .partition import TILE_SIZE, fix_input_shape, get_shapes, load_networks, partition_graph
from .samples import generate_crops, generate_tiles


def generate_portable_files(model: Model) -> dict[str, bytes]:
    """Return the contents of each file of the export, by its relative path.

    Each network becomes up to three graphs. `NAME_trunk.onnx` has only convolutions, and is for the
    converter. `NAME_preprocessing.onnx` and `NAME_head.onnx` are the parts that stay on the CPU.

    Raises:
        ModelError: The model has no encoder, and so no convolutions.
    """
    if "score" not in model.outputs:
        raise ModelError(f"{model.name} has no encoder, so it has no convolutions for an NPU")
    files, shapes = read_license_files(), {}
    croppers = {"pose": model.cropper, "verifier": VERIFIER_CROPPER}
    for name, network in load_networks(model).items():
        is_tiled = name == "proposal"
        network = fix_input_shape(network, TILE_SIZE if is_tiled else None)
        preprocessing, trunk, head = partition_graph(network.graph)
        source, features = trunk[0].input[0], trunk[-1].output[0]
        parts = {
            "preprocessing": (preprocessing, network.graph.input[0].name, {source: "input"}),
            "trunk": (trunk, source, {source: "input", features: "output"}),
            "head": (head, features, {features: "output"}),
        }
        for part, (nodes, input_name, new_names) in parts.items():
            if nodes:
                graph = _extract_graph(network, nodes, input_name, new_names)
                files[f"{name}_{part}.onnx"] = graph.SerializeToString()
        images = generate_tiles(*TILE_SIZE) if is_tiled else generate_crops(croppers[name])
        samples = _run_preprocessing(files[f"{name}_preprocessing.onnx"], images)
        np.save(buffer := io.BytesIO(), samples)
        files[f"{name}_samples.npy"] = buffer.getvalue()
        tensor_shapes = get_shapes(network.graph)
        shapes[name] = {"input": tensor_shapes[source], "output": tensor_shapes[features]}
    description = {"model": model.checksum, "trunks": shapes}
    return files | {"portable.json": json.dumps(description, indent=2).encode() + b"\n"}


def _extract_graph(
    network: onnx.ModelProto,
    nodes: Sequence[onnx.NodeProto],
    input_name: str,
    new_names: dict[str, str],
) -> onnx.ModelProto:
    """Return `nodes` as a graph with float32 weights, and its tensors renamed by `new_names`."""
    graph = network.graph
    tensors = {value.name: value for value in (*graph.input, *graph.value_info, *graph.output)}
    written = {name for node in nodes for name in node.output}
    read = {name for node in nodes for name in node.input}
    outputs = [v.name for v in graph.output if v.name in written] or [nodes[-1].output[0]]
    constants = [
        numpy_helper.from_array(v, n) for n, v in get_constants(graph).items() if n in read
    ]
    part = helper.make_graph(
        nodes, "yawgate", [tensors[input_name]], [tensors[name] for name in outputs], constants
    )
    for value in (*part.input, *part.output):
        value.name = new_names.get(value.name, value.name)
    for node in part.node:
        node.input[:] = [new_names.get(name, name) for name in node.input]
        node.output[:] = [new_names.get(name, name) for name in node.output]
    return helper.make_model(
        part,
        opset_imports=network.opset_import,
        ir_version=network.ir_version,
        producer_name="yawgate",
    )


def _run_preprocessing(graph: bytes, images: NDArray[np.uint8]) -> NDArray[np.float32]:
    session = open_session(graph)
    name = session.get_inputs()[0].name
    return np.concatenate([session.run(None, {name: image[None, None]})[0] for image in images])
