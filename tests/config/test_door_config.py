import dataclasses
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

from yawgate import Box, DoorConfig, InputError
from yawgate.config import SETTINGS, ConfigError
from yawgate.gate.config import UPPER_BOUNDS, GateConfig
from yawgate.service.factory import create_gate_config, create_tracker
from yawgate.tracking.tracker import Tracker

STORED = ROOT / "tests" / "stored"


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, encoding="utf-8", **overrides):
        (tmp_path / "door.toml").write_bytes(text.encode(encoding))
        return DoorConfig.load(tmp_path / "door.toml", **overrides)

    return load_text


def test_format_1_file_of_a_released_version_loads_whole():
    config = DoorConfig.load(STORED / "door-v1.toml")
    assert config == DoorConfig(
        source="/dev/video0",
        size="480x360",
        format="mjpeg",
        fps=15,
        roi=(20, 0, 440, 340),
        ignore=(0, 0, 30.5, 40),
        min_size=32,
        max_yaw=30,
        facing="either",
        calibration=STORED / "site-default-v1.json",
        mqtt="mqtt://door@homeassistant.local",
        name="front",
        mqtt_pictures=True,
        post="http://192.168.1.5:8000/api/v1/recognition/recognize",
        save_best="/var/lib/yawgate-front",
    )
    assert create_tracker(config).calibration is not None


def test_file_saved_on_windows_loads(load_text, tmp_path):
    text = """format_version = 1
        source = "rtsp://camera/stream"
        Max_Yaw = 30
        rotate = "90"
        facing = "EITHER"
        calibration = "door.json"
        region-size = "640X480"
        roi = [[0, 0, 100, 200], [300, 0, 50.5, 50]]
        ignore = [1, 2, 3, 4]"""
    config = load_text(text.replace("\n", "\r\n"), "utf-8-sig")
    assert (config.source, config.calibration) == ("rtsp://camera/stream", tmp_path / "door.json")
    assert (config.max_yaw, config.rotate, config.facing) == (30, 90, "either")
    assert (config.roi, config.ignore) == (((0, 0, 100, 200), (300, 0, 50.5, 50)), ((1, 2, 3, 4),))
    assert config.region_frame_size == (640, 480)


def test_source_path_is_relative_to_the_file(load_text, tmp_path):
    assert load_text('source = "clip.mp4"').source == str(tmp_path / "clip.mp4")
    assert load_text('source = "-"').source == "-"


def test_overrides_win_over_the_environment_and_that_over_the_file(load_text, monkeypatch):
    text = 'source = "/file"\nmqtt = "file"\npost = "file"\nroi = [1, 2, 3, 4]'
    for name, value in {"SOURCE": "/environment", "MQTT": "environment", "POST": ""}.items():
        monkeypatch.setenv(f"YAWGATE_{name}", value)
    config = load_text(text, source="/override", roi=[(5, 6, 7, 8)])
    assert (config.source, config.mqtt, config.post) == ("/override", "environment", "file")
    assert config.roi == ((5, 6, 7, 8),)
    assert DoorConfig().source is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('dwell = "1"', "dwell: it must be a number"),
        ("dwell = true", "dwell: it must be a number"),
        ("dwell = 99", "dwell: 99 is not in the range 0 to 60"),
        ("dwell = nan", "dwell: nan is not in the range"),
        ("save-limit = 1.5", "save-limit: it must be an integer"),
        ('mirror = "no"', "mirror: it must be true or false"),
        ("rotate = 45", "rotate: .*90"),
        ('facing = "lens"', "facing: .*either"),
        ("roi = [[1, 2, 3]]", "roi: it must be a list of boxes"),
        ("roi = [1, 2, 0, 4]", "roi: .*positive width"),
        ('name = "a/#"', "name: .*letters"),
        ('metrics = "9464"', "metrics: give HOST:PORT"),
        ('[mqtt]\npassword = "x"', "mqtt: it must be text in quotes$"),
        ('mqtt-password = "x"', "YAWGATE_MQTT_PASSWORD"),
        ('config = "door.toml"', "config is not a setting"),
        ("max-jaw = 30", "max-jaw is not a setting; did you mean max-yaw"),
        ("max-yaw = 1\nmax_yaw = 2", "max-yaw is set twice"),
        ('name = "a"\nmqtt-name = "b"', "name is set twice"),
        ("format_version = 2\nnew = 1", "format_version"),
        ("format_version = 1e999", "format_version"),
        ("source = rtsp://camera", "line 1"),
    ],
)
def test_invalid_file_error_names_the_cause(load_text, text, expected):
    with pytest.raises(InputError, match=f"door.toml: .*{expected}"):
        load_text(text)


def test_python_values_are_normalized_and_frozen():
    config = DoorConfig(
        source=Path("a.mp4"), model="m.onnx", roi=Box(1, 2, 3, 4), dwell=np.float32(0.25)
    )
    assert (config.source, config.model, config.roi) == ("a.mp4", Path("m.onnx"), ((1, 2, 3, 4),))
    assert type(config.dwell) is float and hash(config) == hash(dataclasses.replace(config))
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.dwell = 1


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9)


@given(value=scalars | st.lists(scalars | st.lists(scalars, max_size=4), max_size=4))
def test_any_value_is_accepted_or_rejected_by_name(value):
    for name in SETTINGS:
        try:
            config = DoorConfig(**{name: value})
        except ConfigError as error:
            assert error.name == name
        else:
            assert dataclasses.replace(config) == config


def test_repr_has_no_secrets():
    names = "source", "picture_source", "mqtt", "post", "mqtt_password", "post_header"
    assert "hunter2" not in repr(DoorConfig(**dict.fromkeys(names, "hunter2")))


def test_defaults_and_bounds_match_the_library():
    assert create_gate_config(DoorConfig()) == GateConfig()
    assert DoorConfig().min_size == Tracker().min_size
    for name in UPPER_BOUNDS.keys() & SETTINGS.keys():
        assert SETTINGS[name].value_type.maximum == UPPER_BOUNDS[name]


def test_config_imports_only_the_standard_library():
    program = "import sys; from yawgate import DoorConfig; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "typer", "PIL", "onnxruntime"} & set(modules)
