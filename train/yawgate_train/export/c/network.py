"""Compiles an ONNX graph to one C function, node by node."""

import math
import textwrap
from collections import Counter
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from yawgate.errors import ModelError

from ..graphs import get_constants, quantize_kernels
from ..partition import fix_input_shape, get_shapes, is_convolution_layer, partition_graph
from .literals import format_array, format_literal
from .weights import compute_input_range, flatten_kernels, format_weights

_ELEMENTWISE = {
    "Abs": "fabsf({0})",
    "Add": "{0} + {1}",
    "Atan": "atanf({0})",
    "Cast": "{0}",
    "Clip": "clamp({0}, {1}, {2})",
    "Div": "{0} / {1}",
    "Exp": "expf({0})",
    "Flatten": "{0}",  # of planes, or of one pixel: the layouts then agree
    "Identity": "{0}",
    "Less": "{0} < {1}",
    "Mul": "{0} * {1}",
    "Relu": "maximum({0}, 0)",
    "Sigmoid": "sigmoid({0})",
    "Sub": "{0} - {1}",
    "Where": "{0} != 0 ? {1} : {2}",
}
_IN_PLACE = *_ELEMENTWISE, "InstanceNormalization", "Sqrt"
_OUTPUT_FIELDS = {
    **{name: name for name in ("yaw", "point", "pitch", "roll", "spread", "score", "correction")},
    "class": "pose_class",
    "logit": "logit",
}


