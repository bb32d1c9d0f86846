"""Converts trained networks to ONNX, and fits the RBF mapping on the encoder's features."""

from typing import NamedTuple

import numpy as np
import onnx
import torch
from sklearn.decomposition import PCA
from torch import Tensor

from yawgate.geometry import Floats, compute_yaw, wrap_angle

from ..export.graphs import GraphBuilder
from ..fitting.rbf import RBFMapping
from ..fitting.rbf_onnx import get_output_widths, to_onnx
from .architectures import (
    CORRECTION,
    LOG_SPREAD,
    LOGIT,
    NOSE,
    ROLL,
    ROLL_UNIT_DEGREES,
    SPREAD_UNIT_DEGREES,
    ConvNet,
)
from .crops import CropSampler
from .dataset import HeadKind, compute_angles

_APPEARANCE_FEATURE_COUNT, _APPEARANCE_SCALE = 13, 0.06
_CENTER_COUNT = 192
_MAX_CORRECTION = 0.7
_MAX_BOX_ERROR = 0.15
"""In box sizes. The mapping is fitted on boxes that are about as exact as converged ones."""
_INEXACT_LABEL_WEIGHT = 0.3


class _Samples(NamedTuple):
    features: Floats
    """The last block's."""
    angles: Floats
    weights: Floats


def export_proposal_network(network: ConvNet) -> onnx.ModelProto:
    graph = GraphBuilder("finder")
    weight, bias = _to_array(network.readout.weight), _to_array(network.readout.bias)
    features = _add_blocks(graph, network, "picture")
    graph.add_node(
        "Conv", features, weight[..., None, None], bias, kernel_shape=[1, 1], name="cells"
    )
    return graph.build_model("picture", [1, "height", "width"], {"cells": [4, "rows", "columns"]})


def export_verifier(network: ConvNet) -> onnx.ModelProto:
    graph = GraphBuilder("verifier")
    weight, bias = _to_array(network.readout.weight), _to_array(network.readout.bias)
    features = graph.add_node("Flatten", _add_blocks(graph, network, "crop"))
    graph.add_node("Gemm", features, weight[LOGIT], bias[LOGIT], transB=1, name="logit")
    correction = graph.add_node("Gemm", features, weight[CORRECTION], bias[CORRECTION], transB=1)
    graph.add_node("Clip", correction, -_MAX_CORRECTION, _MAX_CORRECTION, name="correction")
    return _build_crop_model(graph, network, {"logit": 1, "correction": 3})


def export_encoder(
    network: ConvNet, sampler: CropSampler, held_out_sampler: CropSampler, batch_count: int
) -> tuple[onnx.ModelProto, float]:
    """Return the pose graph and its pitch gain. Held-out people set that and the spread."""
    weight, bias = _to_array(network.readout.weight), _to_array(network.readout.bias)
    samples = _collect_samples(network, sampler, batch_count)
    projection, offset = _fit_feature_projection(samples.features, weight[NOSE], bias[NOSE])
    mapping = RBFMapping(min(_CENTER_COUNT, len(samples.angles) // 8), width_scale=5, ridge=1e-6)
    mapping.fit(samples.features @ projection.T + offset, samples.angles, samples.weights)

    features, angles, _ = _collect_samples(network, held_out_sampler, batch_count // 4 + 2)
    mapped = mapping.compute_outputs(features @ projection.T + offset)
    errors = np.abs(wrap_angle(compute_yaw(mapped) - angles[:, 0]))
    spreads = SPREAD_UNIT_DEGREES * np.exp(features @ weight[LOG_SPREAD][0] + bias[LOG_SPREAD])
    bias[LOG_SPREAD] += np.log(SPREAD_UNIT_DEGREES * np.quantile(errors / spreads, 0.9))
    is_clear = spreads <= np.median(spreads)  # as an installer is during a calibration
    pitch_gain = np.polyfit(angles[is_clear, 1], mapped[is_clear, 2], 1)[0].clip(0.5, 1.5)

    graph = GraphBuilder("encoder")
    last = graph.add_node("Flatten", _add_blocks(graph, network, "crop"))

    def add_readout(rows: slice, unit: float = 1, name: str = "") -> str:
        return graph.add_node(
            "Gemm", last, unit * weight[rows], unit * bias[rows], transB=1, name=name
        )

    graph.add_node("Gemm", last, projection, offset, transB=1, name="features")
    graph.add_node(
        "Clip", add_readout(CORRECTION), -_MAX_CORRECTION, _MAX_CORRECTION, name="correction"
    )
    graph.add_node("Sigmoid", add_readout(LOGIT), name="score")
    graph.add_node(
        "Clip", graph.add_node("Exp", add_readout(LOG_SPREAD)), 1.0, 180.0, name="spread"
    )
    add_readout(ROLL, ROLL_UNIT_DEGREES, "roll")
    graph.merge_model(to_onnx(mapping))
    widths = {"spread": 1, "score": 1, "correction": 3, "features": len(offset), "roll": 1}
    model = _build_crop_model(graph, network, get_output_widths(mapping) | widths)
    return model, round(float(pitch_gain), 3)


def _fit_feature_projection(
    features: Floats, weight: Floats, bias: Floats
) -> tuple[Floats, Floats]:
    """The nose direction, then what else varies most, scaled down so that pose rules distances."""
    nose = features @ weight.T
    explained = np.linalg.lstsq(nose - nose.mean(0), features - features.mean(0))[0]
    residual = np.eye(features.shape[1]) - weight.T @ explained
    pca = PCA(_APPEARANCE_FEATURE_COUNT, svd_solver="covariance_eigh").fit(features @ residual)
    axes = pca.components_ * _APPEARANCE_SCALE / np.sqrt(pca.explained_variance_[:, None] + 1e-9)
    return np.vstack([weight, axes @ residual.T]), np.concatenate([bias, -axes @ pca.mean_])


@torch.no_grad()
def _collect_samples(network: ConvNet, sampler: CropSampler, batch_count: int) -> _Samples:
    parts = []
    for _ in range(batch_count):
        batch = sampler.draw_batch(torch.zeros(0, 6))
        rows = batch.is_on_head & (batch.correction.norm(dim=1) < _MAX_BOX_ERROR)
        weights = torch.where(batch.heads.kind <= HeadKind.STUDIO.value, 1, _INEXACT_LABEL_WEIGHT)
        parts.append(
            (network(batch.images)[1][rows], compute_angles(batch.nose[rows]), weights[rows])
        )
    return _Samples(*(_to_array(torch.cat(values)) for values in zip(*parts, strict=True)))


def _add_blocks(graph: GraphBuilder, network: ConvNet, input_name: str) -> str:
    """Add the convolutions, each with its batch norm folded in."""
    x = graph.add_tone_curve(input_name)
    for block in network.blocks:
        norm = block.norm
        assert norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        x = graph.add_node(
            "Conv",
            x,
            graph.add_kernels(_to_array(block.get_kernel() * gain[:, None, None, None])),
            _to_array(norm.bias - norm.running_mean * gain),
            kernel_shape=[block.size] * 2,
            strides=[block.stride] * 2,
            pads=[block.padding] * 4,
        )
        x = graph.add_node("Relu", x)
    return x


def _build_crop_model(
    graph: GraphBuilder, network: ConvNet, widths: dict[str, int]
) -> onnx.ModelProto:
    assert network.cropper
    shapes = {name: [width] for name, width in widths.items()}
    return graph.build_model("crop", [1, network.cropper.height, network.cropper.width], shapes)


def _to_array(tensor: Tensor) -> Floats:
    return tensor.detach().double().cpu().numpy()
