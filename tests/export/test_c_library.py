"""The calls of yawgate.h, against Python's results."""

import shutil
import subprocess

import numpy as np
import onnx
import pytest
from firmware import CCalibration, compile_c, get_box, run_selfcheck
from helpers import (
    DATA,
    EMPTY,
    FACING,
    MODELS,
    ROOT,
    SAMPLES,
    assert_rejected,
    compute_angle_error,
    needs_data,
    read_rows,
    yawgate_train,
)
from onnx.utils import Extractor

from yawgate import Calibration
from yawgate.geometry import is_same_head
from yawgate.io.images import to_gray, to_pixels
from yawgate.io.video import read_video
from yawgate_train.export.command import export
from yawgate_train.fitting.distortion import Distortion, prepend_undistortion
from yawgate_train.fitting.encoder import Encoder

pytestmark = pytest.mark.compiler


def is_same_pose(head, expected, calibration):
    roll = np.nan if expected.roll is None else expected.roll
    lengths = expected.pitch, roll, expected.box.x, expected.box.w
    return (
        compute_angle_error(head.yaw, expected.yaw) <= 0.5
        and compute_angle_error(head.door_yaw, calibration.to_door(expected)[0]) <= 0.5
        and (head.pitch, head.roll, head.box.x, head.box.w)
        == pytest.approx(lengths, abs=0.5, nan_ok=True)
        and (head.score, head.spread) == pytest.approx((expected.score, expected.spread), rel=0.05)
    )


def count_matching_poses(firmware, estimator, calibration, frames):
    """Assert that C gives Python's pose on each frame that has a head, and count those frames."""
    results = []
    for frame in frames:
        for found in estimator.estimate(frame)[:1]:
            box = np.round(found.box) + [3, -2, 0, 4]
            status, head = firmware.predict("estimate", frame, box)
            (expected,) = estimator.estimate(frame, box)
            results.append(status == 0 and is_same_pose(head, expected, calibration))
    assert results.count(False) == 0
    return len(results)


def test_poses_match_python_on_frames_with_a_stride(firmware, estimator, site_path, visits):
    padded = (np.pad(frame, ((0, 0), (0, 32)))[:, :480] for frame in visits[::4])
    assert count_matching_poses(firmware, estimator, Calibration.load(site_path), padded) > 50


@needs_data
def test_poses_match_python_on_500_real_frames(firmware, estimator, site_path):
    frames = map(to_pixels, sorted((DATA / "pointing04").glob("*/*.jpg"))[-546:])
    assert count_matching_poses(firmware, estimator, Calibration.load(site_path), frames) >= 500


@pytest.mark.parametrize(
    "box",
    [
        (9, 9, 0, 9),
        (9, 9, 9, -1),
        (np.nan, 9, 9, 9),
        (9, 9, np.inf, 9),
        (480, 9, 9, 9),
        (9, -9, 9, 9),
    ],
)
def test_invalid_box_is_an_error(firmware, visits, box):
    status, head = firmware.predict("estimate", visits[0], box)
    assert status == 2 and np.isnan(head.yaw) and np.isnan(head.score)


def test_find_returns_the_visitor_and_nothing_in_the_empty_scene(firmware, estimator, visits):
    (expected,), (head,) = estimator.estimate(visits[FACING]), firmware.find(visits[FACING])
    assert get_box(head).compute_overlap(expected.box) > 0.85
    assert compute_angle_error(head.yaw, expected.yaw) < 5
    assert firmware.find(visits[EMPTY]) == []
    assert firmware.find(visits[FACING], min_size=2 * head.box.w) == []


def test_find_fills_a_small_capacity_with_the_most_prominent_heads(firmware, visits):
    small = np.pad(visits[FACING][::2, ::2], ((0, 180), (0, 0)), "edge")
    frame = np.hstack([small, visits[FACING], small])
    heads = firmware.find(frame)
    assert len(heads) == 3 and heads[0].box.w > 1.5 * heads[1].box.w
    assert [get_box(head) for head in firmware.find(frame, capacity=1)] == [get_box(heads[0])]


@needs_data
def test_find_matches_python_on_real_photos(firmware, estimator):
    photos = [row for row in read_rows(DATA / "wild/photos.csv") if row["split"] == "test"]
    matched_count = python_count = c_count = 0
    for photo in photos:
        pixels = np.ascontiguousarray(to_gray(to_pixels(DATA / "wild" / photo["image"])))
        expected, actual = estimator.estimate(pixels), firmware.find(pixels)
        matched_count += sum(any(is_same_head(a.box, get_box(b)) for b in actual) for a in expected)
        python_count, c_count = python_count + len(expected), c_count + len(actual)
    assert matched_count >= 0.95 * max(python_count, c_count) > 100


