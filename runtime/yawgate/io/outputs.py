"""Keeps a command from replacing one of its inputs, or a file of another kind."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, describe_error
from .files import PathLike, check_writable

_HEADER_BYTES = 8192
"""Enough for a signature that follows comments."""


class FileKind(NamedTuple):
    """A file format: its name in messages, and a regular expression for its first bytes."""

    description: str
    signature: bytes


CALIBRATION = FileKind("a calibration", rb'\s*\{.*"yawgate-calibration"')
CSV = FileKind("a CSV table", rb"(?![\s{\[#<])[^\0\n=]*[,;\t][^\0\n=]*(\n[^\0]*)?\Z")
DOOR_CONFIG = FileKind("a door's configuration", rb"(\s|#[^\n]*+)*+([\w\"-]+\s*=|\Z)")
HTML = FileKind("an HTML page", rb"(?i)\s*<(!doctype html|html)")
IMAGE = FileKind("an image", rb"\x89PNG|\xff\xd8|RIFF....WEBP|BM|II\*\0|MM\0\*|%PDF")
JSON = FileKind("a JSON file", rb'(?!.*"yawgate-calibration")\s*(\{|\[\s*[\[\]{"\d])')
MODEL = FileKind("an ONNX model", rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]")
VIDEO = FileKind("a video", rb"....(ftyp|moov|mdat)|\x1a\x45\xdf\xa3")


def check_output(
    path: PathLike, kind: FileKind, inputs: Iterable[PathLike | None] = (), overwrite: bool = True
) -> None:
    """Check, before any work, that writing `path` would lose no data.

    Args:
        path: The output file.
        kind: What will be written. An existing file must be empty, or of this kind.
        inputs: Every file that the command reads. None and URLs are skipped.
        overwrite: Whether an existing file of this kind may be replaced.

    Raises:
        InputError: `path` is not writable, is an input under any name, or must not be replaced.
    """
    check_writable(path)
    if not Path(path).exists():
        return
    for input_path in inputs:
        if input_path and os.path.exists(input_path) and os.path.samefile(path, input_path):
            raise InputError(f"cannot write {path}: it would overwrite the input {input_path}")
    try:
        with open(path, "rb") as file:
            header = file.read(_HEADER_BYTES).removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise InputError(f"cannot replace {path}: {describe_error(error)}") from error
    if header and not re.match(kind.signature, header, re.DOTALL):
        raise InputError(f"cannot write {path}: it exists, and is not {kind.description}")
    if header and not overwrite:
        raise InputError(f"cannot write {path}: it exists; give --force to replace it")
