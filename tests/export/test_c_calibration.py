"""Calibrations in C: the parser, the frame's orientation, and the lens."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from firmware import Firmware, compile_c, get_box, run_selfcheck, to_camera_frame
from helpers import FACING, MODELS, ROOT, compute_angle_error

from yawgate import Calibration
from yawgate_train.export.command import export

pytestmark = pytest.mark.compiler


def edit_site(site_path, **changes):
    return json.dumps(json.loads(site_path.read_text()) | changes).encode()


def draw_mask(shape, box):
    rows, columns = np.indices(shape) + 0.5
    return (abs(columns - box.center[0]) < box.w / 2) & (abs(rows - box.center[1]) < box.h / 2)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_rotated_camera_gives_the_upright_results(site_path, firmware, visits, mirror, rotate):
    site = firmware.parse_calibration(edit_site(site_path, mirror=mirror, rotate=rotate))
    upright, rotated = visits[FACING], to_camera_frame(visits[FACING], mirror, rotate)
    (expected,), (head,) = firmware.find(upright), firmware.find(rotated, site)
    assert (head.yaw, head.door_yaw) == pytest.approx((expected.yaw, expected.door_yaw), abs=0.01)
    expected_mask = to_camera_frame(draw_mask(upright.shape, get_box(expected)), mirror, rotate)
    assert (draw_mask(rotated.shape, get_box(head)) == expected_mask).all()
    for function in "estimate", "follow":
        _, from_rotated = firmware.predict(function, rotated, get_box(head), site)
        _, from_upright = firmware.predict(function, upright, get_box(expected))
        assert from_rotated.door_yaw == pytest.approx(from_upright.door_yaw, abs=0.5)


def test_calls_without_a_calibration_apply_the_built_in_rotation(
    site_path, firmware, visits, tmp_path
):
    replace(Calibration.load(site_path), mirror=True, rotate=90).save(tmp_path / "site.json")
    export(MODELS / "default.onnx", tmp_path, calibration_path=tmp_path / "site.json")
    built_in, rotated = Firmware.build(tmp_path, "-O1"), to_camera_frame(visits[FACING], True, 90)
    (expected,), (head,) = firmware.find(visits[FACING]), built_in.find(rotated)
    assert head.door_yaw == pytest.approx(expected.door_yaw, abs=0.5)
    for function in "estimate", "follow":
        _, from_rotated = built_in.predict(function, rotated, get_box(head))
        _, from_upright = firmware.predict(function, visits[FACING], get_box(expected))
        assert from_rotated.door_yaw == pytest.approx(from_upright.door_yaw, abs=0.5)
    library = tmp_path / "yawgate-O1.so"
    assert run_selfcheck(tmp_path, "-DYAWGATE_VERIFIER", library).startswith("OK")


@pytest.mark.parametrize("fov", [60, 110, 160, 180])
def test_lens_mapping_matches_python(firmware, estimator, visits, fov):
    calibration = Calibration.from_angles(20, 15, rotate=90, fov=fov)
    site = firmware.parse_calibration(calibration.to_json().encode())
    upright = np.pad(visits[FACING], ((0, 200), (500, 0)), "edge")  # far from the lens's axis
    rotated = to_camera_frame(upright, False, 90)
    (found,) = firmware.find(rotated, site)
    _, head = firmware.predict("estimate", rotated, get_box(found), site)
    x, y, size, _ = get_box(found)
    (expected,) = estimator.estimate(upright, (upright.shape[1] - y - size, x, size, size))
    angles = calibration.to_door(expected, upright.shape[::-1])
    assert (head.door_yaw, head.door_pitch) == pytest.approx(angles, abs=0.5)
    assert (
        compute_angle_error(head.door_yaw, replace(calibration, lens=None).to_door(expected)[0]) > 5
    )


def test_parser_gives_pythons_numbers_for_any_formatting(site_path, firmware, tmp_path):
    Calibration.from_angles(-15, 1e-5).save(tmp_path / "any-model.json")
    for path in site_path, tmp_path / "any-model.json":
        text, expected = path.read_bytes(), np.array(Calibration.load(path).affine)
        extra = {"note": 'a "}, \\', "report": {"up": [1, 2, 3], "mirror": True}, " up": 0}
        for variant in (
            text,
            text + b"\0",
            b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\t"),
            json.dumps(json.loads(text) | extra, separators=",:").encode(),
            json.dumps(json.loads(text) | extra, sort_keys=True).encode(),
        ):
            site = firmware.parse_calibration(variant)
            assert np.array(site.to_door) == pytest.approx(expected, abs=1e-5) and not site.mirror
    assert "UTF-8" in firmware.parse_calibration(site_path.read_text().encode("utf-16"))


@pytest.mark.parametrize("name", ["site-default-v1.json", "site-v2.json"])
def test_stored_calibration_is_parsed(firmware, name):
    path = ROOT / "tests/stored" / name
    site, expected = firmware.parse_calibration(path.read_bytes()), Calibration.load(path)
    assert np.array(site.to_door) == pytest.approx(np.array(expected.affine), abs=1e-5)
    assert site.fov == pytest.approx(expected.fov or 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "0123"}, "another model"),
        ({"format": "other"}, "not a yawgate calibration"),
        ({"format_version": 3}, "upgrade"),
        ({"format_version": 2}, "fov or projection"),
        ({"format_version": 2, "fov": 180, "projection": 1}, "fov or projection"),
        ({"rotate": 45}, "quarter turn"),
        ({"mirror": "no"}, "true or false"),
        ({"up": [0, 0, 2]}, "no camera"),
        ({"up": [0, 1]}, "no camera"),
        ({"center": [float("nan"), 0]}, "no camera"),
        ({"center": [1e60, 0]}, "no camera"),
        ({"to_circle": [[1, 0], [0, -1]]}, "no camera"),
    ],
)
def test_invalid_calibration_is_rejected(site_path, firmware, changes, message):
    assert message in firmware.parse_calibration(edit_site(site_path, **changes))


def test_parser_survives_fuzzing(c_directory, sanitized):
    program = compile_c(c_directory, "fuzz", ROOT / "tests/export/fuzz_calibration.c", *sanitized)
    accepted_count = int(subprocess.check_output([program, "1", "20000"]))
    assert 200 < accepted_count < 19_000  # the mutations reach both outcomes
