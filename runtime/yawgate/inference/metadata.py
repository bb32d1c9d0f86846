"""A model's metadata: its validation, and the migration of older formats."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

from ..errors import ModelError

FORMAT_VERSION = 2
METADATA_KEY = "yawgate"
CHECKSUM_PLACEHOLDER = "0" * 64
"""Replaces the checksum in the file while the checksum is computed."""


@dataclass(frozen=True)
class Thresholds:
    """The thresholds that suit one model's weights. Scores run from 0 to 1."""

    found_score: float
    """The minimum total score of a detection. Lower finds more heads, and more false ones."""
    sure_score: float
    """The minimum score that keeps a tracked head anywhere, on the background too."""
    expected_score: float
    """The minimum score that recovers a lost head at its predicted position on the foreground."""
    keep_score: float
    """The minimum score that keeps a tracked head on the foreground. Lower lets a box drift."""
    given_score: float
    """The minimum score of a head in a box that the caller has given."""
    hopeless_score: float
    """A proposal that scores less is dropped without another pass."""
    doubtful_spread: float
    """In degrees. A prediction with a wider spread is averaged over jittered boxes."""
    pitch_gain: float
    """Predicted pitch over true pitch, on rendered people who were held out of training."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 <= value <= (1 if name.endswith("score") else 180):
                raise ValueError(f"{name} is out of range")


FORMAT_1_THRESHOLDS = Thresholds(0.97, 0.9, 0.7, 0.25, 0.1, 0.03, 14.0, 0.94)
"""Format 1 stored none. These were the runtime's own."""


def compute_checksum(graph: bytes) -> str:
    """Return the SHA-256 of a serialized graph that holds `CHECKSUM_PLACEHOLDER`."""
    return hashlib.sha256(graph).hexdigest()


def read_metadata(text: str | None, graph: bytes, name: str) -> dict[str, Any]:
    """Return the validated metadata `text` of `graph`, with every key of the newest format.

    Raises:
        ModelError: There is none, its format is newer, or the checksum differs.
    """
    if text is None:
        raise ModelError(f"{name}: an ONNX model, but not one made by yawgate-train")
    metadata: dict[str, Any] = json.loads(text)
    if metadata["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"{name}: format {metadata['format_version']} is newer than "
            f"{FORMAT_VERSION}, the newest that this yawgate reads; upgrade yawgate"
        )
    # A flipped bit in a weight still loads, and would give wrong angles silently.
    stored = metadata["checksum"]
    if compute_checksum(graph.replace(stored.encode(), CHECKSUM_PLACEHOLDER.encode())) != stored:
        raise ModelError(f"{name}: damaged or edited: its checksum does not match")
    if metadata["format_version"] == 1:
        metadata["thresholds"] = asdict(FORMAT_1_THRESHOLDS)
    return metadata
