"""Post-training int8 quantization. The Python runtime detects and tracks with the result."""

from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from yawgate.inference.session import open_session

from .graphs import GraphBuilder, extract_subgraph, get_constants

_PREFIX = "int8"
"""Of the names of the quantized layers' tensors."""
_MAX_WEIGHT = 63
"""Seven bits: x86 CPUs without VNNI add pairs of products in 16 bits, and would overflow."""
_INPUT_RANGE = 4.0
"""In standard deviations of the image, on either side."""
_CLIP_QUANTILE = 0.99995
"""Of a channel's activations: the few larger ones are clipped, for finer steps in the rest."""
_DROPPED_OUTPUTS = {"yaw", "features"}
"""The runtime computes the angle of `point` itself, which is faster than a dozen nodes."""
_DAMPING = 0.01
"""Of the mean variance. It regularizes the covariance of near-constant inputs."""
_GROUP_WIDTH = 4
"""The first layer's stride. Pixels are packed into channels in such groups, which is faster."""


def quantize_model(model: onnx.ModelProto, images: NDArray[np.uint8]) -> onnx.ModelProto:
    """Return `model` with its Conv and Relu pairs in int8, calibrated on `images` (n, h, w)."""
    nodes = list(model.graph.node)
    stored = get_constants(model.graph)
    relus = [index for index, node in enumerate(nodes) if node.op_type == "Relu"]
    names = [nodes[relus[0] - 1].input[0], *(nodes[index].output[0] for index in relus)]
    activations = _compute_activations(model, names, images)

    graph, unit, zero = GraphBuilder(_PREFIX), np.float32(1), np.uint8(0)

    def constant(value: Any) -> str:
        return graph.add_constant(value, dtype=np.asarray(value).dtype.type)

    steps, origin = np.array([_INPUT_RANGE / 128]), np.uint8(128)
    x = graph.add_node("QuantizeLinear", names[0], steps[0], constant(origin))
    x = graph.add_node("Reshape", x, constant([0, 1, 0, -1, _GROUP_WIDTH]))
    x = graph.add_node("Transpose", graph.add_node("Squeeze", x, constant([1])), perm=[0, 3, 1, 2])
    for index, before, after in zip(relus, activations, activations[1:], strict=False):
        convolution = nodes[index - 1]
        attributes = {a.name: helper.get_attribute_value(a) for a in convolution.attribute}
        kernels, bias = (stored[name].astype(float) for name in convolution.input[1:])
        patches = _extract_patches(before / steps[:, None, None], attributes)
        weights, scales, bias = _round_kernels(kernels * steps[:, None, None], bias, patches)
        if index == relus[0]:
            weights, attributes = _group_kernels(weights, attributes)
        steps = _compute_steps(after)
        inputs = unit, constant(origin), constant(weights), scales / steps, constant(np.int8(0))
        sums = constant(np.round(bias / scales).astype(np.int32))
        x, origin = (
            graph.add_node("QLinearConv", x, *inputs, unit, constant(zero), sums, **attributes),
            zero,
        )
    x = graph.add_node("DequantizeLinear", x, unit, constant(zero))
    graph.add_node("Mul", x, steps[:, None, None], name=names[-1])

    return _replace_layers(model, graph.nodes, graph.constants)


def reuse_quantized_layers(
    model: onnx.ModelProto, quantized: onnx.ModelProto
) -> onnx.ModelProto | None:
    """Return `model` with the int8 layers of `quantized`, a model of the same network.

    A fit leaves the encoder's layers as they are, so it needs no calibration of its own.
    Returns None if `quantized` has no int8 layers, or `model` has not the layers that they replace.
    """
    layers = [
        node
        for node in quantized.graph.node
        if any(name.startswith(f"{_PREFIX}_") for name in node.input)
    ]
    if not layers or all(node.output[0] != layers[-1].output[0] for node in model.graph.node):
        return None
    constants = [t for t in quantized.graph.initializer if t.name.startswith(f"{_PREFIX}_")]
    return _replace_layers(model, layers, constants)


