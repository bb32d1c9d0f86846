"""`yawgate setup` as a process."""

import json
import os
import shutil
import socket
import subprocess
import urllib.request
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from helpers import FACING, SAMPLES, assert_rejected, wait_until, yawgate

pytestmark = pytest.mark.slow
CLIP = SAMPLES / "visits.mp4"


def fetch_state(url, action=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    path, body = (f"actions/{action}/{action}", b"{}") if action else ("state", None)
    with opener.open(url + path, body, timeout=30) as response:
        return json.load(response)["state"]


def test_prints_a_qr_code_and_stops_when_idle(start_command, tmp_path):
    process, url = start_command(CLIP, "-o", tmp_path / "door.toml", "--idle", 1)
    assert process.wait(30) == 0 and urlsplit(url).hostname == "127.0.0.1"
    assert "without a viewer" in process.stderr.read()
    rows = [line for line in process.stdout.read().splitlines() if line.startswith("█")]
    light = [[cell in blocks for cell in row] for row in rows for blocks in ("█▀", "█▄")]
    image = np.kron(np.pad(light, 4, constant_values=True), np.full((6, 6), 255)).astype(np.uint8)
    assert cv2.QRCodeDetectorAruco().detectAndDecode(image)[0] == url


def test_stalled_viewers_delay_no_frame_and_the_start_command_runs(start_command, tmp_path):
    environment = os.environ | {"PATH": os.defpath}
    source = {"YAWGATE_SOURCE": CLIP.name}
    process, url = start_command("-o", tmp_path / "a b.toml", env=environment | source, cwd=SAMPLES)
    address = urlsplit(url)
    viewers = [socket.create_connection((address.hostname, address.port)) for _ in range(6)]
    for viewer in viewers:
        viewer.sendall(f"GET {address.path}state HTTP/1.1\r\nHost: x\r\n\r\n".encode() * 100)
    wait_until(lambda: any(visit["faced"] for visit in fetch_state(url)["visits"]), 60)
    for viewer in viewers:
        viewer.close()
    command = fetch_state(url, "save")["saved"]["command"]
    fetch_state(url, "finish")
    assert process.wait(30) == 0
    assert b"facing" in subprocess.check_output(command, shell=True, env=environment, cwd="/")


def test_work_can_be_saved_after_the_source_fails(start_command, tmp_path, visits):
    arguments = "-", "--size", "480x360", "--format", "grey", "-o", tmp_path / "door.toml"
    process, url = start_command(*arguments, stdin=subprocess.PIPE)
    process.stdin.buffer.write(visits[FACING].tobytes() + bytes(100))
    process.stdin.close()
    wait_until(lambda: "bytes into a frame" in (fetch_state(url)["problem"] or ""))
    assert fetch_state(url, "save")["saved"]["command"].startswith("CAMERA-COMMAND | ")
    assert 'source = "-"' in (tmp_path / "door.toml").read_text()
    fetch_state(url, "mirror")
    process.terminate()
    assert process.wait(30) == 0 and "were not saved" in process.stderr.read()


def test_invalid_arguments_are_rejected_at_the_start(tmp_path):
    path, clip = tmp_path / "door.toml", shutil.copy(CLIP, tmp_path)
    assert_rejected(yawgate("setup", tmp_path / "none.mp4", "-o", path), "none.mp4")
    assert_rejected(yawgate("setup", clip, "-o", clip), "would overwrite the input")
    assert_rejected(yawgate("setup", CLIP, "-o", clip), "is not a door's configuration")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = yawgate("setup", CLIP, "-o", path, "--port", taken.getsockname()[1])
        assert_rejected(process, "cannot listen", "in use")
    path.write_text("max-jaw = 3\n")
    assert_rejected(yawgate("setup", CLIP, "-o", path), "max-jaw")
