import shutil

import av
import pytest
from helpers import SAMPLES
from hypothesis import settings
from PIL import Image

from yawgate import Estimator
from yawgate.io.video import read_video

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def estimator():
    return Estimator()


@pytest.fixture(scope="session")
def visits():
    """The grey frames of the sample clip, at 15 a second."""
    frames = [frame.pixels.copy() for frame in read_video(SAMPLES / "visits.mp4")]
    for frame in frames:
        frame.flags.writeable = False  # every test shares them
    return frames


@pytest.fixture(scope="session")
def photo() -> Image.Image:
    """One rendered visitor, at a yaw of 31.5, in the box 170, 120, 106, 106."""
    with av.open(str(SAMPLES / "visits.mp4")) as video:
        return next(f for n, f in enumerate(video.decode(video=0)) if n == 67).to_image()


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip", action="store_true", help="Fail each skipped test that needs no GPU."
    )


def fail_if_skipped(report, node):
    is_forbidden = node.config.getoption("--fail-on-skip") and not node.get_closest_marker("gpu")
    if report.skipped and is_forbidden:
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    # pytest-xdist sends reports as UTF-8, and some tests log file names that are not.
    report.sections = [
        (name, text.encode(errors="replace").decode()) for name, text in report.sections
    ]
    return fail_if_skipped(report, item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_skipped((yield), collector)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        arguments = ["--autoplay-policy=document-user-activation-required"]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)
