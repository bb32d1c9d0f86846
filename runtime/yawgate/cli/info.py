"""yawgate info"""

import platform

from .. import __version__
from ..log import escape_control_characters
from .shell import Json, ModelFile, print_json


def info(model_path: ModelFile = None, as_json: Json = False) -> None:
    """Describe a model and this installation."""
    from ..inference import session
    from ..inference.model import Model
    from ..io.images import MAX_PIXELS

    model = Model(model_path)
    for key in "person_digests", "person_salt":  # of use only to yawgate-train
        model.metadata.get("trained_on", {}).pop(key, None)
    fields = {
        "yawgate": __version__,
        "python": platform.python_version(),
        "onnxruntime": session.VERSION,
        "machine": platform.machine(),
        "max_pixels": MAX_PIXELS,
        "model": model.name,
        "bytes": len(model.graph),
        "has_int8": model.int8 is not model,
        "companions": list(model.companions),
        "outputs": model.outputs,
        **model.metadata,
    }
    if as_json:
        print_json(fields)
        return
    for name, value in fields.items():
        print(f"{name:<16}{escape_control_characters(_format_value(value))}")


def _format_value(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name} {_format_value(item)}" for name, item in value.items())
    return ", ".join(map(_format_value, value)) if isinstance(value, list) else str(value)
