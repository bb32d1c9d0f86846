"""Imports the modules that optional extras install."""

from importlib import import_module
from typing import Any

from .errors import YawgateError, describe_error


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import and return `module`, which the extra named `extra` installs.

    Raises:
        YawgateError: The module is missing or broken. The message starts with `purpose`.
    """
    try:
        return import_module(module)
    except Exception as error:  # incompatible versions raise many types
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            problem = f'the {extra} extra: run pip install ".[{extra}]" in the yawgate directory'
        else:
            problem = f"{module}, which is installed but fails to import: {describe_error(error)}"
        raise YawgateError(f"{purpose} needs {problem}") from error
