"""Edits the text of door.toml, and leaves every byte alone that an edit does not concern."""

import os
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ..config import FORMAT_VERSION, find_setting_name, format_key
from ..errors import InputError
from ..geometry import Box

_NEW_FILE = f"""\
# Written by yawgate setup. Any other option of yawgate watch may be added.
format_version = {FORMAT_VERSION}
"""
_BOM = "\ufeff"


class ConfigDocument:
    """The door.toml at `path`, or a new one. `values` is what `read_config_file` gave for it."""

    def __init__(self, path: Path, values: dict[str, Any]) -> None:
        text = path.read_bytes().decode() if path.exists() else _NEW_FILE
        self._directory, self._values = Path(os.path.abspath(path.parent)), values
        self._prefix = _BOM if text.startswith(_BOM) else ""
        self._is_crlf = 0 < text.count("\r\n") == text.count("\n")
        try:
            text = text.replace("\r\n", "\n") if self._is_crlf else text
            self._table = tomlkit.parse(text.removeprefix(_BOM))
        except TOMLKitError as error:
            raise InputError(f"{path}: {error}") from error

    def set_value(self, name: str, value: Any) -> None:
        """Set the `DoorConfig` field `name`, unless it has that value. None removes its key."""
        key, old_value = self._find_key(name), self._values.get(name)
        if value is None:
            self._table.pop(key, None)
        elif isinstance(value, Path):
            path = Path(os.path.abspath(value))
            if not old_value or os.path.abspath(old_value) != str(path):
                # Relative if it is in the file's directory, so that the directory can be moved.
                is_inside = path.is_relative_to(self._directory)
                self._table[key] = str(path.relative_to(self._directory) if is_inside else path)
        elif value != old_value:
            self._table[key] = value

    def replace_box(self, name: str, old_box: Box | None, new_box: Box | None) -> None:
        """Add, change or remove one box of the list `name`, keeping the list's comments."""
        key = self._find_key(name)
        boxes: Any = self._table.get(key, [])
        if boxes and not isinstance(boxes[0], list):  # a single box, without the outer list
            boxes = [boxes]
        index = next((i for i, box in enumerate(boxes) if tuple(box) == old_box), None)
        if index is None:
            if new_box:
                boxes.append(list(new_box))
        elif new_box:
            for axis, value in enumerate(new_box):
                boxes[index][axis] = value
        else:
            del boxes[index]
        if self._table.get(key) is not boxes:
            self._table[key] = boxes

    def to_text(self) -> str:
        """Return the file's text, with its original line endings and byte order mark."""
        text = tomlkit.dumps(self._table)
        return self._prefix + (text.replace("\n", "\r\n") if self._is_crlf else text)

    def _find_key(self, name: str) -> str:
        keys = (key for key in self._table if find_setting_name(key) == name)
        return next(keys, format_key(name))
