"""The skl2onnx converter of `RBFMapping`. yawgate's own commands do not use it.

As the last step, the mapping gives `yaw`, then `point` and any `pitch`. Before another step it
gives the point alone, as `transform` does. Only the finished topology shows which it is.
"""

from typing import Any

from onnx import TensorProto, helper
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType
from sklearn.utils.validation import check_is_fitted

from ..export.graphs import GraphBuilder
from .rbf_onnx import add_mapping, get_output_widths

_MIN_OPSET = 11
"""Clip takes its bounds as inputs from here on."""


def calculate_output_shape(operator: Any) -> None:
    """Set the type of the operator's output: one yaw, or a point."""
    (output,) = operator.outputs
    output.type = _make_tensor_type(operator, 1 if _is_final(output) else 2)


def convert_operator(scope: Any, operator: Any, container: Any) -> None:
    """Add the mapping's nodes to `container`. Raises ValueError for an opset under 11."""
    mapping, (output,) = operator.raw_operator, operator.outputs
    check_is_fitted(mapping)
    if container.target_opset < _MIN_OPSET:
        raise ValueError(f"RBFMapping needs a target_opset of {_MIN_OPSET} or more")
    outputs = {"yaw" if _is_final(output) else "point": output}
    for name, width in get_output_widths(mapping).items():
        if output.is_leaf and name not in outputs:
            outputs[name] = scope.declare_local_variable(name, _make_tensor_type(operator, width))
            outputs[name].init_status(is_leaf=True)

    # The mapping itself is float32, since onnxruntime has no Atan for doubles.
    graph = GraphBuilder(scope.get_unique_variable_name("rbf"))
    columns = [graph.add_float_cast(variable.full_name) for variable in operator.inputs]
    names = {name: f"{graph.prefix}_{name}" for name in outputs}
    add_mapping(graph, graph.add_node("Concat", *columns, axis=1), mapping, names)
    element_type = (
        TensorProto.DOUBLE if isinstance(output.type, DoubleTensorType) else TensorProto.FLOAT
    )
    for name, variable in outputs.items():
        graph.add_node("Cast", names[name], to=element_type, name=variable.full_name)

    container.initializers += graph.constants
    for node in graph.nodes:
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        container.add_node(
            node.op_type, list(node.input), list(node.output), name=node.name, **attributes
        )


def _make_tensor_type(operator: Any, width: int) -> Any:
    is_double = isinstance(operator.inputs[0].type, DoubleTensorType)
    return (DoubleTensorType if is_double else FloatTensorType)([None, width])


def _is_final(variable: Any) -> bool:
    """Return whether it is a graph output, directly or through the step that `final_types` adds."""
    return all(
        consumer.type in ("SklearnCast", "SklearnIdentity") and consumer.outputs[0].is_leaf
        for consumer in variable.operators_inputs_
    )
