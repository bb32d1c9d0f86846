"""Runs ONNX graphs in onnxruntime, on the caller's thread and without log output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

VERSION: str = onnxruntime.__version__


def open_session(graph: bytes) -> Any:
    """Return an `onnxruntime.InferenceSession` for a serialized graph."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # a pool spins between frames
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class Binding:
    """A session bound to arrays of one batch size, so that a run allocates and converts nothing."""

    def __init__(self, session: Any, shape: tuple[int, ...], outputs: Sequence[str]) -> None:
        self._session, self._binding = session, session.io_binding()
        self._crops = np.zeros(shape, np.uint8)
        widths = {output.name: output.shape[1] for output in session.get_outputs()}
        self._results = [
            np.zeros((shape[0], widths[name]), np.int64 if name == "class" else np.float32)
            for name in outputs
        ]
        self._binding.bind_input("crop", *_describe_buffer(self._crops[:, None]))
        for name, result in zip(outputs, self._results, strict=True):
            self._binding.bind_output(name, *_describe_buffer(result))

    def run(self, crops: Sequence[NDArray[np.uint8]]) -> list[list[list[Any]]]:
        """Return each output as a list with one row per crop."""
        for index, crop in enumerate(crops):
            self._crops[index] = crop
        self._session.run_with_iobinding(self._binding)
        return [result.tolist() for result in self._results]


def _describe_buffer(array: NDArray[Any]) -> tuple[object, ...]:
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data
