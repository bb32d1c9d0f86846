"""Finds the graphs that accompany a pose model: its int8 version and the detection networks."""

from functools import cache
from pathlib import Path

from ..errors import ModelError, describe_error

MAX_GRAPH_BYTES = 200_000_000
"""Hundreds of times the default model's size. A larger file was named by mistake."""
COMPANIONS = "int8", "finder", "finder.int8", "verifier", "verifier.int8"
"""Beside `NAME.onnx`, each is the file `NAME.COMPANION.onnx`. A model may instead embed it, in
Base64, as the ONNX metadata entry `yawgate.COMPANION`."""


def get_bundled_model_path(name: str) -> Path:
    """Return the path of a model file that ships with yawgate, in a wheel or in a checkout."""
    package = Path(__file__).parents[1]
    directory = package / "models"
    return (directory if directory.is_dir() else package.parents[1] / "exported_models") / name


def read_graph(path: Path) -> bytes:
    """Return the contents of an ONNX file, or raise ModelError if it is unreadable or too large."""
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            if size > MAX_GRAPH_BYTES:
                raise ModelError(f"{path}: larger than the limit of {MAX_GRAPH_BYTES // 10**6} MB")
            return file.read(size)
    except OSError as error:
        raise ModelError(f"{path}: {describe_error(error)}") from error


@cache
def read_bundled_graph(name: str) -> bytes:
    """Return the contents of a model file that ships with yawgate."""
    return read_graph(get_bundled_model_path(name))


def read_companions(model_path: Path) -> dict[str, bytes]:
    """Return the companion graphs that are stored beside `model_path`, by name."""
    paths = {name: model_path.with_name(f"{model_path.stem}.{name}.onnx") for name in COMPANIONS}
    return {name: read_graph(path) for name, path in paths.items() if path.exists()}
