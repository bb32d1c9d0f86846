"""The settings of a door. Standard library only, so that the command line starts quickly."""

from .door import SETTINGS, DoorConfig, find_setting_name, read_config_file
from .schema import ConfigError, Section, Setting, format_key
from .toml import FORMAT_VERSION

__all__ = [
    "FORMAT_VERSION",
    "SETTINGS",
    "ConfigError",
    "DoorConfig",
    "Section",
    "Setting",
    "find_setting_name",
    "format_key",
    "read_config_file",
]
