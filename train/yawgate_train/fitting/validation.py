"""Validates a fit: its errors on held-out people, and its drift on rendered heads."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from yawgate.geometry import Floats, compute_yaw, wrap_angle

from ..data.tables import read_entries
from .config import FitConfig
from .dataset import build_dataset
from .distortion import Distortion
from .encoder import Encoder
from .mappings import MAX_FRONTAL_YAW, CrossValidationResult, PoseRegressor
from .samples import Samples

DRIFT_TABLE = Path(__file__).with_name("drift") / "labels.csv"
MAX_FRONTAL_SHIFT = 4.0
"""Degrees: twice the default model's error on frontal heads, enough to change a door's gate."""
MAX_DRIFT_ERROR_INCREASE = 1.0
"""Degrees of mean error over the full circle, on the rendered heads: about a fifth of it."""
_ERROR_TOLERANCE = 0.01
"""Degrees. It is the report's last digit."""


class Metrics(NamedTuple):
    """Mean absolute yaw errors in degrees, and the fraction of errors within the spread."""

    error: float
    frontal_error: float
    coverage: float


class Drift(NamedTuple):
    """A mapping's effect on rendered heads with exact angles, in mean degrees."""

    frontal_shift: float
    error_before: float
    error_after: float


@dataclass(frozen=True)
class ValidationReport:
    """What `fit` prints. `after` is cross-validated on `samples`."""

    samples: Samples
    before: Metrics
    after: Metrics
    is_mapping_changed: bool
    distortion: Distortion | None
    drift: Drift | None
    """None without an encoder: such a model suits only its own camera and background."""

    @classmethod
    def from_result(
        cls,
        result: CrossValidationResult,
        distortion: Distortion | None,
        base: Encoder | None,
        baseline: Samples,
    ) -> Self:
        """`base` is the encoder without the undistortion, and `baseline` holds its predictions."""
        samples, regressor = result.samples, result.regressor
        base_errors = np.abs(wrap_angle(baseline.predicted_yaw - baseline.reference_yaw))
        extractor = regressor.extractor
        return cls(
            samples,
            _compute_metrics(baseline, base_errors, baseline.predicted_spread),
            _compute_metrics(samples, result.errors, result.cross_validate_spread()),
            not isinstance(extractor, Encoder) or regressor.mapping is not extractor.mapping,
            distortion,
            _measure_drift(regressor, base) if base else None,
        )

    @property
    def has_drifted(self) -> bool:
        """Whether the mapping moves ordinary frontal heads, or raises the error on all of them."""
        shift, before, after = self.drift or Drift(0, 0, 0)
        return shift > MAX_FRONTAL_SHIFT or after > before + MAX_DRIFT_ERROR_INCREASE

    @property
    def is_worse(self) -> bool:
        """Whether the held-out error over the full circle has risen."""
        return self.after.error > self.before.error + _ERROR_TOLERANCE

    def get_rejection_reason(self) -> str | None:
        """Return why the model needs `--force`, or None.

        A fit without an encoder adapts no model, so it is only compared with the default one.
        """
        if self.drift and self.is_worse:
            before, after = self.before.error, self.after.error
            return f"the held-out error rises from {before:.2f} to {after:.2f} degrees"
        if self.has_drifted:
            labels = "keyframes" if self.samples.is_from_turn.any() else "labels"
            return f"it drifts on ordinary heads, so check the {labels}"
        return None

    def __str__(self) -> str:
        who = "people held out" if self.samples.person_count > 1 else "one person, held out in runs"
        has_turns = self.samples.is_from_turn.any()
        labels = "labels estimated from keyframes" if has_turns else "given angles"
        lines = [f"Checked on {len(self.samples)} heads of {who}, against {labels}:"]
        lines.append(f"{'':<24}{'Before':>10}{'After':>10}")
        names = "mean error, all 360", "mean error, within 60", "errors within spread"
        formats = ".2f", ".2f", ".0%"
        for name, spec, *pair in zip(names, formats, self.before, self.after, strict=True):
            cells = ("-" if np.isnan(value) else format(value, spec) for value in pair)
            lines.append(f"  {name:<22}" + "".join(f"{cell:>10}" for cell in cells))
        if self.drift:
            shift, before, after = self.drift
            lines.append(
                f"Drift on rendered heads: frontal ones move by {shift:.1f} degrees, "
                f"and the error goes from {before:.1f} to {after:.1f}."
            )
        return "\n".join([*lines, f"Verdict: {self._format_verdict()}"])

    def _format_verdict(self) -> str:
        if not self.drift:
            comparison = "worse" if self.is_worse else "better"
            return f"{comparison} than the default model on these labels."
        if reason := self.get_rejection_reason():
            return f"{reason}."
        findings = []
        if self.distortion:
            findings.append(f"this camera shows heads {self.distortion}, and the model undoes that")
        if self.is_mapping_changed:
            findings.append("the corrected mapping is closer to your labels")
        if not findings:
            return "no correction helps without harming frontal faces, so only the spread changed."
        advice = " Use it with this camera only." if self.distortion else ""
        return f"{'; '.join(findings)}.{advice}"


def _compute_metrics(samples: Samples, errors: Floats, spreads: Floats) -> Metrics:
    frontal = errors[np.abs(samples.reference_yaw) <= MAX_FRONTAL_YAW]
    frontal_error = float(frontal.mean()) if len(frontal) else np.nan
    return Metrics(float(errors.mean()), frontal_error, float((errors <= spreads).mean()))


def _measure_drift(after: PoseRegressor, base: Encoder) -> Drift:
    heads = build_dataset(read_entries([DRIFT_TABLE]), FitConfig(), base).samples
    before = PoseRegressor(base, base.mapping, after.symmetric)
    old, new = (compute_yaw(regressor.predict_points(heads)) for regressor in (before, after))
    shift = np.abs(wrap_angle(new - old))[np.abs(heads.yaw) <= MAX_FRONTAL_YAW].mean()
    errors = (float(regressor.compute_errors(heads).mean()) for regressor in (before, after))
    return Drift(float(shift), *errors)
