"""Converts a fitted RBF mapping to ONNX nodes, and reads its parameters back from a graph."""

from typing import Protocol

import numpy as np
import onnx
from onnx import helper, numpy_helper

from yawgate.geometry import Floats

from ..export.graphs import IR_VERSION, OPSET, GraphBuilder
from .basis import Basis

_PREFIX = "rbf"
"""Of the constants' names, by which `read_parameters` finds them."""


class FittedMapping(Protocol):
    """The attributes of a fitted `RBFMapping`, which imports this module."""

    centers_: Floats
    variances_: Floats
    weights_: Floats
    intercept_: Floats


def get_output_widths(mapping: FittedMapping) -> dict[str, int]:
    """Return the number of columns of each output that `mapping` has."""
    return {"yaw": 1, "point": 2} | ({"pitch": 1} if len(mapping.intercept_) > 2 else {})


def add_activations(graph: GraphBuilder, features: str, basis: Basis) -> str:
    """Add the Gaussian activations of the tensor `features`, and return their name."""
    add = graph.add_node
    # |x|² - 2 x·c + |c|² loses digits in float32 unless x and c are small, so move the origin.
    origin = basis.centers.mean(axis=0, keepdims=True)
    centers = basis.centers - origin
    x = add("Sub", features, graph.add_constant(origin, "origin"))
    norms = np.square(centers).sum(axis=1)
    # The factor is in the weights, because pnnx silently mistranslates a Gemm's `alpha`.
    cross = add("Gemm", x, graph.add_constant(-2 * centers, "scaled_centers"), norms, transB=1)
    # Not ReduceSumSquare, whose form changes with the opset.
    squared = add("Add", cross, add("MatMul", add("Mul", x, x), np.ones_like(origin.T)))
    return add(
        "Exp", add("Mul", squared, graph.add_constant(-0.5 / basis.variances[None], "rates"))
    )


def add_mapping(
    graph: GraphBuilder, features: str, mapping: FittedMapping, names: dict[str, str]
) -> None:
    """Add `mapping`. `names` selects among `yaw`, `point` and `pitch`, and names their tensors."""
    add = graph.add_node
    activations = add_activations(graph, features, Basis(mapping.centers_, mapping.variances_))
    mapped = add("MatMul", activations, graph.add_constant(mapping.weights_, "weights"))
    mapped = add("Add", mapped, graph.add_constant(mapping.intercept_[None], "intercept"))

    def add_slice(start: int, end: int, name: str = "") -> str:
        bounds = (graph.add_constant([value], dtype=np.int64) for value in (start, end, 1))
        return add("Slice", mapped, *bounds, name=name)

    if "point" in names:
        add_slice(0, 2, names["point"])
    if "yaw" in names:
        graph.add_atan2_degrees(add_slice(1, 2), add_slice(0, 1), names["yaw"])
    if "pitch" in names:
        add("Clip", add_slice(2, 3), -90.0, 90.0, name=names["pitch"])


def to_onnx(mapping: FittedMapping) -> onnx.ModelProto:
    """Return a model from `features` to `yaw`, `point` and, if it was fitted, `pitch`."""
    graph, widths = GraphBuilder(_PREFIX), get_output_widths(mapping)
    add_mapping(graph, "features", mapping, {name: name for name in widths})
    features, *outputs = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, width])
        for name, width in ({"features": mapping.centers_.shape[1]} | widths).items()
    )
    return helper.make_model(
        helper.make_graph(graph.nodes, _PREFIX, [features], outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )


def read_parameters(model: onnx.ModelProto) -> tuple[Basis, Floats, Floats]:
    """Return the basis, weights and intercept of the mapping that `to_onnx` put in `model`."""
    stored = {
        tensor.name.removeprefix(f"{_PREFIX}_"): numpy_helper.to_array(tensor).astype(float)
        for tensor in model.graph.initializer
        if tensor.name.startswith(f"{_PREFIX}_")
    }
    # Models from yawgate 0.2 store the centers unscaled, with the factor in `alpha`.
    centers = stored["centers"] if "centers" in stored else stored["scaled_centers"] / -2
    basis = Basis(centers + stored["origin"], -0.5 / stored["rates"].ravel())
    return basis, stored["weights"], stored["intercept"].ravel()
