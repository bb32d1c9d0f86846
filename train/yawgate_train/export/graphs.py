"""Builds ONNX graphs from standard operators that old and small engines all support."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

from yawgate.inference.crop import Cropper
from yawgate.inference.metadata import (
    CHECKSUM_PLACEHOLDER,
    FORMAT_VERSION,
    METADATA_KEY,
    Thresholds,
    compute_checksum,
)

OPSET = 13
IR_VERSION = 7  # the onnx package's default can be newer than onnxruntime accepts
VARIANCE_FLOOR = 9.0
"""In squared gray levels. It keeps sensor noise on a uniform background from being amplified."""
TONE_VARIANCE_FLOOR = 0.04
"""The same floor for square roots of gray levels."""


class GraphBuilder:
    """Accumulates nodes and constants. Each `add_*` method returns the name of its output.

    `prefix` starts every generated name, so that the graphs of several builders can be merged.
    """

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add_constant(self, value: ArrayLike, name: str = "", dtype: type = np.float32) -> str:
        """Add an initializer named `<prefix>_<name>`."""
        name = f"{self.prefix}_{name or f'constant{len(self.constants)}'}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def add_node(self, op_type: str, *inputs: ArrayLike, name: str = "", **attributes: Any) -> str:
        """Add a node with one output, `name`. Inputs that are not names become constants."""
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        name = name or f"{self.prefix}_{op_type.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [name], f"{name}_node", **attributes))
        return name

    def merge_model(self, other: onnx.ModelProto) -> None:
        """Append the nodes and constants of `other`. Tensors connect by name."""
        self.nodes += other.graph.node
        self.constants += other.graph.initializer

    def add_float_cast(self, tensor: str) -> str:
        """Cast `tensor` to float32."""
        return self.add_node("Cast", tensor, to=onnx.TensorProto.FLOAT)

    def add_kernels(self, kernels: NDArray[Any]) -> str:
        """Add Conv kernels, rounded by `quantize_kernels` so that float16 stores them exactly."""
        rounded = np.multiply(*quantize_kernels(kernels))
        return self.add_float_cast(self.add_constant(rounded, dtype=np.float16))

    def add_standardization(self, pixels: str) -> str:
        """Scale each image of an (n, 1, h, w) batch to zero mean and unit variance."""
        floats = self.add_float_cast(pixels)
        return self.add_node("InstanceNormalization", floats, [1.0], [0.0], epsilon=VARIANCE_FLOOR)

    def add_tone_curve(self, pixels: str) -> str:
        """Standardize the pixels' square roots, which keeps contrast in a backlit face."""
        roots = self.add_node("Sqrt", self.add_float_cast(pixels))
        return self.add_node(
            "InstanceNormalization", roots, [1.0], [0.0], epsilon=TONE_VARIANCE_FLOOR
        )

    def add_atan2_degrees(self, y: str, x: str, name: str) -> str:
        """Add atan2, which ONNX lacks. The result is in (-180, 180], and 0 at the origin."""
        add = self.add_node
        slope = add("Div", y, add("Add", add("Abs", x), [1e-20]))
        acute = add("Mul", add("Atan", slope), [180 / np.pi])
        # The threshold is half a float32 step at 180: what would round to -180 becomes +180.
        half_turn = add("Where", add("Less", acute, [-(2.0**-17)]), [-180.0], [180.0])
        obtuse = add("Sub", half_turn, acute)
        return add("Where", add("Less", x, [0.0]), obtuse, acute, name=name)

    def build_model(
        self,
        input_name: str,
        input_shape: Sequence[int | str],
        outputs: Mapping[str, Sequence[int | str]],
    ) -> onnx.ModelProto:
        """Return the model, with one uint8 input. All shapes omit the batch dimension."""
        tensor = onnx.TensorProto
        graph = helper.make_graph(
            self.nodes,
            "yawgate",
            [helper.make_tensor_value_info(input_name, tensor.UINT8, ["batch", *input_shape])],
            [
                helper.make_tensor_value_info(
                    name, tensor.INT64 if name == "class" else tensor.FLOAT, ["batch", *shape]
                )
                for name, shape in outputs.items()
            ],
            self.constants,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="yawgate"
        )


def extract_subgraph(model: onnx.ModelProto, outputs: Iterable[str]) -> onnx.ModelProto:
    """Return the part of `model` that computes `outputs`."""
    source, used, kept = model.graph, set(outputs), []
    output_types = [output for output in source.output if output.name in used]
    for node in reversed(source.node):
        if node.output[0] in used:
            used.update(node.input)
            kept.append(node)
    constants = [tensor for tensor in source.initializer if tensor.name in used]
    graph = helper.make_graph(kept[::-1], source.name, source.input, output_types, constants)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def get_constants(graph: onnx.GraphProto) -> dict[str, NDArray[Any]]:
    """Return every initializer by name, and the float32 casts of those stored in float16."""
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    casts = [node for node in graph.node if node.op_type == "Cast" and node.input[0] in stored]
    return stored | {node.output[0]: stored[node.input[0]].astype(np.float32) for node in casts}


def quantize_kernels(kernels: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Return each kernel as integers within ±1023, and its power-of-two scale.

    The networks' kernels are stored on this grid, so the C export is both exact and short.
    """
    exponents = np.frexp(np.abs(kernels).max(axis=(1, 2, 3), keepdims=True))[1] - 10
    scales = 2.0 ** np.maximum(exponents, -24)  # float16 has no smaller step
    return np.round(kernels / scales).clip(-1023, 1023).astype(np.int64), scales


def serialize_with_checksum(
    model: onnx.ModelProto,
    cropper: Cropper,
    thresholds: Thresholds,
    companions: Mapping[str, bytes] | None = None,
    /,
    **extra_metadata: object,
) -> bytes:
    """Return the model file's bytes, with the metadata and checksum that the runtime requires.

    `companions` maps names in `bundle.COMPANIONS` to serialized graphs, which the file embeds.
    """
    metadata = {
        "format_version": FORMAT_VERSION,
        "crop_size": [cropper.width, cropper.height],
        "offsets": cropper.offsets._asdict(),
        "thresholds": asdict(thresholds),
        **extra_metadata,
        "checksum": CHECKSUM_PLACEHOLDER,
    }
    embedded = {
        f"{METADATA_KEY}.{name}": base64.b64encode(graph).decode()
        for name, graph in (companions or {}).items()
    }
    helper.set_model_props(model, embedded | {METADATA_KEY: json.dumps(metadata)})
    onnx.checker.check_model(model, full_check=True)
    serialized: bytes = model.SerializeToString()
    before, _, after = serialized.rpartition(CHECKSUM_PLACEHOLDER.encode())
    return before + compute_checksum(serialized).encode() + after
