import pickle

import numpy as np
import pytest
from helpers import DATA, FACING, MODELS, load_rendered_head, needs_data
from PIL import Image

from yawgate import Box, Estimator, ModelError
from yawgate.detection.verification import verify_proposals
from yawgate.inference.model import Model
from yawgate_train.data.scenes import read_scenes
from yawgate_train.evaluation.detection import evaluate_detector


def test_verifier_separates_a_head_from_a_torso_and_corrects_its_box(estimator, visits):
    frame = visits[FACING]
    box = estimator.estimate(frame)[0].box
    shifted = box.apply_correction(0.08, -0.06, 0.1)
    logit, corrected = estimator.verifier.score_box(frame, shifted)
    assert logit > 2
    assert (
        corrected.compute_intersection(box) / corrected.w**2
        > shifted.compute_intersection(box) / shifted.w**2
    )
    assert estimator.verifier.score_box(frame, box.apply_correction(0, 1.3, 0))[0] < -2


@pytest.mark.parametrize("use_verifier", [True, False])
def test_duplicates_and_known_heads_are_omitted(estimator, visits, use_verifier):
    frame, verifier = visits[FACING], estimator.verifier if use_verifier else None
    proposals = 2 * estimator.proposal_network.propose(frame)
    (head,) = verify_proposals(estimator.predictor, frame, proposals, verifier=verifier)
    assert head.score >= estimator.model.thresholds.found_score
    assert not verify_proposals(
        estimator.predictor, frame, proposals, [head.box], verifier=verifier
    )


def test_damaged_verifier_is_rejected():
    for graph in (b"not ONNX", (MODELS / "finder.onnx").read_bytes()):
        with pytest.raises(ModelError, match="verifier"):
            Estimator(Model(MODELS / "default.onnx", {"verifier": graph}))


def test_unpickled_estimator_verifies_alike(estimator, photo):
    assert pickle.loads(pickle.dumps(estimator)).estimate(photo) == estimator.estimate(photo)


def test_roll_is_positive_when_the_head_leans_to_image_right(estimator):
    tile, _ = load_rendered_head(0)
    image = Image.new("RGB", tile.size, (150, 150, 150))
    image.paste(tile, (0, 0), tile)
    box, angles = Box(36, 26, 56, 56), np.array([-30, -15, 0, 15, 30])
    images = [
        image.rotate(-a, Image.Resampling.BICUBIC, center=box.center, fillcolor=(150,) * 3)
        for a in angles
    ]
    rolls = np.array([estimator.estimate(rotated, box)[0].roll for rotated in images])
    assert rolls - rolls[2] == pytest.approx(angles, abs=6)
    mirrored = estimator.estimate(np.asarray(images[-1])[:, ::-1], box)[0]
    assert mirrored.roll == pytest.approx(-rolls[-1], abs=0.5)


@needs_data
@pytest.mark.slow
def test_real_heads_are_found_and_pets_are_not(estimator):
    def evaluate(directory, tag=None):
        scenes = [
            s for s in read_scenes(DATA / directory) if s.validation and tag in (None, *s.tags)
        ]
        results = evaluate_detector(
            scenes, lambda image: [(h.box, h.score) for h in estimator.estimate(image)]
        )
        return results.compute_metrics()

    people = evaluate("wild")
    assert people["found"] >= 81 and people["false"] <= 2.5
    assert evaluate("negatives", "pets")["empty"] <= 4
