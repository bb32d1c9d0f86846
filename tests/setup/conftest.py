"""A setup session that the test feeds frame by frame, the real command, and a phone."""

import itertools
import subprocess
import threading
import uuid
from contextlib import ExitStack

import pytest
from helpers import SAMPLES, command

from yawgate.io.video import read_video
from yawgate.setup.actions import SetupActions
from yawgate.setup.address import list_origins, open_listener
from yawgate.setup.config_file import ConfigFile
from yawgate.setup.server import SetupServer
from yawgate.setup.session import SetupSession
from yawgate.sources.base import NoFrame, Source

FRAME_INTERVAL_S = 1 / 15
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
LATENCY_MS = 150


@pytest.fixture(scope="session")
def clips():
    return {name: list(read_video(SAMPLES / f"{name}.mp4")) for name in ("calibration", "visits")}


class Door:
    """A session and its server. The frames' clock advances only when the test plays frames."""

    def __init__(self, path, flags, clips):
        self.path, self.clips, self.stop = path, clips, threading.Event()
        file = ConfigFile(path, flags)
        self.session = SetupSession(Source("camera"), file.initial_draft, file.estimator, self.stop)
        self.server = SetupServer(SetupActions(self.session, file, self.stop.set))
        self.client, self.root = self.server.app.test_client(), f"/{self.server.token}"
        self._times = itertools.count(0, FRAME_INTERVAL_S)

    def play_frames(self, frames):
        for frame in frames:
            self.session.pipeline.process(frame._replace(time=next(self._times)))

    def play_clip(self, name, start=0, stop=None):
        self.play_frames(self.clips[name][start:stop])

    def play_empty_scene(self, seconds):
        self.play_frames(self.clips["calibration"][:1] * round(seconds / FRAME_INTERVAL_S))

    def play_turn(self, stop=None):
        """The countdown, and then the sample turn, whole or up to the frame `stop`."""
        self.play_empty_scene(3)
        self.play_clip("calibration", 20, stop)
        self.play_empty_scene(0 if stop else 4)

    def lose_camera(self):
        self.session.pipeline.process(NoFrame(next(self._times), "connection refused"))

    def get_state(self):
        return self.client.get(f"{self.root}/state").json["state"]

    def send_action(self, name, /, request_id=None, expected="confirmed", **parameters):
        path = f"{self.root}/actions/{name}/{request_id or uuid.uuid4()}"
        response = self.client.post(path, json=parameters).json
        assert response["status"] == expected, response["message"]
        return response

    def set_region(self, id, box, kind="roi", **options):
        view = self.get_state()["view"]
        return self.send_action("set_region", id=id, kind=kind, box=box, view=view, **options)

    def accept_angles(self, side_angle, tilt):
        state = self.send_action("propose_angles", side_angle=side_angle, tilt=tilt)["state"]
        self.send_action("accept_proposal", id=state["proposal"]["id"])


@pytest.fixture
def open_door(tmp_path, clips):
    """Opens tmp_path/door.toml, written first if `text` is given, and plays one frame."""
    with ExitStack() as stack:

        def open_door(text=None, has_frame=True, **flags):
            if text is not None:
                (tmp_path / "door.toml").write_bytes(text.encode())
            door = Door(tmp_path / "door.toml", flags, clips)
            stack.enter_context(door.session.dispatcher)
            door.play_clip("calibration", 0, int(has_frame))
            return door

        yield open_door


@pytest.fixture
def start_command():
    """Starts `yawgate setup`, and returns its process and the page's URL."""
    with ExitStack() as stack:

        def start_command(*arguments, **options):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = subprocess.Popen(command("setup", *arguments), **pipes, **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            line = process.stdout.readline()
            assert line.startswith("Open "), process.stderr.read()
            return process, line.split()[1]

        yield start_command


@pytest.fixture
def phone(browser):
    """A page on a slow link, which records its beeps, and fails the test if its script fails."""
    page, errors = browser.new_context(**PHONE).new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
    page.add_init_script(
        """window.beeps = [];
        OscillatorNode.prototype.start = function () { beeps.push(this.frequency.value); };
        OscillatorNode.prototype.stop = () => {};"""
    )
    page.devtools = page.context.new_cdp_session(page)
    page.devtools.send("Network.enable")

    def set_network(offline=False, latency=LATENCY_MS):
        conditions = {"offline": offline, "latency": latency}
        conditions |= {"downloadThroughput": -1, "uploadThroughput": -1}
        page.devtools.send("Network.emulateNetworkConditions", conditions)

    page.set_network = set_network
    set_network()
    yield page
    page.context.close()
    assert not errors


@pytest.fixture
def open_page(open_door, phone):
    """Opens a door as `open_door` does, and one of its steps on the phone."""
    with ExitStack() as stack:

        def open_page(step, *arguments, **options):
            door, listener = open_door(*arguments, **options), open_listener("127.0.0.1", 0)
            stack.enter_context(door.server.serve(listener))
            door.url = f"{list_origins(listener)[0]}{door.root}/"
            phone.goto(f"{door.url}#{step}")
            phone.locator("#source", has_text="camera").wait_for()
            return door

        yield open_page
