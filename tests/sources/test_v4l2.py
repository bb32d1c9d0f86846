"""FFmpeg's own V4L2 code, against a driver that webcam.c simulates."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import FACING, WatchProcess, wait_until
from PIL import Image

pytestmark = [pytest.mark.compiler, pytest.mark.slow]


@pytest.fixture
def webcam(tmp_path, visits):
    source, driver = Path(__file__).with_name("webcam.c"), tmp_path / "webcam.so"
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", driver], check=True)
    (tmp_path / "cam").write_bytes(visits[FACING].tobytes().ljust(1 << 19, b"\x80") * 32)
    return os.environ | {"LD_PRELOAD": str(driver), "WEBCAM": str(tmp_path / "cam")}


def test_a_hung_camera_is_reopened_as_requested(webcam, tmp_path):
    request = "--format", "nv12", "--size", "640x480", "--fps", 10
    with WatchProcess("/dev/video-test", *request, "--frames", env=webcam) as watch:
        while watch.next("frame")["time"] < 1.5 or not watch.events[-1].get("heads"):
            pass
        (tmp_path / "cam.hung").touch()
        watch.next("source_lost")
        wait_until(lambda: (tmp_path / "cam.log").read_text().count("open") == 2)
        (tmp_path / "cam.hung").unlink()
        watch.next("source_back")
        assert "480x360" in watch.stop()
    assert (tmp_path / "cam.log").read_text().splitlines() == ["open 0", "NV12 640", "fps 10"] * 2


def test_frames_outlive_the_unplugging_of_their_camera(webcam, tmp_path, visits):
    script = """if True:
        import pathlib, sys
        from PIL import Image
        from yawgate.sources.config import SourceConfig
        from yawgate.sources.factory import open_source

        frames = []
        for item in open_source(SourceConfig("/dev/video-test")):
            if hasattr(item, "pixels"):
                frames.append(item)
                if len(frames) == 5:
                    pathlib.Path("cam.gone").touch()
            elif item.cause:
                break
        print(item.cause)
        Image.fromarray(frames[-1].pixels).save("grey.png")
        Image.fromarray(frames[0].to_rgb()).save("color.png")
    """
    cause = subprocess.check_output([sys.executable, "-c", script], env=webcam, cwd=tmp_path)
    assert b"No such device" in cause
    assert Image.open(tmp_path / "grey.png").tobytes()[1:] == visits[FACING].tobytes()[1:]
    assert Image.open(tmp_path / "color.png").size == (480, 360)