def _replace_layers(
    model: onnx.ModelProto, layers: list[onnx.NodeProto], constants: list[onnx.TensorProto]
) -> onnx.ModelProto:
    """Return a copy in which `layers` compute their last output, without the float layers."""
    result, nodes = deepcopy(model), list(model.graph.node)
    index = [node.output[0] for node in nodes].index(layers[-1].output[0])
    del result.graph.node[:]
    result.graph.node.extend([*nodes[:index], *layers, *nodes[index + 1 :]])
    result.graph.initializer.extend(constants)
    return extract_subgraph(
        result, {output.name for output in model.graph.output} - _DROPPED_OUTPUTS
    )


def _compute_activations(
    model: onnx.ModelProto, names: list[str], images: NDArray[np.uint8]
) -> Any:
    probed = deepcopy(model)
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(probed.SerializeToString())
    return session.run(names, {model.graph.input[0].name: images[:, None]})


def _compute_steps(activations: NDArray[Any]) -> NDArray[Any]:
    """Return each channel's quantization step."""
    largest = np.quantile(activations, _CLIP_QUANTILE, axis=(0, 2, 3))
    return np.asarray(np.maximum(largest, 0.3 * np.median(largest) + 1e-6) / 255)


def _extract_patches(inputs: NDArray[Any], attributes: dict[str, Any]) -> NDArray[Any]:
    """Return a row of inputs for each position of the kernel (im2col)."""
    pad, stride = attributes["pads"][0], attributes["strides"][0]
    padded = np.pad(inputs, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, attributes["kernel_shape"], (2, 3))
    windows = windows[:, :, ::stride, ::stride].transpose(0, 2, 3, 1, 4, 5)
    return np.asarray(
        windows[: 40_000 // windows[0, ..., 0, 0, 0].size].reshape(-1, windows[0, 0, 0].size)
    )


def _round_kernels(
    kernels: NDArray[Any], bias: NDArray[Any], patches: NDArray[Any]
) -> tuple[NDArray[Any], ...]:
    """Return integer kernels, their scales and their bias.

    Each rounding error is compensated by the weights not yet rounded (Frantar et al., GPTQ).
    """
    exact = kernels.reshape(len(kernels), -1)
    scales = np.maximum(np.abs(exact).max(axis=1), 1e-6) / _MAX_WEIGHT
    weights, covariance = exact / scales[:, None], np.cov(patches.T)
    covariance += _DAMPING * (np.diag(covariance).mean() + 1e-6) * np.eye(len(covariance))
    factor = np.linalg.cholesky(np.linalg.inv(covariance)).T
    for i, row in enumerate(factor):
        error = weights[:, i] - weights[:, i].round().clip(-_MAX_WEIGHT, _MAX_WEIGHT)
        weights -= np.outer(error, row / row[i])
    bias = bias + (exact - weights * scales[:, None]) @ patches.mean(axis=0)
    return weights.round().astype(np.int8).reshape(kernels.shape), scales, bias


def _group_kernels(
    kernels: NDArray[Any], attributes: dict[str, Any]
) -> tuple[NDArray[Any], dict[str, Any]]:
    """Return the first layer's kernels and attributes for an input of packed pixel groups."""
    count, _, size, _ = kernels.shape
    pad = attributes["pads"][0]
    wide = np.pad(
        kernels[:, 0], [(0, 0), (0, 0), (_GROUP_WIDTH - pad, 2 * _GROUP_WIDTH + pad - size)]
    )
    grouped = wide.reshape(count, size, 3, _GROUP_WIDTH).transpose(0, 3, 1, 2)
    return grouped, {
        "kernel_shape": [size, 3],
        "strides": [_GROUP_WIDTH, 1],
        "pads": [pad, 1, pad, 1],
    }
