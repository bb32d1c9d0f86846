"""Generates the self-check's test vectors: its inputs, and Python's results for them."""

import itertools
import json
import math
from dataclasses import replace

import onnx

from yawgate import Box, Calibration
from yawgate.detection.proposals import ProposalNetwork
from yawgate.detection.verification import compute_head_logit, logit, verify_proposals
from yawgate.detection.verifier import Verifier
from yawgate.geometry import wrap_angle
from yawgate.inference.crop import get_resizer
from yawgate.inference.model import Model
from yawgate.inference.prediction import PosePrediction
from yawgate.inference.predictor import PosePredictor
from yawgate.io.images import GrayImage, to_gray, to_pixels

from ..samples import SAMPLE_PHOTO
from .literals import format_array, format_macros

_FRAME_SIZE, _HEAD_REGION = (96, 72), Box(160, 100, 320, 240)
_BOXES = [Box(25.25, 12.25, 43, 43), Box(20.25, 14.25, 49, 49), Box(31.25, 11.25, 37, 37)]
"""Rough boxes on the head of the sample photo, at that size."""
_ROUNDING_ERROR_PX = 0.004
"""Several times the difference between C's and Python's box after one pass."""
_MAX_STABLE_CHANGE_DEG = 0.5
"""A quarter of the self-check's tolerance for a refined pose."""
_SHIFTS_PX = 0, 0.5, -0.5, 1, -1, 1.5, -1.5, 2
"""Tried in turn on each box, until its refinement is stable."""
_TYPE_DEFINITION = """typedef struct {
    yawgate_box box;
    float yaw, roll, evidence, built_in_door_yaw, site_door_yaw;
} test_vector;
"""


def generate_vectors(
    model: Model, built_in: Calibration | None, verifier_graph: onnx.ModelProto | None
) -> str:
    """Return the text of yawgate_vectors.h."""
    frame = get_resizer(*_FRAME_SIZE)(to_gray(to_pixels(SAMPLE_PHOTO)), _HEAD_REGION)
    site = Calibration.from_angles(28, 20, mirror=True, rotate=270, fov=140)
    site = replace(site, model=model.checksum)

    def format_vectors(name: str, predictions: list[PosePrediction]) -> str:
        rows = []
        for prediction in predictions:
            head = prediction.to_head()
            roll = math.nan if head.roll is None else head.roll
            evidence = compute_head_logit(prediction) - logit(model.thresholds.found_score)
            door_yaws = (
                c.to_door(head, _FRAME_SIZE)[0] if c else math.nan for c in (built_in, site)
            )
            rows.append([map(float, head.box), head.yaw, roll, evidence, *door_yaws])
        return format_array("test_vector", name, rows)

    def format_found(heads: list[PosePrediction]) -> str:
        first = sorted(heads, key=lambda head: -head.box.w * head.score)[:1]
        # C has no empty array.
        return format_macros({"FOUND": len(heads)}, "TEST") + format_vectors(
            "found", first or followed
        )

    boxes, predictor = _BOXES, None
    if "score" in model.outputs:
        model = Model(model.graph, model.companions)
        model.int8 = model  # C is compiled from the float graphs
        predictor = PosePredictor(model)
        boxes = [_find_stable_box(predictor, frame, box) for box in _BOXES]
    followed = estimated = [_predict_once(model, frame, box) for box in boxes]
    found = format_found([])
    if predictor:
        proposals = ProposalNetwork(model.get_network("finder", int8=False)).propose(frame)
        estimated = [predictor.predict_precisely(frame, box) for box in boxes]
        found = format_found(verify_proposals(predictor, frame, proposals))
        if verifier_graph:
            verifier = Verifier(verifier_graph.SerializeToString())
            verified = format_found(
                verify_proposals(predictor, frame, proposals, verifier=verifier)
            )
            found = f"#ifdef YAWGATE_VERIFIER\n{verified}#else\n{found}#endif\n"
    macros = {
        "WIDTH": _FRAME_SIZE[0],
        "HEIGHT": _FRAME_SIZE[1],
        "SITE": json.dumps(site.to_json()),
    }
    return (
        _TYPE_DEFINITION
        + format_macros(macros, "TEST")
        + format_array("uint8_t", "upright_pixels", frame.ravel().tolist())
        + format_array("yawgate_box", "boxes", (map(float, box) for box in boxes))
        + format_vectors("followed", followed)
        + format_vectors("estimated", estimated)
        + found
    )


def _find_stable_box(predictor: PosePredictor, frame: GrayImage, box: Box) -> Box:
    """Return a box near `box` whose refinement does not depend on rounding.

    Each pass positions the next crop, so elsewhere a correct build could fail its self-check.
    """

    def is_stable(candidate: Box) -> bool:
        errors = itertools.product((-_ROUNDING_ERROR_PX, _ROUNDING_ERROR_PX), repeat=3)
        x, y, size, _ = candidate
        nearby = (Box(x + dx, y + dy, size + ds, size + ds) for dx, dy, ds in errors)
        yaw = predictor.predict_precisely(frame, candidate).yaw
        changes = (wrap_angle(predictor.predict_precisely(frame, b).yaw - yaw) for b in nearby)
        return all(abs(change) <= _MAX_STABLE_CHANGE_DEG for change in changes)

    return next(filter(is_stable, (box._replace(x=box.x + shift) for shift in _SHIFTS_PX)), box)


def _predict_once(model: Model, frame: GrayImage, box: Box) -> PosePrediction:
    """Run the float graph alone: Python's predictors replace the outputs that a model lacks."""
    results = model.run(model.cropper(frame, box)[None], model.outputs)
    values = {name: result[0].tolist() for name, result in zip(model.outputs, results, strict=True)}
    yaw, pitch, spread, score, roll = (
        values.get(name, [math.nan])[0] for name in ("yaw", "pitch", "spread", "score", "roll")
    )
    box = box.apply_correction(*values.get("correction", (0, 0, 0)))
    return PosePrediction(box, yaw, pitch, spread, score, tuple(values["point"]), roll=roll)
