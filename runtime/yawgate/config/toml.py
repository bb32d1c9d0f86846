"""Parses door.toml and checks its format version."""

from pathlib import Path
from typing import Any

from ..errors import InputError, describe_error

FORMAT_VERSION = 1
_MAX_FILE_BYTES = 1 << 20
"""A door's settings take a thousandth of this. A larger file is a video named by mistake."""


def read_table(path: Path) -> dict[str, Any]:
    """Return the file's keys and values, without `format_version`. Raises InputError."""
    import tomllib

    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise ValueError("it is too large for a settings file")
        table = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {describe_error(error)}") from error
    version = table.pop("format_version", table.pop("format-version", FORMAT_VERSION))
    if type(version) is not int or version != FORMAT_VERSION:
        raise InputError(f"{path}: this yawgate reads only format_version = {FORMAT_VERSION}")
    return table
