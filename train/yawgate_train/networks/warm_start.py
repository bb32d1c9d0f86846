"""Loads an exported graph back into a trainable network."""

import math
from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError
from onnx.helper import get_node_attr_value
from torch import Tensor

from yawgate.detection.verifier import VERIFIER_CROPPER
from yawgate.errors import ModelError
from yawgate.inference.bundle import read_graph
from yawgate.inference.crop import Cropper

from ..export.graphs import get_constants
from .architectures import (
    CORRECTION,
    LOG_SPREAD,
    LOGIT,
    NOSE,
    ROLL,
    ROLL_UNIT_DEGREES,
    SPREAD_UNIT_DEGREES,
    ConvNet,
    standardize_images,
)

_KERNEL_RMS = 0.07
"""The root mean square at which Muon's steps and its weight decay balance."""


@torch.no_grad()
def load_network(path: Path, cropper: Cropper | None) -> ConvNet:
    """Return the float graph at `path` as a network in evaluation mode, with the graph's layers.

    `cropper` is the encoder's or the verifier's, or None for a proposal network.

    Raises:
        ModelError: The file holds another kind of network.
    """
    try:
        graph = onnx.load_from_string(read_graph(path)).graph
        constants = {name: torch.tensor(array) for name, array in get_constants(graph).items()}
        nodes = [node for node in graph.node if node.op_type in ("Conv", "Gemm")]
        block_count = sum(node.op_type == "Relu" for node in graph.node)
        weights = [
            [constants[name] for name in node.input[1:]] for node in nodes[: block_count + 5]
        ]
        layers = [
            (len(kernel), kernel.shape[2], *(get_node_attr_value(node, a)[0] for a in _ATTRIBUTES))
            for node, (kernel, _) in zip(nodes[:block_count], weights, strict=False)
        ]
        side = graph.input[0].type.tensor_type.shape.dim[-1].dim_value
        if side != (cropper.width if cropper else 0):
            raise ValueError(f"its input is {side} pixels wide")
        network = ConvNet(layers, cropper)
        for block, (kernel, bias) in zip(network.blocks, weights, strict=False):
            block.get_kernel().copy_(kernel)
            block.norm.bias.copy_(bias)
        has_roll = any(output.name == "roll" for output in graph.output)
        _load_readout(network, weights[block_count:], has_roll)
    except (DecodeError, LookupError, RuntimeError, ValueError) as error:
        raise ModelError(f"{path}: not a float model of the network to train") from error
    return network.eval()


_ATTRIBUTES = "strides", "pads"


def _load_readout(network: ConvNet, weights: list[list[Tensor]], has_roll: bool) -> None:
    """`weights` are in the order of `export`. The encoder's features start with the nose."""
    if network.cropper is None:
        columns = [slice(0, 4)]
    elif network.cropper == VERIFIER_CROPPER:
        columns = [LOGIT, CORRECTION]
    else:
        columns = [NOSE, CORRECTION, LOGIT, LOG_SPREAD, *[ROLL] * has_roll]
    for rows, (weight, bias) in zip(columns, weights[: len(columns)], strict=True):
        count, unit = rows.stop - rows.start, ROLL_UNIT_DEGREES if rows == ROLL else 1
        network.readout.weight[rows] = weight[:count].flatten(1) / unit
        network.readout.bias[rows] = bias[:count] / unit
    if LOG_SPREAD in columns:
        network.readout.bias[LOG_SPREAD] -= math.log(SPREAD_UNIT_DEGREES)


@torch.no_grad()
def unfold_batch_norms(network: ConvNet, images: Tensor) -> None:
    """Give a loaded network the batch norms that its export folded away, measured on `images`."""
    x = standardize_images(network.crop_inputs(images))[:, None]
    for block in network.blocks:
        norm = block.norm
        assert norm.running_mean is not None and norm.running_var is not None
        variance, mean = torch.var_mean(block.convolve(x), (0, 2, 3))
        scale = _KERNEL_RMS / block.matrix.square().mean(1).sqrt().clamp(min=1e-6)
        block.matrix.mul_(scale[:, None])
        norm.weight.copy_(variance.sqrt())
        norm.bias.add_(mean)
        norm.running_mean.copy_(mean * scale)
        norm.running_var.copy_(variance * scale**2)
        x = block(x)
