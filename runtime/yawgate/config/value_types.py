"""The types of settings. Each validates a value from Python or TOML, and parses one from a flag.

An invalid value raises ValueError. Only types that cannot hold a secret quote the value.
"""

import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeAlias

BoxValues: TypeAlias = tuple[float, float, float, float]

_MAX_ASPECT_RATIO = 4
"""Of the longer side to the shorter. Panoramas are about 32:9."""


class ValueType:
    metavar = "TEXT"
    """The value's placeholder in `--help`."""

    def validate(self, value: Any) -> Any:
        """Return `value` in its canonical form."""
        raise NotImplementedError

    def parse(self, argument: Any) -> Any:
        """Return the value that a command-line argument denotes, not yet validated."""
        return argument

    def resolve(self, value: Any, directory: Path) -> Any:
        """Return a valid `value` with a relative path made relative to `directory`."""
        return value


class Boolean(ValueType):
    def validate(self, value: Any) -> bool:
        if not isinstance(value, bool):
            raise ValueError("it must be true or false")
        return value


@dataclass
class Number(ValueType):
    minimum: float
    maximum: float
    is_integer: bool = False
    metavar = "NUMBER"

    def validate(self, value: Any) -> float:
        if not _is_number(value) or (self.is_integer and not isinstance(value, Integral)):
            raise ValueError(f"it must be {'an integer' if self.is_integer else 'a number'}")
        if not self.minimum <= value <= self.maximum:
            raise ValueError(f"{value} is not in the range {self.minimum} to {self.maximum}")
        return _normalize_number(value)

    def parse(self, argument: str) -> float | str:
        try:
            return _normalize_number(float(argument))
        except ValueError:
            return argument


class Choice(ValueType):
    """One of a few strings or integers, in any letter case."""

    def __init__(self, *choices: str | int) -> None:
        self._choices = {str(choice): choice for choice in choices}
        self.metavar = f"[{'|'.join(self._choices)}]"

    def validate(self, value: Any) -> str | int:
        if (text := str(value).strip().lower()) not in self._choices:
            raise ValueError(f"it must be one of {', '.join(self._choices)}")
        return self._choices[text]


@dataclass
class Text(ValueType):
    check: Callable[[str], object] = str
    """Raises ValueError for invalid text."""

    def validate(self, value: Any) -> str:
        if not isinstance(value, str) or "\0" in value:
            raise ValueError("it must be text in quotes")
        self.check(value)
        return value


class FilePath(ValueType):
    metavar = "FILE"

    def validate(self, value: Any) -> Path:
        return Path(Location().validate(value))

    def resolve(self, value: Path, directory: Path) -> Path:
        return directory / os.path.expanduser(value)


class Location(ValueType):
    """A URL, a path, or - for stdin."""

    metavar = "URL"

    def validate(self, value: Any) -> str:
        return Text().validate(os.fspath(value) if isinstance(value, os.PathLike) else value)

    def resolve(self, value: str, directory: Path) -> str:
        is_path = value and not re.match(r"-$|[\w+]{2,}:/", value)
        return str(directory / os.path.expanduser(value)) if is_path else value


class BoxList(ValueType):
    """One box (x, y, w, h) in pixels, or several."""

    metavar = "X,Y,W,H"

    def validate(self, value: Any) -> tuple[BoxValues, ...]:
        try:
            items = list(value)
            is_single_box = items and all(map(_is_number, items))
            return tuple(map(validate_box, [items] if is_single_box else items))
        except TypeError:
            raise ValueError("it must be a list of boxes: [[x, y, w, h], ...]") from None

    def parse(self, argument: Iterable[str]) -> list[BoxValues]:
        return [parse_box(text) for text in argument]


def validate_box(values: Iterable[Any]) -> BoxValues:
    """Return (x, y, w, h). Raises TypeError unless there are four numbers."""
    numbers = list(values)
    if len(numbers) != 4 or not all(map(_is_number, numbers)):
        raise TypeError
    x, y, width, height = map(_normalize_number, numbers)
    if not all(abs(number) < math.inf for number in numbers) or min(width, height) <= 0:
        raise ValueError("a box must be finite, with a positive width and height")
    return x, y, width, height


def parse_box(text: str) -> BoxValues:
    """Parse X,Y,W,H."""
    try:
        return validate_box(map(float, text.split(",")))
    except (TypeError, ValueError):
        raise ValueError("give X,Y,W,H in pixels, with a positive width and height") from None


def parse_size(text: str) -> tuple[int, int]:
    """Parse WxH, in pixels."""
    if not (match := re.fullmatch(r"([1-9]\d{0,5}) *[xX×] *([1-9]\d{0,5})", text.strip())):
        raise ValueError("give the frames' width and height, such as 640x480")
    return int(match[1]), int(match[2])


def parse_aspect_ratio(text: str) -> float:
    """Parse W:H into width over height."""
    match = re.fullmatch(r"([1-9]\d{0,5}(?:\.\d+)?) *[:/xX×] *([1-9]\d{0,5})", text.strip())
    ratio = float(match[1]) / int(match[2]) if match else 0
    if not 1 / _MAX_ASPECT_RATIO <= ratio <= _MAX_ASPECT_RATIO:
        raise ValueError("give the whole image's true width and height, such as 16:9")
    return ratio


def parse_address(text: str) -> tuple[str, int]:
    """Parse HOST:PORT. An IPv6 host is in brackets."""
    match = re.fullmatch(r"(?:([\w.-]+)|\[([\da-fA-F:.]+)\]):(\d{1,5})", text.strip(), re.ASCII)
    if not match or not 0 < int(match[3]) < 2**16:
        raise ValueError("give HOST:PORT, such as 127.0.0.1:9464, or 0.0.0.0:9464 for the network")
    return match[1] or match[2], int(match[3])


def check_door_name(text: str) -> None:
    """The name is part of MQTT topics and Home Assistant's ids."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", text):
        raise ValueError("it may hold only letters, digits, - and _, and at most 64 of them")


def check_form_field(text: str) -> None:
    if not re.fullmatch(r"[\w.\[\]-]+", text, re.ASCII) or text == "event":
        raise ValueError("the image's form field needs a plain name other than event")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _normalize_number(value: Any) -> float:
    """Return a built-in number: an int if it is whole, as a person would write it in TOML."""
    return int(value) if isinstance(value, Integral) or float(value).is_integer() else float(value)
