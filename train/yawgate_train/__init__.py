"""The workstation side of yawgate: fits, checks and exports models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .fitting.custom import save_model
    from .fitting.encoder import Encoder
    from .fitting.rbf import RBFMapping

__all__ = ["Encoder", "RBFMapping", "save_model"]
_MODULES = {"Encoder": "encoder", "RBFMapping": "rbf", "save_model": "custom"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a plain install can say which extra it lacks.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".fitting.{_MODULES[name]}", __name__), name)