@pytest.mark.parametrize("min_size", [0, -24, 9, np.nan, np.inf])
def test_invalid_min_size_is_an_error(firmware, visits, min_size):
    assert firmware.find(visits[FACING], min_size=min_size) == -2


@pytest.mark.parametrize("rotate", [45, -90, 360])
def test_invalid_rotation_is_an_error(firmware, visits, rotate):
    calibration = CCalibration(rotate=rotate)
    assert firmware.find(visits[FACING], calibration) == -1
    assert firmware.predict("follow", visits[FACING], (9, 9, 40, 40), calibration)[0] == 1


def test_follow_example_tracks_a_turn_under_the_sanitizers(c_directory, sanitized, estimator):
    program = compile_c(c_directory, "follow", ROOT / "examples/follow_head.c", *sanitized)
    frames = [frame.pixels for frame in read_video(SAMPLES / "chair-04.mp4")][:376:2]

    def run(box, frames):
        raw = b"".join(frame.tobytes() for frame in frames)
        return subprocess.check_output([program, *map(str, (360, 240, *box))], input=raw)

    lines = run(estimator.estimate(frames[0])[0].box[:3], frames).splitlines()
    yaws = [float(lines[index].split()[2]) for index in (0, 61, 124, 187)]
    assert compute_angle_error(yaws, [0, 90, 180, -90]).max() < 15
    for box in (-50, -50, 60), (359, 239, 900_000), (0, 0, 1e-20):
        assert run(box, frames[:1]) == b"0 no head\n"


def test_model_with_undistortion_passes_the_selfcheck_without_simd(estimator, tmp_path):
    model = prepend_undistortion(Distortion(0.1, 0.1, 0), Encoder(estimator.model)).model
    (tmp_path / "lens.onnx").write_bytes(model.graph)
    export(tmp_path / "lens.onnx", tmp_path)
    assert run_selfcheck(tmp_path, "-O1", "-DYAWGATE_NO_SIMD", "yawgate.c").startswith("OK")


def test_bundles_own_verifier_passes_the_selfcheck(tmp_path):
    """The pose network, at a stride that suits the wider crop, stands in for a trained verifier."""
    network = onnx.load(
        model_path := shutil.copy(ROOT / "tests/stored/model-v2.onnx", tmp_path / "m.onnx")
    )
    for side in network.graph.input[0].type.tensor_type.shape.dim[2:]:
        side.dim_value = 80
    first_layer, sigmoid = (
        next(n for n in network.graph.node if n.op_type == op) for op in ("Conv", "Sigmoid")
    )
    next(a for a in first_layer.attribute if a.name == "strides").ints[:] = 5, 5
    sigmoid.op_type, sigmoid.output[0] = "Identity", "logit"
    next(output for output in network.graph.output if output.name == "score").name = "logit"
    verifier = Extractor(onnx.shape_inference.infer_shapes(network)).extract_model(
        ["crop"], ["logit", "correction"]
    )
    for name in "m.verifier.onnx", "m.verifier.int8.onnx":
        onnx.save(verifier, tmp_path / name)
    export(model_path, tmp_path / "c")
    assert (tmp_path / "c/verifier/yawgate_verifier.h").is_file()
    assert run_selfcheck(tmp_path / "c", "-O1", "-DYAWGATE_VERIFIER", "yawgate.c").startswith("OK")


@pytest.mark.parametrize("name", ["model-v1.onnx", "model-v2.onnx"])
def test_stored_model_passes_the_selfcheck(name, tmp_path):
    export(ROOT / "tests/stored" / name, tmp_path)
    assert run_selfcheck(tmp_path, "-O1", "yawgate.c").startswith("OK")


def test_models_without_an_encoder_pass_the_selfcheck(site_path, tmp_path):
    options = "--features", "lda", "--classes", 2, "--force", "-o", tmp_path / "lda.onnx"
    assert yawgate_train("fit", SAMPLES / "heads/labels.csv", *options).returncode == 0
    for model in MODELS / "paper.onnx", tmp_path / "lda.onnx":
        export(model, tmp_path)
        assert run_selfcheck(tmp_path, "yawgate.c").startswith("OK")
    options = "--c", tmp_path, "--calibration", site_path
    assert_rejected(yawgate_train("export", MODELS / "paper.onnx", *options), "another model")
