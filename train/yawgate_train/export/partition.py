"""Splits a network into its convolution trunk, which an NPU can run, and the parts around it."""

import math
from itertools import takewhile
from typing import NamedTuple

import onnx
from onnx import helper

from yawgate.detection.proposals import CELL
from yawgate.errors import ModelError
from yawgate.inference.model import Model

from .graphs import get_constants

TILE_SIZE = 320, 240
"""The static input of the proposal trunk: the first pyramid level of a 640x480 frame."""
_TRUNK_OPERATORS = "Conv", "Relu", "Add"


class Partition(NamedTuple):
    """A graph's nodes in execution order, without the casts of constants."""

    preprocessing: list[onnx.NodeProto]
    trunk: list[onnx.NodeProto]
    """Empty for a model without an encoder."""
    head: list[onnx.NodeProto]


def load_networks(model: Model) -> dict[str, onnx.ModelProto]:
    """Return the float graphs of the bundle as "pose", "proposal" and "verifier", where present."""
    graphs = {"pose": model.graph}
    if "score" in model.outputs:  # without one, nothing could verify a proposal
        graphs["proposal"] = model.get_network("finder", int8=False)
        graphs["verifier"] = model.get_network("verifier", int8=False)
    return {name: onnx.load_from_string(graph) for name, graph in graphs.items()}


def partition_graph(graph: onnx.GraphProto) -> Partition:
    """Split `graph` at the start and the end of its run of convolution layers."""
    constants = get_constants(graph)
    nodes = [node for node in graph.node if node.output[0] not in constants]
    preprocessing = list(takewhile(lambda node: not is_convolution_layer(node), nodes))
    remaining = nodes[len(preprocessing) :]
    trunk = list(takewhile(lambda node: node.op_type in _TRUNK_OPERATORS, remaining))
    head = remaining[len(trunk) :]
    if any(map(is_convolution_layer, head)):
        raise ModelError(f"cannot export the operator {head[0].op_type} between convolutions")
    return Partition(preprocessing, trunk, head)


def is_convolution_layer(node: onnx.NodeProto) -> bool:
    """Whether `node` is a learned layer. The fixed filters of the edge features have no bias."""
    return node.op_type == "Conv" and len(node.input) == 3


def compute_tile_margin(graph: onnx.GraphProto) -> int:
    """Return how many cells along a tile's edge depend on pixels outside the tile."""
    receptive_field, stride = 1, 1
    for node in filter(is_convolution_layer, graph.node):
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        receptive_field += (attributes.get("kernel_shape", [1])[0] - 1) * stride
        stride *= attributes.get("strides", [1])[0]
    margin = math.ceil((receptive_field - CELL) / 2 / CELL)
    if 2 * margin * CELL >= min(TILE_SIZE):
        raise ModelError(f"the finder's receptive field of {receptive_field} px exceeds a tile")
    return margin


def fix_input_shape(model: onnx.ModelProto, size: tuple[int, int] | None = None) -> onnx.ModelProto:
    """Return a copy with a batch of 1, an input of `size` (width, height), and inferred shapes."""
    model = onnx.load_from_string(model.SerializeToString())
    batch, _, height, width = model.graph.input[0].type.tensor_type.shape.dim
    batch.dim_value = 1
    if size:
        width.dim_value, height.dim_value = size
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(model)


def get_shapes(graph: onnx.GraphProto) -> dict[str, list[int]]:
    """Return the shape of each tensor of a graph from `fix_input_shape`, by name."""
    return {
        value.name: [side.dim_value or 1 for side in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
