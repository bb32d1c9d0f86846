"""Keeps text in a CSV cell from running as a formula, or controlling a terminal."""

import os
import re

from ..log import escape_control_characters

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
"""Other than a tab and a line feed, which CSV can hold and which cannot control a terminal."""
_FORMULA_START = re.compile(r"\s|[=+\-@＝＋－＠]")


def escape_cell(text: str, prefix: str = "'") -> str:
    """Return `text` without control characters, after `prefix` if it would be read as a formula."""
    text = _CONTROL_CHARACTER.sub(lambda match: escape_control_characters(match[0]), text)
    return prefix + text if _FORMULA_START.match(text) else text


def escape_path_cell(path: str) -> str:
    """Escape a path. With `./` before it, a relative path still names its file."""
    return escape_cell(path, prefix=f".{os.sep}")
