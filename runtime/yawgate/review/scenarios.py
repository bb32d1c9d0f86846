"""Replays the visits through gates with other settings, to count who else would have passed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..calibration.calibration import Calibration
from ..config import format_key
from ..gate.config import UPPER_BOUNDS, GateConfig
from ..gate.gate import Gate
from .records import VisitRecord

_ANGLE_STEPS_DEG = 5, 10, 15, 20
"""Added to a limit. From the defaults, more would admit faces that recognizers confuse."""
_DWELL_FACTOR = 0.5
_ANGLE_NAMES = "max_yaw", "max_pitch", "max_spread"


@dataclass(frozen=True)
class Scenario:
    """A change of settings, and the numbers of the visits whose outcome it changes."""

    toml_lines: list[str]
    gained: list[int]
    lost: list[int]


def would_face(
    visit: VisitRecord, config: GateConfig, calibration: Calibration | None = None
) -> bool:
    """Return whether `visit` opens a gate with `config`, under `calibration` if it is given."""
    gate = Gate.from_config(config)
    return any(
        event.event == "facing"
        for time, head in visit.samples.replay(calibration)
        for event in gate.update([head] if head else [], time)
    )


def try_wider_limits(visits: Sequence[VisitRecord], config: GateConfig) -> list[Scenario]:
    """Return each wider setting that admits more visits than a smaller change of its kind does.

    The last kind widens all the angles at once.
    """
    widest = _widen(config, _ANGLE_NAMES, _ANGLE_STEPS_DEG[-1])
    widest = replace(widest, dwell=config.dwell * _DWELL_FACTOR, facing="either")
    # Most missed visits are passers-by, whom this one replay rules out.
    candidates = [v for v in visits if not v.summary.faced and would_face(v, widest)]
    scenarios: list[Scenario] = []
    for ladder in _list_ladders(config):
        previous_count = 0
        for wider in ladder:
            gained = [visit.number for visit in candidates if would_face(visit, wider)]
            lines = _format_changes(config, wider)
            is_redundant = len(lines) > 1 and any({*s.gained} >= {*gained} for s in scenarios)
            if len(gained) > previous_count and not is_redundant:
                scenarios.append(Scenario(lines, gained, []))
                previous_count = len(gained)
    return scenarios


def try_calibration(
    visits: Sequence[VisitRecord], config: GateConfig, calibration: Calibration, file_name: str
) -> Scenario:
    """Return what `calibration`, saved as `file_name`, changes under the present limits."""
    by_door = replace(config, facing="door") if config.facing == "camera" else config
    changed = [v for v in visits if would_face(v, by_door, calibration) != v.summary.faced]
    return Scenario(
        [f'calibration = "{file_name}"', *_format_changes(config, by_door)],
        gained=[visit.number for visit in changed if not visit.summary.faced],
        lost=[visit.number for visit in changed if visit.summary.faced],
    )


def _list_ladders(config: GateConfig) -> Iterator[list[GateConfig]]:
    for name in _ANGLE_NAMES:
        yield [_widen(config, [name], step) for step in _ANGLE_STEPS_DEG]
    yield [replace(config, dwell=config.dwell * _DWELL_FACTOR)]
    yield [replace(config, facing="either")]
    yield [_widen(config, _ANGLE_NAMES, step) for step in _ANGLE_STEPS_DEG]


def _widen(config: GateConfig, names: Sequence[str], degrees: float) -> GateConfig:
    limits: dict[str, Any] = {
        name: min(getattr(config, name) + degrees, UPPER_BOUNDS[name]) for name in names
    }
    return replace(config, **limits)


def _format_changes(old: GateConfig, new: GateConfig) -> list[str]:
    changes = {name: value for name, value in vars(new).items() if value != getattr(old, name)}
    return [
        f"{format_key(name)} = " + (f'"{value}"' if isinstance(value, str) else f"{value:g}")
        for name, value in changes.items()
    ]
