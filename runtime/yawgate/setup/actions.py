"""What the page can ask for: each action with its own result, and the state that it shows."""

import math
import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from ..calibration.calibration import Calibration
from ..config.value_types import validate_box
from ..errors import InputError
from ..geometry import Box
from ..io.tables import parse_number
from ..log import redact
from .config_file import ConfigFile
from .draft import LIMIT_NAMES, Draft
from .regions import scale_box
from .session import SetupSession
from .turn import Proposal


class ActionResult(NamedTuple):
    message: str
    status: Literal["confirmed", "warning", "rejected"] = "confirmed"


class SetupActions:
    """The caller holds the session's lock. A rejected action raises a YawgateError.

    Args:
        session: The running door.
        file: What Save writes.
        on_finish: Ends the command.
    """

    def __init__(self, session: SetupSession, file: ConfigFile, on_finish: Callable[[], None]):
        self.session, self._file, self._on_finish = session, file, on_finish
        actions: list[Callable[..., ActionResult]] = [
            *(self.rotate, self.mirror, self.set_region, self.remove_region, self.set_limit),
            *(self.start_turn, self.cancel_turn, self.propose_angles, self.propose_from_visitors),
            *(self.accept_proposal, self.discard_proposal, self.save, self.finish),
        ]
        self.by_name = {action.__name__: action for action in actions}

    def get_state(self) -> dict[str, Any]:
        """Return what the page shows, except the live view."""
        session, draft, visitors = self.session, self.session.draft, self.session.visit_calibrator
        problem = session.source_problem and f"No image from the camera: {session.source_problem}."
        if not problem and (region_problem := session.find_region_problem()):
            problem = f"Not valid: {region_problem}."
        return {
            "source": redact(session.source_name),
            "problem": problem and redact(problem),
            "open": session.pipeline.gate.is_open,
            "size": session.frame_size,
            "view": self._describe_view(),
            "rotate": draft.config.rotate,
            "mirror": draft.config.mirror,
            "regions": [
                {"id": key, "kind": r.kind, "name": r.name, "box": session.get_frame_box(r)}
                for key, r in draft.regions.items()
            ],
            "limits": {name: getattr(draft.config, name) for name in LIMIT_NAMES},
            "calibration": draft.calibration and {"report": draft.calibration.report},
            "calibration_warning": self._find_calibration_warning(),
            "turn": session.turn and session.turn.to_dict(),
            "proposal": session.proposal and session.proposal.to_dict(),
            "visitors": {"count": visitors.visit_count, "required": visitors.required_count},
            "visits": session.visits.to_list(),
            "saved": self._file.start_command._asdict() if self._file.is_saved(draft) else None,
        }

    def rotate(self) -> ActionResult:
        """Turn the image 90 degrees clockwise."""
        return self._reorient(self.session.draft.rotate(self.session.region_size), "Rotated.")

    def mirror(self) -> ActionResult:
        """Flip the image left to right."""
        draft = self.session.draft.mirror(self.session.region_size)
        return self._reorient(draft, f"Mirroring is {'on' if draft.config.mirror else 'off'}.")

    def set_region(self, id: str, kind: str, box: list[float], view: str) -> ActionResult:
        """Add or move a region. `box` is in pixels of the image that the state's `view` names."""
        session, size, frame_size = self.session, self.session.region_size, self.session.frame_size
        if not size or not frame_size or view != self._describe_view():
            raise InputError("the image changed while you were drawing; draw it again")
        scaled_box = scale_box(Box(*validate_box(box)), frame_size, size)
        if not session.is_inside(scaled_box):
            raise InputError("the region is too small, or outside the image")
        session.apply_draft(session.draft.set_region(str(id), kind, scaled_box, size))
        return ActionResult(f"{session.draft.regions[str(id)].name} is set.")

    def remove_region(self, id: str) -> ActionResult:
        """Remove a region. Repeating it removes no other."""
        region = self.session.draft.regions.get(id)
        self.session.apply_draft(self.session.draft.remove_region(id))
        return ActionResult(f"{region.name if region else 'The region'} is removed.")

    def set_limit(self, name: str, value: Any) -> ActionResult:
        """Set one of the gate's limits."""
        if name not in LIMIT_NAMES:
            raise InputError(f"name must be one of {', '.join(LIMIT_NAMES)}")
        draft = self.session.draft
        config = replace(draft.config, **{name: value})
        self.session.apply_draft(replace(draft, config=config))
        return ActionResult(f"The limit is now {getattr(config, name)}.")

    def start_turn(self) -> ActionResult:
        """Start the countdown to a turn."""
        self._check_no_turn()
        if self.session.source_problem:
            raise InputError("the camera sends no frames")
        self.session.start_turn()
        return ActionResult("The turn has started.")

    def cancel_turn(self, id: str) -> ActionResult:
        """Cancel the turn with this id."""
        turn = self.session.turn
        if not turn or turn.id != id or not turn.is_recording:
            raise InputError("that turn has already ended")
        return ActionResult(turn.cancel(), "warning")

    def propose_angles(self, side_angle: str, tilt: str) -> ActionResult:
        """Propose a calibration from angles in degrees, as they were typed."""
        config = self.session.draft.config
        angles = _parse_angle(side_angle, "side angle"), _parse_angle(tilt, "tilt")
        calibration = Calibration.from_angles(
            *angles, mirror=config.mirror, rotate=config.rotate, fov=self.session.draft.fov
        )
        return self._propose("your angles", calibration)

    def propose_from_visitors(self) -> ActionResult:
        """Propose a calibration from the visitors seen so far."""
        return self._propose("the visitors", self.session.visit_calibrator.finish())

    def accept_proposal(self, id: str) -> ActionResult:
        """Use the proposed calibration with this id."""
        session, calibration = self.session, self._take_proposal(id).calibration
        session.apply_draft(replace(session.draft, stored_calibration=calibration))
        session.visits.clear_ended_visits()  # they were judged under the previous calibration
        return ActionResult("The new calibration is in use. Try it, then save.")

    def discard_proposal(self, id: str) -> ActionResult:
        """Discard the proposed calibration with this id."""
        self._take_proposal(id)
        return ActionResult("The proposal is discarded. Nothing has changed.")

    def save(self, drop_calibration: bool = False) -> ActionResult:
        """Write the files. Losing a calibration needs `drop_calibration`."""
        session = self.session
        if self._find_calibration_warning() and not drop_calibration:
            raise InputError("the calibration would be lost; read the warning, and save again")
        if problem := session.find_region_problem():
            raise InputError(problem)
        draft, message = self._file.save(session.draft, session.region_size)
        session.apply_draft(draft)
        return ActionResult(message)

    def finish(self) -> ActionResult:
        """End the command, if everything is saved."""
        if not self._file.is_saved(self.session.draft):
            raise InputError("there are changes that are not saved")
        self._on_finish()
        return ActionResult("Finished. The camera is released.")

    def _describe_view(self) -> str:
        config = self.session.draft.config
        return f"{self.session.frame_size} {config.rotate} {config.mirror}"

    def _find_calibration_warning(self) -> str | None:
        draft = self.session.draft
        if draft.stored_calibration and not draft.calibration:
            return (
                "The calibration was made before the image was rotated or mirrored, so it is not "
                "in use. Turn the image back, or calibrate again."
            )
        if not draft.calibration and self._file.calibration_error:
            return f"The saved calibration cannot be used: {self._file.calibration_error}."
        return None

    def _reorient(self, draft: Draft, message: str) -> ActionResult:
        self.session.apply_draft(draft)
        if draft.stored_calibration and not draft.calibration:
            return ActionResult(f"{message} {self._find_calibration_warning()}", "warning")
        return ActionResult(message)

    def _check_no_turn(self) -> None:
        if self.session.turn and self.session.turn.is_recording:
            raise InputError("a turn is being recorded; cancel it first")

    def _propose(self, method: str, calibration: Calibration) -> ActionResult:
        self._check_no_turn()
        self.session.turn = None
        self.session.proposal = Proposal(secrets.token_hex(4), method, calibration)
        return ActionResult("Check the angles, and accept them to use them.")

    def _take_proposal(self, proposal_id: str) -> Proposal:
        proposal = self.session.proposal
        if not proposal or proposal.id != proposal_id:
            raise InputError("that proposal was already accepted, discarded or replaced")
        self.session.proposal = None
        return proposal


def _parse_angle(text: str, label: str) -> float:
    try:
        angle = parse_number(str(text), ";")  # under this delimiter, a comma is always decimal
    except ValueError:
        angle = math.nan
    if not math.isfinite(angle):
        raise InputError(f"the {label} must be a number of degrees, such as -7.5")
    return angle
