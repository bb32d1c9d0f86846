"""Merges the parts of a fit into one ONNX graph, and serializes it as a model file."""

import onnx

from yawgate.geometry import Floats
from yawgate.inference.crop import Cropper
from yawgate.inference.model import Model

from ..export.graphs import GraphBuilder, serialize_with_checksum
from ..export.int8 import reuse_quantized_layers
from .encoder import Encoder
from .mappings import PoseRegressor
from .rbf_onnx import add_mapping, get_output_widths, to_onnx
from .spread import ConstantSpread, ScaledSpread

_OUTPUT_WIDTHS = {"point": 2, "correction": 3}
"""Of the outputs with several columns, other than `features`."""


def build_graph(
    regressor: PoseRegressor,
    spread: ConstantSpread | ScaledSpread,
    affine: tuple[Floats, Floats] | None = None,
) -> tuple[GraphBuilder, list[str]]:
    """Return the graph from `crop`, and the names of its outputs.

    `affine` is a matrix and a bias to apply between an encoder's features and the mapping.
    """
    extractor, outputs = regressor.extractor, list(get_output_widths(regressor.mapping))
    if isinstance(extractor, Encoder):
        network = extractor.extract_network()
        graph = create_builder(network, "fit")
        encoder_spread = f"{graph.prefix}_spread"
        features = f"{graph.prefix}_features" if affine else "features"
        graph.merge_model(rename_tensors(network, {"spread": encoder_spread, "features": features}))
        if affine:
            graph.add_node("Gemm", features, *affine, name="features")
        if "pitch" not in outputs:
            add_mapping(graph, features, extractor.mapping, {"pitch": "pitch"})
            outputs.append("pitch")
        outputs += extractor.outputs
    else:
        graph, encoder_spread = GraphBuilder("front"), None
        extractor.add_to_graph(graph)
        outputs.append("spread")
    graph.merge_model(to_onnx(regressor.mapping))
    spread.add_to_graph(graph, encoder_spread)
    return graph, outputs


def serialize_model(
    graph: GraphBuilder,
    outputs: list[str],
    cropper: Cropper,
    feature_count: int,
    base: Model,
    /,
    **metadata: object,
) -> bytes:
    """Return a model file that embeds its int8 version.

    `base` is the model that locates the heads. It gives the thresholds, the int8 layers, and any
    detection networks of its own.
    """
    widths = _OUTPUT_WIDTHS | {"features": feature_count}
    shapes = {name: [widths.get(name, 1)] for name in outputs}
    model = graph.build_model("crop", [1, cropper.height, cropper.width], shapes)
    companions = {name: graph for name, graph in base.companions.items() if name != "int8"}
    if quantized := reuse_quantized_layers(model, onnx.load_from_string(base.int8.graph)):
        companions["int8"] = serialize_with_checksum(
            quantized, cropper, base.thresholds, symmetric=metadata["symmetric"]
        )
    return serialize_with_checksum(model, cropper, base.thresholds, companions, **metadata)


def create_builder(model: onnx.ModelProto, prefix: str) -> GraphBuilder:
    """Return a builder whose names cannot collide with those of `model`, even if it is a fit."""
    return GraphBuilder(f"{prefix}{len(model.graph.node)}")


def rename_tensors(model: onnx.ModelProto, names: dict[str, str]) -> onnx.ModelProto:
    """Rename the inputs and outputs of the nodes of `model` in place, and return it."""
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        node.name = f"{node.output[0]}_node"
    return model
