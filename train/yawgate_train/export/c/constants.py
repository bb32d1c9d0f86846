"""The Python constants that the C sources use, by macro name without the YAWGATE_ prefix."""

from yawgate import geometry
from yawgate.calibration import calibration, lens
from yawgate.detection import estimator, proposals, verification
from yawgate.inference import predictor

CONSTANTS: dict[str, object] = {
    "MAX_COORDINATE": geometry.MAX_COORDINATE,
    "SAME_HEAD_OVERLAP": geometry.MIN_SAME_HEAD_INTERSECTION,
    "BOX_TOLERANCE": predictor.BOX_TOLERANCE,
    "PRECISE_BOX_TOLERANCE": predictor.PRECISE_BOX_TOLERANCE,
    "MAX_AVERAGING_DISTANCE": predictor.MAX_AVERAGING_DISTANCE,
    "JITTERS": predictor.JITTERS,
    "MAX_REFINEMENT_STEPS": predictor.MAX_REFINEMENT_STEPS,
    "FINE_SAMPLES": predictor.FINE_SAMPLES,
    "EDGE_TOLERANCE": predictor.EDGE_TOLERANCE,
    "READER_MIN_SIZE": predictor.MIN_BOX_SIZE,
    "CELL_SIZE": proposals.CELL,
    "NOMINAL_HEAD_SIZE": proposals.NOMINAL_HEAD,
    "MIN_LEVEL_HEAD_SIZE": proposals.MIN_LEVEL_HEAD_SIZE,
    "FINDER_SMALLEST_HEAD": proposals.MIN_HEAD_SIZE,
    "FINDER_MAX_LEVEL_SIDE": proposals.MAX_LEVEL_SIDE,
    "MAX_PROPOSALS": proposals.MAX_PROPOSALS,
    "MIN_PROPOSAL_LOGIT": proposals.MIN_PROPOSAL_LOGIT,
    "PROPOSAL_WEIGHT": verification.PROPOSAL_WEIGHT,
    "SPREAD_WEIGHT": verification.SPREAD_WEIGHT,
    "REFERENCE_SPREAD_DEG": verification.REFERENCE_SPREAD_DEG,
    "RECOVERABLE_LOGIT": verification.RECOVERABLE_LOGIT,
    "SIZE_TOLERANCE": verification.SIZE_TOLERANCE,
    "MAX_OVERLAP": verification.MAX_OVERLAP,
    "CLOSE_UP_LOGIT": estimator.CLOSE_UP_LOGIT,
    "CALIBRATION_FORMAT_VERSION": calibration.FORMAT_VERSION,
    "CALIBRATION_MAX_MAGNITUDE": calibration.MAX_MAGNITUDE,
    "CALIBRATION_UNIT_TOLERANCE": calibration.UNIT_TOLERANCE,
    "CALIBRATION_MIN_DETERMINANT": calibration.MIN_DETERMINANT,
    "MIN_FOV_DEG": lens.MIN_FOV_DEG,
    "MAX_FOV_DEG": lens.MAX_FOV_DEG,
    "MIN_PROJECTION": lens.MIN_PROJECTION,
    "MAX_PROJECTED_FOV_DEG": lens.MAX_PROJECTED_FOV_DEG,
}
