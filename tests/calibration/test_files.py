import json
from dataclasses import replace

import pytest
from visitors import Camera, record_turn

from yawgate import Calibration, CalibrationError


def test_a_file_round_trips_and_damage_is_named(tmp_path, tracker):
    calibration, path = record_turn(tracker, Camera(10, 30)).finish(), tmp_path / "site.json"
    calibration.save(path)
    assert Calibration.load(path) == replace(
        calibration, report=json.loads(path.read_text())["report"]
    )
    valid = json.loads(path.read_text())
    for text, cause in [
        ("{", "damaged"),
        ("[]", "not a yawgate calibration"),
        (json.dumps(valid | {"format_version": 3}), "upgrade"),
        (json.dumps(valid | {"format_version": "big"}).replace('"big"', "1e999"), "finite"),
        (json.dumps(valid | {"format_version": float("nan")}), "finite"),
        (json.dumps(valid | {"format_version": None}), "finite"),
        (json.dumps(valid | {"format_version": 10**400}), "damaged"),
        (json.dumps(valid | {"center": [10**400, 0]}), "damaged"),
        (json.dumps(valid | {"rotate": float("inf")}), "quarter turn"),
        (json.dumps(valid | {"up": [float("nan"), 0, 1]}), "finite"),
        (json.dumps(valid | {"to_circle": [[0, 0], [0, 0]]}), "no camera"),
        (json.dumps({key: valid[key] for key in valid if key != "center"}), "center"),
    ]:
        path.write_text(text)
        with pytest.raises(CalibrationError, match=cause):
            Calibration.load(path)
