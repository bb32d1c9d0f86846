"""The options of `yawgate-train encoder`. This module does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TrainingConfig:
    """Each field is the option of the same name, which docs/encoder.md describes."""

    data: Sequence[Path]
    backgrounds: Path
    photos: Sequence[Path] = ()
    close_ups: Sequence[Path] = ()
    markers: Sequence[Path] = ()
    start: Path | None = None
    finder: bool = False
    bundle: bool = False
    successor: bool = False
    proposals: Path | None = None
    teacher: str | None = None
    device: str | None = None
    steps: int = 96_000
    minutes: float | None = None
    batch_size: int | None = None
    rate: float | None = None
    pose_weight: float = 2.5
    seed: int = 0
