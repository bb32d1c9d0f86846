"""The flags that are made from `DoorConfig`, `--log-level` and `watch --check`."""

import re
import shlex
import shutil
import socket
import subprocess
import sys

import pytest
from helpers import ROOT, SAMPLES, assert_rejected, parse_json_lines, yawgate

from yawgate import Calibration
from yawgate.config import SETTINGS, Section, format_key

pytestmark = pytest.mark.slow


def test_command_line_overrides_the_file(tmp_path):
    shutil.copy(SAMPLES / "visits.mp4", tmp_path)
    path = tmp_path / "door.toml"
    path.write_text('source = "visits.mp4"\njson = true\nmax-yaw = 0\nlog-level = "error"\n')
    result = yawgate("watch", "--config", path)
    assert [e["visit"]["blocked_by"] for e in parse_json_lines(result) if "visit" in e] == [
        "yaw"
    ] * 4
    assert result.stderr == ""
    events = parse_json_lines(
        yawgate("watch", "--max-yaw", 25, "--mqtt-name", "a-b", "--config", path)
    )
    assert [event["id"] for event in events if event["event"] == "facing"] == [1, 3]
    assert {event["door"] for event in events} == {"a-b"}


def test_invalid_flag_is_wrong_usage_and_invalid_file_is_not(tmp_path):
    assert_rejected(yawgate("watch", "a.mp4", "--dwell", 99), "--dwell", "range", status=2)
    assert_rejected(yawgate("watch", "a.mp4", "--roi", "1,2,3"), "--roi", "X,Y,W,H", status=2)
    assert_rejected(yawgate("watch", "a.mp4", "--mqtt-pictures"), "broker", status=2)
    assert_rejected(yawgate("watch"), "SOURCE", status=2)
    (path := tmp_path / "door.toml").write_text("dwell = 99")
    assert_rejected(yawgate("watch", "--config", path), "door.toml", "dwell")


def test_each_setting_is_a_documented_flag_of_watch():
    usage, manual = yawgate("watch", "--help").stdout, (ROOT / "docs/cli.md").read_text()
    for name, setting in SETTINGS.items():
        if setting.section in (Section.SOURCE, Section.CREDENTIALS):
            assert f"--{format_key(name)} " not in usage
        else:
            assert f"--{format_key(name)}" in usage and f"--{format_key(name)}" in manual


@pytest.mark.parametrize("program", ["yawgate", "yawgate-train"])
def test_each_command_takes_log_level(program):
    listing = yawgate("--help", program=program).stdout.partition("Commands:")[2]
    names = re.findall(r"(?m)^  (\w+)", listing)
    assert len(names) >= 5
    for name in names:
        assert "--log-level" in yawgate(name, "--help", program=program).stdout


def test_debug_level_shows_the_traceback(tmp_path):
    arguments = [sys.executable, "-m", "yawgate", "info", "--model", tmp_path / "missing.onnx"]
    result = subprocess.run([*arguments, "--log-level", "DEBUG"], capture_output=True, text=True)
    assert result.returncode == 1 and "Traceback" in result.stderr and "ModelError" in result.stderr


def test_usage_error_prints_no_password_and_no_control_character():
    url = "http://127.0.0.1/video?password=open sesame"
    result = yawgate("watch", "a.mp4", url, "\x1b[2J")
    assert_rejected(result, "http://127.0.0.1", status=2)
    assert "sesame" not in result.stderr and "\x1b" not in result.stderr


def test_check_connects_to_nothing_and_writes_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        result = yawgate(
            *("watch", "--check", f"rtsp://{address}/1", "--picture-source", f"rtsp://{address}/2"),
            *("--mqtt", address, "--post", f"http://{address}", "--metrics", address),
            *("--save-best", tmp_path / "faces", "--annotate", tmp_path / "video.mp4"),
        )
        assert (result.returncode, result.stderr) == (0, "")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--dwell", "99"], "--dwell"),
        (["--post", "ftp://127.0.0.1"], "--post"),
        (["--model", "site.json"], "site.json"),
        (["--calibration", "missing.json"], "missing.json"),
        (["--calibration", "site.json", "--mirror"], "mirror"),
    ],
)
def test_check_exits_with_status_1(tmp_path, options, expected):
    Calibration.from_angles(10, 10).save(tmp_path / "site.json")
    assert_rejected(yawgate("watch", "--check", "a.mp4", *options, cwd=tmp_path), expected)


@pytest.mark.parametrize("unit", ["yawgate.service", "yawgate@.service"])
def test_systemd_unit_checks_before_it_starts(tmp_path, unit):
    Calibration.from_angles(10, 10).save(tmp_path / "site.json")
    (tmp_path / "%i.toml").write_text('source = "a.mp4"\ncalibration = "site.json"')
    command = re.search(r"(?m)^ExecStartPre=(.*)", (ROOT / "examples" / unit).read_text())[1]
    arguments = shlex.split(command.replace("/etc/yawgate", str(tmp_path)))[1:]
    assert yawgate(*arguments).returncode == 0
    (tmp_path / "site.json").write_text("{")
    assert_rejected(yawgate(*arguments), "site.json")
