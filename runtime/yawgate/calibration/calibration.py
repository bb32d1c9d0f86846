"""A mounted camera's calibration: its mapping to the door's angles, and its file."""

import json
import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import CalibrationError, InputError
from ..geometry import Floats, compute_angle
from ..head import Head
from ..inference.model import Model
from ..io.files import PathLike, write_file
from ..io.tables import read_text
from .lens import Lens
from .samples import FrameSize, PoseSample

if TYPE_CHECKING:
    from .extrinsics import Extrinsics

FORMAT = "yawgate-calibration"
FORMAT_VERSION = 2
"""Format 2 adds the lens. A calibration without one is saved as format 1."""
MAX_MAGNITUDE = 1000
"""Of a stored number. The mapping's lie near 1, and this also rejects infinities and NaN."""
UNIT_TOLERANCE = 0.01
"""How far the length of `up` may be from 1, after someone has rounded its numbers."""
MIN_DETERMINANT = 0.01
"""Of `to_circle`. A smaller one would collapse or mirror the circle."""


@dataclass(frozen=True)
class Calibration:
    """Maps the yaw that a camera sees to the rotation about the vertical, 0 facing the door."""

    model: str | None
    """The checksum of the model that it was made with. None is compatible with every model."""
    mirror: bool
    rotate: int
    up: tuple[float, float, float]
    """The true vertical, as (toward the camera, image right, image up)."""
    center: tuple[float, float]
    to_circle: tuple[tuple[float, float], tuple[float, float]]
    """With `center`, maps the ellipse of a turn onto the unit circle, with the door at (1, 0)."""
    report: dict[str, Any]
    """What was measured, for display. Nothing is computed from it."""
    lens: Lens | None = None
    """With a lens, each head is first rotated to the center of the frame."""

    @classmethod
    def from_extrinsics(
        cls,
        extrinsics: "Extrinsics | tuple[Floats, Floats, Floats, dict[str, Any]]",
        lens: Lens | None,
        model: str | None,
        mirror: bool,
        rotate: int,
    ) -> "Calibration":
        """Build a calibration from the arrays `up`, `center` and `to_circle`, and the report."""
        *arrays, report = extrinsics
        up, center, (cos_row, sin_row) = (array.tolist() for array in arrays)
        to_circle = tuple(cos_row), tuple(sin_row)
        if lens:
            report = {"fov": {"degrees": lens.fov, "interval": None}} | report
        return cls(model, mirror, rotate, tuple(up), tuple(center), to_circle, report, lens)

    @classmethod
    def from_angles(
        cls,
        side_angle: float,
        tilt: float,
        *,
        mirror: bool = False,
        rotate: int = 0,
        fov: float | None = None,
    ) -> "Calibration":
        """Build a calibration from measured angles. It is compatible with every model.

        Args:
            side_angle: Degrees from the camera to the door, positive toward the upright frame's
                right. With `fov`, both angles are those of a head at the center of the frame.
            tilt: Degrees by which the camera looks down.
            mirror: As given to `Tracker`.
            rotate: As given to `Tracker`.
            fov: The horizontal field of view of the upright frame, in degrees.

        Raises:
            InputError: An angle is out of range.
        """
        # Imported here, so that a door which only loads its calibration starts without the fitter.
        from .extrinsics import compute_given_extrinsics

        lens = None if fov is None else Lens.from_fov(fov)
        extrinsics = compute_given_extrinsics(side_angle, tilt)
        return cls.from_extrinsics(extrinsics, lens, None, mirror, rotate)

    @property
    def fov(self) -> float | None:
        """The horizontal field of view in degrees, or None if positions are not corrected."""
        return self.lens.fov if self.lens else None

    @cached_property
    def affine(self) -> tuple[tuple[float, ...], ...]:
        """Rows that map (x1, x2, sin pitch, 1) to the door's cos, sin and up."""
        up, matrix = np.array(self.up), np.array(self.to_circle)
        # A nod moves the nose along the vertical, so that component is removed first.
        leveled = (np.eye(3) - np.outer(up, up))[:2]
        rows = np.column_stack([matrix @ leveled, -matrix @ self.center])
        return tuple(map(tuple, np.vstack([rows, [*up, 0]]).tolist()))

    def to_door(self, head: Head, frame_size: FrameSize | None = None) -> tuple[float, float]:
        """Return the head's `door_yaw` and `door_pitch`, in degrees.

        `frame_size` is the upright frame's (width, height), by default that of `head.frame`.
        Raises InputError if the calibration has a field of view and neither is known.
        """
        return self.map_sample(PoseSample.from_head(head, frame_size, self.lens))

    def map_sample(self, sample: PoseSample) -> tuple[float, float]:
        """Return what `to_door` does, for a stored sample."""
        x1, x2, rise, x, y, _, _ = sample
        if self.lens:
            x1, x2, rise = self.lens.rotate_to_axis(x1, x2, rise, x, y)
        cos, sin, up = (a * x1 + b * x2 + c * rise + d for a, b, c, d in self.affine)
        return compute_angle(cos, sin), math.degrees(math.asin(max(-1, min(1, up))))

    def check(self, model: Model, mirror: bool | None = None, rotate: int | None = None) -> None:
        """Raise CalibrationError if it was made with another model or frame orientation."""
        if self.model not in (None, model.checksum, *model.predecessors):
            raise CalibrationError(
                f"the calibration was made with another model than {model.name}; "
                "use that model, or calibrate again"
            )
        if mirror not in (None, self.mirror) or rotate not in (None, self.rotate):
            raise CalibrationError(
                f"the calibration was made with mirror {'on' if self.mirror else 'off'} and "
                f"rotate {self.rotate}; use the same, or calibrate again"
            )

    def to_json(self) -> str:
        """Return the text of the calibration's file."""
        fields = asdict(self)
        lens = fields.pop("lens") or {}
        header = {"format": FORMAT, "format_version": FORMAT_VERSION if lens else 1}
        return json.dumps(header | lens | fields, indent=2) + "\n"

    def save(self, path: PathLike) -> None:
        """Write the file atomically. Raises InputError if `path` is not writable."""
        write_file(path, self.to_json())

    @classmethod
    def load(cls, path: PathLike) -> "Calibration":
        """Read a file of format 1 or 2. Raises CalibrationError if it is invalid or too new."""
        try:
            fields = json.loads(read_text(path))
        except InputError as error:
            raise CalibrationError(str(error)) from error
        except (ValueError, RecursionError) as error:
            raise CalibrationError(f"{path}: not a calibration, or damaged: {error}") from error
        if not isinstance(fields, dict) or fields.get("format") != FORMAT:
            raise CalibrationError(f"{path}: not a yawgate calibration")
        try:
            version = _read_array(fields, "format_version")
            if version > FORMAT_VERSION:
                raise CalibrationError(
                    f"{path}: format {version:g} is newer than {FORMAT_VERSION}, "
                    "the newest that this yawgate reads; upgrade yawgate"
                )
            return cls._parse_fields(fields, has_lens=bool(version > 1))
        except KeyError as error:
            raise CalibrationError(f"{path}: damaged: {error} is missing") from error
        except (TypeError, ValueError) as error:
            raise CalibrationError(f"{path}: damaged: {error}") from error

    @classmethod
    def _parse_fields(cls, fields: dict[str, Any], has_lens: bool) -> "Calibration":
        up, center = _read_array(fields, "up", 3), _read_array(fields, "center", 2)
        matrix = _read_array(fields, "to_circle", 2, 2)
        if abs(np.linalg.norm(up) - 1) > UNIT_TOLERANCE or np.linalg.det(matrix) < MIN_DETERMINANT:
            raise ValueError("its numbers describe no camera")
        if not isinstance(fields["mirror"], bool) or fields["rotate"] not in (0, 90, 180, 270):
            raise ValueError("mirror must be true or false, and rotate a quarter turn")
        lens = None
        if has_lens:
            lens = Lens(float(_read_array(fields, "fov")), float(_read_array(fields, "projection")))
        model = None if fields["model"] is None else str(fields["model"])
        extrinsics = up, center, matrix, dict(fields["report"])
        return cls.from_extrinsics(extrinsics, lens, model, fields["mirror"], int(fields["rotate"]))


def _read_array(fields: dict[str, Any], name: str, *shape: int) -> Floats:
    try:
        array = np.array(fields[name], float)
    except (TypeError, ValueError, OverflowError):
        array = np.array(np.nan)
    if array.shape != shape or not (np.abs(array) < MAX_MAGNITUDE).all():
        count = f"{math.prod(shape)} finite numbers" if shape else "a finite number"
        raise ValueError(f"{name} must hold {count}, under {MAX_MAGNITUDE}")
    return array
