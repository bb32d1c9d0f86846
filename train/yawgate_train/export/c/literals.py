"""Formats Python values as C source."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from yawgate.inference.crop import Cropper

_VALUES_PER_LINE = 32


def format_literal(value: Any) -> str:
    """Format a number, or an initializer for nested ones. Strings are C already."""
    if isinstance(value, Cropper):  # as a crop_geometry
        value = int(value.width), int(value.height), *map(float, value.offsets), value.samples
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        if math.isfinite(value):
            return f"{np.float32(value)!s}f"
        return "NAN" if math.isnan(value) else f"{'-' * (value < 0)}INFINITY"
    return "{" + ", ".join(map(format_literal, value)) + "}"


def format_seconds(value: float | tuple[float, ...]) -> str:
    """Format durations as doubles, so that timestamps compare exactly as they do in Python."""
    if isinstance(value, tuple):
        return format_literal(map(format_seconds, value))
    return repr(float(value))


def format_array(c_type: str, name: str, values: Iterable[Any]) -> str:
    """Format the definition of a static constant array."""
    items = list(map(format_literal, values))
    starts = range(0, len(items), _VALUES_PER_LINE)
    lines = (",".join(items[start : start + _VALUES_PER_LINE]) for start in starts)
    return f"static const {c_type} {name}[] = {{\n" + ",\n".join(lines) + "};\n"


def format_macros(values: Mapping[str, Any], prefix: str = "YAWGATE") -> str:
    """Format one `#define PREFIX_NAME value` for each item."""
    return "".join(
        f"#define {prefix}_{name} {format_literal(value)}\n" for name, value in values.items()
    )
