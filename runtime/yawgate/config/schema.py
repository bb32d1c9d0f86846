"""Describes a setting: its type, its help text, and where it may be given."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeVar

from ..errors import InputError
from .value_types import ValueType

T = TypeVar("T")


class ConfigError(InputError):
    """A setting has an invalid value.

    Args:
        name: The `DoorConfig` field.
        reason: What is wrong. It must not quote a value that may be a secret.
    """

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class Section(Enum):
    """A group of settings that a command takes as flags."""

    SOURCE = auto()
    """The SOURCE argument."""
    CAPTURE = auto()
    """How to open a live source or a pipe."""
    TRACKING = auto()
    """The model, the frame's geometry, and the regions."""
    GATE = auto()
    """The calibration, and the limits of `facing`."""
    SNAPSHOTS = auto()
    SERVICE = auto()
    """The other sinks of `watch`."""
    LOGGING = auto()
    CREDENTIALS = auto()
    """Never flags or keys of door.toml, which other users can often read."""


@dataclass(frozen=True)
class Setting:
    """The schema of one `DoorConfig` field."""

    section: Section
    value_type: ValueType
    help: str
    metavar: str | None = None
    environment_variable: str | None = None
    """Only settings that may hold a secret have one, so their values are never shown."""
    alias: str | None = None
    """A second name for the flag and the key."""


def define_setting(
    default: T, section: Section, value_type: ValueType, help: str, **details: Any
) -> T:
    """Return a dataclass field that carries a `Setting`; `details` are its optional attributes."""
    setting = Setting(section, value_type, help, **details)
    is_public = setting.environment_variable is None
    return field(default=default, repr=is_public, metadata={"setting": setting})


def format_key(name: str) -> str:
    """Return a field's name as door.toml spells it, which is also its flag without the `--`."""
    return name.replace("_", "-")
