"""A model bundle: the pose graph, its validated metadata, and its companion graphs."""

import base64
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError
from ..io.files import PathLike
from ..io.images import GrayImage
from .bundle import (
    COMPANIONS,
    get_bundled_model_path,
    read_bundled_graph,
    read_companions,
    read_graph,
)
from .crop import Cropper, Offsets
from .metadata import METADATA_KEY, Thresholds, read_metadata
from .session import Binding, open_session

_DEFAULT_MODEL = "default.onnx"
_CACHED_MODEL_COUNT = 4
"""Unpickled models that a process keeps. A worker usually receives one, once per task."""


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.bindings: dict[tuple[int, tuple[str, ...]], Binding] = {}


class Model:
    """A pose graph with the graphs that accompany it.

    Args:
        source: The path of an ONNX file, a serialized graph, or None for the default model.
        companions: Serialized graphs by their names in `bundle.COMPANIONS`. By default, the files
            beside `source`. Those that the graph embeds take precedence.

    Raises:
        ModelError: The graph is unreadable, damaged, of a newer format, or no yawgate model.
    """

    def __init__(
        self, source: PathLike | bytes | None = None, companions: Mapping[str, bytes] | None = None
    ) -> None:
        self.companions = dict(companions or {})
        if isinstance(source, bytes):
            self.name, self.graph = "the model", source
        elif source is None:
            self.name = str(get_bundled_model_path(_DEFAULT_MODEL))
            self.graph = read_bundled_graph(_DEFAULT_MODEL)
        else:
            self.name, self.graph = str(Path(source)), read_graph(Path(source))
            if companions is None:
                self.companions = read_companions(Path(source))
        try:
            self._session = open_session(self.graph)
        except Exception as error:  # onnxruntime's errors share no narrower base class
            message = "damaged, not an ONNX model, or too new for this onnxruntime"
            raise ModelError(f"{self.name}: {message}") from error
        self._thread_state = _ThreadState()
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]
        try:
            self._load_metadata()
            self.run(np.zeros((1, self.cropper.height, self.cropper.width), np.uint8), ["point"])
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"{self.name}: damaged: its metadata does not match it") from error

    def _load_metadata(self) -> None:
        entries = self._session.get_modelmeta().custom_metadata_map
        self.metadata = read_metadata(entries.get(METADATA_KEY), self.graph, self.name)
        self.checksum: str = self.metadata["checksum"]
        self.thresholds = Thresholds(**self.metadata["thresholds"])
        self.predecessors: tuple[str, ...] = tuple(self.metadata.get("predecessors", ()))
        """The checksums of earlier models whose calibrations are compatible with this one."""
        width, height = self.metadata["crop_size"]
        self.cropper = Cropper(width, height, Offsets(**self.metadata["offsets"]))
        self.symmetric: bool = self.metadata["symmetric"]
        keys = {name: f"{METADATA_KEY}.{name}" for name in COMPANIONS}
        self._embedded = {n: base64.b64decode(entries[k]) for n, k in keys.items() if k in entries}
        self.companions |= self._embedded

    @cached_property
    def int8(self) -> "Model":
        """The quantized version of this model, or the model itself if the bundle has none."""
        if "int8" in self._embedded:  # covered by this model's checksum
            return Model(self._embedded["int8"])
        try:
            quantized = Model(
                self.companions.get("int8") or read_bundled_graph("default.int8.onnx")
            )
        except ModelError as error:
            raise ModelError(f"the int8 file beside {self.name} is damaged") from error
        # One that remains from an earlier training run has other weights.
        return quantized if quantized.metadata.get("twin_of") == self.checksum else self

    def get_network(self, name: str, int8: bool = True) -> bytes:
        """Return the serialized "finder" or "verifier": the bundle's own, or else the default.

        With `int8`, the quantized graph is preferred.
        """
        if int8 and f"{name}.int8" in self.companions:
            return self.companions[f"{name}.int8"]
        default_name = f"{name}.int8.onnx" if int8 else f"{name}.onnx"
        return self.companions.get(name) or read_bundled_graph(default_name)

    def __reduce__(self) -> tuple[Any, ...]:
        is_default = self.graph == read_bundled_graph(_DEFAULT_MODEL)
        graph = None if is_default else self.graph  # every installation has the default
        files = tuple(item for item in self.companions.items() if item[0] not in self._embedded)
        return _unpickle_model, (self.name, self.checksum, graph, files)

    def run(self, crops: NDArray[np.uint8], outputs: list[str]) -> list[NDArray[Any]]:
        """Return the named outputs, each (n, k), for crops of shape (n, height, width)."""
        results: list[NDArray[Any]] = self._session.run(outputs, {"crop": crops[:, None]})
        return results

    def run_rows(
        self, crops: Sequence[GrayImage], outputs: tuple[str, ...]
    ) -> Iterator[tuple[Any, ...]]:
        """Return the named outputs of each crop as lists. On few crops it is faster than `run`."""
        bindings, key = self._thread_state.bindings, (len(crops), outputs)
        if key not in bindings:
            bindings[key] = Binding(self._session, (len(crops), *crops[0].shape), outputs)
        return zip(*bindings[key].run(crops), strict=True)


@lru_cache(_CACHED_MODEL_COUNT)
def _unpickle_model(
    name: str, checksum: str, graph: bytes | None, companions: tuple[tuple[str, bytes], ...]
) -> Model:
    model = Model(graph, dict(companions))
    if model.checksum != checksum:
        raise ModelError("the pickled default model is another release's: install the same yawgate")
    model.name = name
    return model
