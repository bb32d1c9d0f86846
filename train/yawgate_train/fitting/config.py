"""The options of a fit, and their defaults."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from yawgate.errors import InputError

Method: TypeAlias = Literal["lin", "hu"]
Features: TypeAlias = Literal["encoder", "pixels", "pca", "lda"]
EllipseMethod: TypeAlias = Literal["bootstrap", "direct"]


class Hyperparameters(NamedTuple):
    """The first three are those of `RBFMapping`."""

    centers: int
    width_scale: float
    ridge: float
    copies: int
    """Rows for each head: itself, its mirror image, then such pairs at jittered boxes."""
    frames_per_quadrant: int
    """Of a turn. The encoder's features change little within 4°."""


DEFAULTS = {
    "encoder": Hyperparameters(32, 3, 1e-2, 2, 24),
    "pixels": Hyperparameters(8, 1, 0, 1, 100),  # the paper
    "pca": Hyperparameters(256, 1, 1e-4, 6, 100),
    "lda": Hyperparameters(128, 1.5, 1e-4, 6, 100),
}
"""All but the paper's were chosen on train people of the rendered chair turns."""
_MIN_HEADS_PER_CENTER = 4
"""With fewer, the centers overfit single images."""


@dataclass(frozen=True)
class FitConfig:
    """The options of `yawgate-train fit`, under the same names."""

    method: Method = "lin"
    features: Features = "encoder"
    centers: int | None = None
    ellipse: EllipseMethod = "bootstrap"
    classes: int | None = None
    encoder: Path | None = None
    """The model whose encoder is used; None is the default model."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.encoder and self.features != "encoder":
            raise InputError(f"--encoder has no use with --features {self.features}")

    @property
    def defaults(self) -> Hyperparameters:
        """The hyperparameters for this kind of features."""
        return DEFAULTS[self.features]

    def get_center_count(self, head_count: int) -> int:
        """Return `centers`, or else the default, reduced for a small data set."""
        supported = max(2, head_count // _MIN_HEADS_PER_CENTER)
        return self.centers or min(self.defaults.centers, supported)