class CompiledNetwork:
    """A graph as the C function `run_<name>_network`. No name from the model file reaches it.

    Without `cell_size`, the function reads one crop, works on the stack, and fills in an `outputs`.
    With it, the graph
    takes any number of cells of so many pixels a side, every tensor and buffer size is per cell,
    and the function returns its output within the workspace.
    """

    def __init__(self, model: onnx.ModelProto, name: str, cell_size: int | None = None) -> None:
        graph = fix_input_shape(model, (cell_size, cell_size) if cell_size else None).graph
        self.name, self._is_per_cell, self._input = name, bool(cell_size), graph.input[0].name
        self._constants = get_constants(graph)
        self._shapes = get_shapes(graph) | {n: list(c.shape) for n, c in self._constants.items()}
        self._definitions: list[str] = []
        self._allocations: dict[str, range] = {}
        self.float_count = 1
        """The size of the workspace for activations."""
        self.quantized_count = 2
        """The size of the workspace for one layer's padded 16-bit input."""
        self.max_kernel_length = 0

        preprocessing, trunk, head = partition_graph(graph)
        self._rectified = {node.output[0] for node in trunk if node.op_type == "Relu"}
        trunk = _fuse_relus(trunk)
        self._pending_reads = Counter(
            n for node in (*preprocessing, *trunk, *head) for n in node.input
        )
        lines = [line for node in preprocessing for line in self._compile_node(node)]
        lines += self._compile_trunk(trunk) if trunk else ["(void)context, (void)quantized;"]
        lines += [line for node in head for line in self._compile_node(node)]
        if cell_size:
            result, parameters = (
                "const float *",
                "int rows, int columns, float *work, int16_t *quantized",
            )
            output = self._get_pointer(graph.output[0].name)
            lines = ["const int cells = rows * columns;", *lines, f"return {output};"]
        else:
            result, parameters = "NO_INLINE void ", "outputs *out"
            buffers = (
                f"float work[{self.float_count}];",
                f"int16_t quantized[{self.quantized_count}];",
            )
            lines = [*buffers, *lines]
        self.source = (
            f"{''.join(self._definitions)}\nstatic {result}run_{name}_network(inference_context "
            f"*context, const uint8_t *pixels,\n        {parameters}) {{\n{_indent(lines)}\n}}\n"
        )

    def _compile_trunk(self, trunk: list[onnx.NodeProto]) -> list[str]:
        """Compile the layers, and the call of the user's engine that may replace them."""
        source, target = trunk[0].input[0], trunk[-1].output[0]
        source_pointer, source_span = self._get_pointer(source), self._allocations[source]
        layers = [line for node in trunk[:-1] for line in self._compile_node(node)]
        layers += self._compile_node(trunk[-1], reserved=source_span)
        out, trunk_id = self._get_pointer(target), f"YAWGATE_{self.name.upper()}_TRUNK"
        if self._is_per_cell:
            call = f"run_engine_on_tiles(context, {source_pointer}, rows, columns, {out});"
        else:
            size = self._get_size(target)
            call = f"run_engine(context, {trunk_id}, {source_pointer}, {out}, {size});"
        return ["if (context->engine) {", _indent([call]), "} else {", _indent(layers), "}"]

    def _compile_node(self, node: onnx.NodeProto, reserved: range = range(0)) -> list[str]:
        """Compile `node`, with its output outside the `reserved` part of the workspace."""
        target, size = node.output[0], self._get_size(node.output[0])
        # A layer quantizes its whole input before it writes, so it may overwrite any of it.
        is_layer = is_convolution_layer(node)
        self._pending_reads.subtract(node.input)
        is_dead = not self._pending_reads[node.input[0]]
        source_span = self._allocations.get(node.input[0], range(0))
        if node.op_type in _IN_PLACE and is_dead and len(source_span) == size and not reserved:
            self._allocations[target] = source_span
        else:
            occupied = [
                span
                for name, span in self._allocations.items()
                if self._pending_reads[name] or (name in node.input and not is_layer)
            ]
            self._allocations[target] = self._allocate(size, [*occupied, reserved])
        lines = [self._compile_operator(node, out := self._get_pointer(target))]
        if field := _OUTPUT_FIELDS.get(target):
            lines.append(f"memcpy(out->{field}, {out}, sizeof out->{field});")
        return lines

    def _allocate(self, size: int, occupied: list[range]) -> range:
        """Return the first gap of `size` floats in the workspace."""
        start = 0
        for span in sorted(occupied, key=lambda span: span.start):
            if start + size > span.start:
                start = max(start, span.stop)
        self.float_count = max(self.float_count, start + size)
        return range(start, start + size)

    def _compile_operator(self, node: onnx.NodeProto, out: str) -> str:
        operator, inputs = node.op_type, list(node.input)
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        output_count = self._format_count(self._get_size(node.output[0]))
        loop = f"for (int i = 0; i < {output_count}; i++) {out}[i] ="
        if operator in _ELEMENTWISE:
            return f"{loop} {_ELEMENTWISE[operator].format(*map(self._get_element, inputs))};"
        x, count = self._get_pointer(inputs[0]), self._format_count(self._get_size(inputs[0]))
        match operator:
            case "Conv" if is_convolution_layer(node):
                height, width = self._shapes[inputs[0]][2:]
                size = (
                    f"{self._format_count(height, 'rows')}, {self._format_count(width, 'columns')}"
                )
                layer = self._define_layer(node, attributes)
                return f"convolve(&{layer}, {x}, {size}, quantized, {out});"
            case "Conv":
                height, width = self._shapes[inputs[0]][2:]
                kernels, planes = self._get_pointer(inputs[1]), self._shapes[inputs[1]][0]
                return f"filter_planes({x}, {height}, {width}, {kernels}, {planes}, {out});"
            case "AveragePool":
                _, planes, height, width = self._shapes[inputs[0]]
                return f"pool_planes({x}, {planes}, {height}, {width}, {out});"
            case "Gemm" | "MatMul":
                matrix = self._constants[inputs[1]] * attributes.get("alpha", 1.0)
                matrix = matrix.T if attributes.get("transB") else matrix
                bias = self._get_pointer(inputs[2]) if inputs[2:] else "NULL"
                weights = self._define_array(matrix)
                return (
                    f"multiply_matrix({x}, {count}, {weights}, {bias}, {matrix.shape[1]}, {out});"
                )
            case "InstanceNormalization":
                return f"standardize({x}, {count}, {format_literal(attributes['epsilon'])}, {out});"
            case "Sqrt":
                return f"take_square_roots({x}, {count}, {out});"
            case "ReduceSumSquare":
                return f"{out}[0] = sum_powers({x}, {count}, 0, 2);"
            case "ArgMax":
                return f"{out}[0] = find_argmax({x}, {count});"
            case "Gather":
                return f"{loop} {x}[(int){self._get_pointer(inputs[1])}[i]];"
            case "Slice":
                return f"{loop} {x}[{int(self._constants[inputs[1]].item())} + i];"
        raise ModelError(f"the C export does not support the operator {operator}")

    def _define_layer(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> str:
        """Define a `convolution`, and return its name."""
        source, kernel, bias = node.input
        integers, scales = quantize_kernels(self._constants[kernel])
        out_channels, channels, size, _ = integers.shape
        stride, padding = attributes.get("strides", [1])[0], attributes.get("pads", [0])[0]
        _, input_channels, height, width = self._shapes[source]
        if channels != input_channels or (self._is_per_cell and padding > height):
            raise ModelError("the C export supports no grouped convolution, or padding over a cell")
        rows = flatten_kernels(integers)
        self.max_kernel_length = max(self.max_kernel_length, rows.shape[1])
        margin = 0 if self._is_per_cell else 2 * padding  # YAWGATE_CELLS counts the margin
        padded_count = (height + margin) * (width + margin) * channels
        self.quantized_count = max(self.quantized_count, padded_count + padded_count % 2 + 2)

        name = f"{self.name}_layer{len(self._definitions)}"
        self._definitions.append(format_weights(f"{name}_weights", rows))
        channel_padding = 0, len(rows) - out_channels
        fields = [
            *(channels, out_channels, size, stride, padding, rows.shape[1]),
            compute_input_range(rows, source in self._rectified),
            0.0 if node.output[0] in self._rectified else -math.inf,
            f"{name}_weights",
            self._define_array(np.pad(scales.ravel(), channel_padding)),
            self._define_array(np.pad(self._constants[bias], channel_padding)),
        ]
        self._definitions.append(f"static const convolution {name} = {format_literal(fields)};\n")
        return name

    def _define_array(self, values: NDArray[Any]) -> str:
        name = f"{self.name}_constant{len(self._definitions)}"
        is_short = values.dtype.kind == "i" and np.abs(values).max() <= np.iinfo(np.int16).max
        c_type = "int16_t" if is_short else "float"
        self._definitions.append(format_array(c_type, name, values.ravel().tolist()))
        return name

    def _get_size(self, name: str) -> int:
        if name not in self._shapes:
            raise ModelError("the C export cannot infer the shape of one of this model's tensors")
        return math.prod(self._shapes[name])

    def _format_count(self, count: int, multiplier: str = "cells") -> str:
        return f"{count} * {multiplier}" if self._is_per_cell else str(count)

    def _get_pointer(self, name: str) -> str:
        if name in self._constants:
            return self._define_array(self._constants[name])
        if name == self._input:
            return "pixels"
        return f"(work + {self._format_count(self._allocations[name].start)})"

    def _get_element(self, name: str) -> str:
        is_scalar = self._get_size(name) == 1
        if is_scalar and name in self._constants:
            return f"({format_literal(float(self._constants[name].item()))})"
        return self._get_pointer(name) + ("[0]" if is_scalar else "[i]")


def _fuse_relus(trunk: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Give each Conv that only a Relu reads that Relu's output, and drop the Relu."""
    read_counts = Counter(name for node in trunk for name in node.input)
    fused: list[onnx.NodeProto] = []
    for node in trunk:
        source = node.input[0]
        follows_layer = fused and fused[-1].op_type == "Conv" and fused[-1].output[0] == source
        if node.op_type == "Relu" and follows_layer and read_counts[source] == 1:
            fused[-1].output[0] = node.output[0]
        else:
            fused.append(node)
    return fused


def _indent(lines: list[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")
