"""A model's predictions beside their labels, and the metrics computed from them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yawgate.geometry import Floats, wrap_angle

from ..data.tables import Entry

RANGES = {"360": 180, "90": 90, "60": 60}
"""Lin et al.'s ranges, and the largest yaw of each."""
_YAW_BIN_DEGREES = 30
"""Degrees of yaw in each group of `by_yaw`."""
LABEL_KINDS = {
    "exact": "Scored on exact angles.",
    "given": "Scored on the angles that the table gives.",
    "estimated": "Scored on estimates: keyframes, and between them the default model's yaws. "
    "They understate every error, the default's most. Give --truth for exact figures.",
}


@dataclass(frozen=True)
class Predictions:
    """Each array has a row for each labelled head. Angles are in degrees."""

    entries: list[Entry]
    frame_numbers: NDArray[np.int64]
    labels: Floats
    yaw: Floats
    """NaN where no head was found."""
    spread: Floats
    points: Floats
    boxes: Floats
    yaw_by_range: Floats | None = None
    """For each of RANGES, the yaws from a fit on that range alone."""
    missed_count: int = 0
    """Heads that were not found, and have no row here."""
    training_seconds: float | None = None

    @property
    def signed_errors(self) -> Floats:
        """The predicted yaw minus the label."""
        return wrap_angle(self.yaw - self.labels)

    def summarize(self) -> dict[str, Any]:
        """Return the metrics, as `evaluate --json` prints them."""
        signed = self.signed_errors
        errors = np.abs(signed)
        answered = errors[np.isfinite(errors)]
        counts = np.bincount((np.ceil(answered / 10) - 1).clip(0, 9).astype(int), minlength=10)
        names = [f"{low}-{low + 10}" for low in range(0, 90, 10)] + [">90"]
        by_range = [self.yaw] * len(RANGES) if self.yaw_by_range is None else self.yaw_by_range
        bins = wrap_angle(np.round(self.labels / _YAW_BIN_DEGREES) * _YAW_BIN_DEGREES)
        return {
            "heads": len(errors) + self.missed_count,
            "answered": len(answered),
            "mean_error": {
                name: _compute_mean(
                    np.abs(wrap_angle(yaw - self.labels))[np.abs(self.labels) <= limit]
                )
                for (name, limit), yaw in zip(RANGES.items(), by_range, strict=True)
            },
            "coverage": _compute_mean(
                (errors <= self.spread)[np.isfinite(errors)].astype(float), 3
            ),
            "counts": dict(zip(names, counts.tolist(), strict=True)),
            "by_yaw": {
                f"{b:.0f}": _summarize_group(signed[bins == b]) for b in np.unique(bins + 0.0)
            },
            "by_person": self._summarize_by(lambda entry: [entry.person]),
            "by_tag": self._summarize_by(lambda entry: entry.tags),
            "training_seconds": self.training_seconds and round(self.training_seconds, 3),
        }

    def _summarize_by(
        self, get_keys: Callable[[Entry], Iterable[str]]
    ) -> dict[str, dict[str, Any]]:
        rows = defaultdict(list)
        for index, entry in enumerate(self.entries):
            for key in get_keys(entry):
                rows[key].append(index)
        signed = self.signed_errors
        return {key: _summarize_group(signed[rows[key]]) for key in sorted(rows)}


class Evaluation(NamedTuple):
    """The result of `evaluate`."""

    title: str
    labels: str
    """One of LABEL_KINDS."""
    predictions: dict[str, Predictions]
    """The evaluated model first, then the default model."""

    def summarize(self) -> dict[str, dict[str, Any]]:
        """Return each model's metrics."""
        return {name: predictions.summarize() for name, predictions in self.predictions.items()}


def _summarize_group(signed: Floats) -> dict[str, Any]:
    return {
        "heads": len(signed),
        "error": _compute_mean(np.abs(signed)),
        "bias": _compute_mean(signed),
    }


def _compute_mean(values: Floats, digits: int = 2) -> float | None:
    values = values[np.isfinite(values)]
    return round(float(values.mean()), digits) if len(values) else None


def format_tables(summaries: dict[str, dict[str, Any]]) -> list[list[list[str]]]:
    """Return Lin et al.'s tables 1 and 2 and the coverage, with a column for each summary."""
    columns = list(summaries.values())
    counts = [["Error, degrees", *summaries]]
    counts += [[name, *(str(c["counts"][name]) for c in columns)] for name in columns[0]["counts"]]
    counts += [["no head", *(str(c["heads"] - c["answered"]) for c in columns)]]
    means = [["Mean error", *summaries]]
    for name, label in zip(RANGES, ("all 360", "within 90", "within 60"), strict=True):
        means.append([label, *(format_number(c["mean_error"][name]) for c in columns)])
    coverages = ("-" if c["coverage"] is None else f"{c['coverage']:.0%}" for c in columns)
    return [counts, [*means, ["within spread", *coverages]]]


def format_number(value: float | None) -> str:
    """Return two decimals, or a dash for None."""
    return "-" if value is None else f"{value:.2f}"
