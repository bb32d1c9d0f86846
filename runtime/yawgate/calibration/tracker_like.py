"""The part of `Tracker` that calibration reads, since `tracking` imports this package."""

from typing import Protocol

from ..detection.estimator import Estimator


class TrackerLike(Protocol):
    """The model and the frame orientation with which heads were measured."""

    @property
    def estimator(self) -> Estimator: ...
    @property
    def mirror(self) -> bool: ...
    @property
    def rotate(self) -> int: ...
