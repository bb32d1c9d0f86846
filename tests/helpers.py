import csv
import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from yawgate import Box, Head

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "samples"
MODELS = ROOT / "exported_models"
DATA = Path(os.environ.get("YAWGATE_DATA", ROOT.parent / "shared" / "data"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"the outside data is not at {DATA}")
EMPTY, FACING = 10, 90
"""Frames of samples/visits.mp4."""


def command(*arguments, program="yawgate"):
    return [str(Path(sys.executable).with_name(program)), *map(str, arguments)]


def yawgate(*arguments, program="yawgate", **options):
    done = subprocess.run(command(*arguments, program=program), capture_output=True, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


def yawgate_train(*arguments, **options):
    return yawgate(*arguments, program="yawgate-train", **options)


def parse_json_lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def assert_rejected(done, *words, status=1):
    assert done.returncode == status, done.stderr
    assert done.stderr.count("\n") == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr


def read_rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def compute_angle_error(a, b):
    return np.abs((np.subtract(a, b) + 180) % 360 - 180)


def head(yaw, pitch=0, spread=6, score=0.99, id=1, **more):
    return Head(Box(100, 100, 80, 80), yaw, pitch, spread, score, id=id, **more)


def load_rendered_head(yaw):
    """The level sample tile nearest to a yaw, with its head box at 36, 26, 56, 56, and its yaw."""
    rows = [r for r in read_rows(SAMPLES / "heads/labels.csv") if abs(float(r["pitch"])) < 15]
    row = min(rows, key=lambda row: compute_angle_error(float(row["yaw"]), yaw))
    x, y = int(row["x"]) - 36, int(row["y"]) - 26
    tile = Image.open(SAMPLES / "heads" / row["image"]).crop((x, y, x + 128, y + 128))
    return tile, float(row["yaw"])


def remove_roll(image, box, head):
    """Rotate `image` about `box`, as the crop of the event's `head` is, from 3 degrees on."""
    tilt = head["roll"] * np.cos(np.radians(head["yaw"]))
    return image.rotate(tilt * (abs(tilt) >= 3), Image.Resampling.BICUBIC, center=Box(*box).center)


def add_flicker(pixels, number):
    """Return the frame in a flickering light, which no frozen camera shows. JPEG keeps that."""
    return pixels.clip(0, 251) + np.uint8(2 * (number % 3))


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"the condition was still false after {seconds} s"
        time.sleep(0.02)


class WatchProcess:
    """A running `yawgate watch --json`, and the events that it has printed."""

    def __init__(self, *arguments, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command("watch", *arguments, "--json"), **pipes, **options)
        self.events, self._unread = [], queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self.events.append(json.loads(line))
            self._unread.put(self.events[-1])

    def next(self, name):
        while (event := self._unread.get(timeout=30))["event"] != name:
            pass
        return event

    def feed(self, frame, seconds):
        for number in range(int(15 * seconds)):
            self.process.stdin.write(add_flicker(frame, number).tobytes())
            self.process.stdin.flush()
            time.sleep(1 / 15)

    def stop(self):
        """Ends it as systemd would, and returns its stderr."""
        self.process.terminate()
        assert self.process.wait(15) == 0
        return self.process.stderr.read().decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
