"""`run_service` and the frame loop, in process."""

import json
import logging
import re
import socket
import threading
from itertools import groupby

import pytest
from doors import FIRST_VISIT, CollectingSink, ManualClock, make_frames, make_source
from helpers import ROOT, SAMPLES

from yawgate import Calibration, DoorConfig, InputError, run_service
from yawgate.sinks.base import DEFAULT_EVENTS
from yawgate.sources.base import NoFrame


def run_items(items, live=False, clock=None, **settings):
    sink = CollectingSink(events=DEFAULT_EVENTS | {"state"}, inline=True)
    source, clock = make_source(items, live), clock or ManualClock()
    run_service(DoorConfig(**settings), [sink], source=source, clock=clock, print_events=False)
    return sink


def get_states(sink):
    return [fields["state"] for fields in sink.get_fields("state")]


@pytest.mark.slow
def test_user_sink_receives_what_is_printed_for_the_sample_clip(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sink = CollectingSink(events=DEFAULT_EVENTS | {"frame"})
    run_service(DoorConfig(source=SAMPLES / "visits.mp4", json=True, frames=True), [sink])
    printed = list(map(json.loads, capfd.readouterr().out.splitlines()))
    assert printed == [event.fields for event in sink.events]
    for name, ids in {"arrived": [1, 2, 3, 4], "facing": [1, 3], "left": [1, 2, 3, 4]}.items():
        assert sorted(fields["id"] for fields in sink.get_fields(name)) == ids
    assert [fields["frame"] for fields in sink.get_fields("frame")] == list(range(465))
    assert not {"door", "unix_time"} & printed[0].keys() and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_examples_in_the_manual_run(capfd, monkeypatch):
    monkeypatch.chdir(ROOT)
    namespace = {}
    for example in re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/service.md").read_text()):
        exec(example, namespace)
    assert re.match(r"visitor 1 crop of \d{4,} bytes", capfd.readouterr().out)
    run_service(namespace["config"], [namespace["Light"]()], print_events=False)
    assert [state for state, _ in groupby(capfd.readouterr().out.split())] == 2 * ["off", "on"] + [
        "off"
    ]


def test_stop_ends_the_open_visit(visits):
    stop, events = threading.Event(), []

    class StoppingSink(CollectingSink):
        def handle_event(self, event):
            events.append(event.name)
            stop.set()

    source = make_source(make_frames(visits))
    run_service(DoorConfig(), [StoppingSink(inline=True)], source=source, stop=stop)
    assert events == ["arrived", "left"]


def test_source_failure_ends_the_open_visit_and_is_raised(visits):
    def fail_after_frames():
        yield from make_frames(visits[FIRST_VISIT])
        raise InputError("truncated")

    sink = CollectingSink()
    with pytest.raises(InputError, match="truncated"):
        run_service(DoorConfig(), [sink], source=make_source(fail_after_frames()))
    assert sink.names[-1] == "left" and sink.is_closed


def test_lost_source_ends_the_visit_and_its_cause_has_no_secret(visits):
    url, frames = "rtsp://admin:open sesame@127.0.0.1/live", make_frames(visits[FIRST_VISIT])
    items = [
        *frames,
        NoFrame(7, f"{url}: timed out"),
        NoFrame(8, "again"),
        frames[0]._replace(time=9),
    ]
    sink = run_items(items, live=True, source=url)
    names = [name for name in sink.names if name != "state"]
    assert names[-3:] == ["left", "source_lost", "source_back"]
    assert sink.get_fields("source_lost")[0]["cause"] == "rtsp://127.0.0.1: timed out"
    states = [(state["facing"], state["online"]) for state in get_states(sink)]
    assert states[-3:] == [(True, True), (False, False), (False, True)]


def test_state_does_not_outlast_the_frames_of_a_stalled_pipe(visits):
    clock = ManualClock()

    def stall_after_frames():
        yield from make_frames(visits[FIRST_VISIT])
        for _ in range(4):
            clock.now += 0.6
            yield NoFrame(5, None)

    states = get_states(run_items(stall_after_frames(), clock=clock))
    assert [state["facing"] for state in states[-4:]] == [True, True, False, False]
    assert (states[-1]["visitors"], states[-1]["online"]) == (0, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("side_angle", "facing", "warning_count"), [(0, "door", 0), (45, "door", 1), (45, "camera", 0)]
)
def test_wrong_calibration_is_warned_of_once(
    visits, tmp_path, caplog, side_angle, facing, warning_count
):
    Calibration.from_angles(side_angle, 10).save(tmp_path / "site.json")
    run_items(make_frames(2 * visits), calibration=tmp_path / "site.json", facing=facing)
    assert caplog.text.count("the calibration disagrees with the visitors") == warning_count


def test_library_logs_are_redacted_and_rate_limited_without_the_command_line(visits, caplog):
    class FailingSink(CollectingSink):
        def handle_event(self, event):
            raise OSError("cannot log in with library-password")

    config, source = (
        DoorConfig(mqtt_password="library-password"),
        make_source(make_frames(visits[FIRST_VISIT])),
    )
    run_service(config, [FailingSink()], source=source, print_events=False)
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    assert "cannot log in with ***" in caplog.text and "library-password" not in caplog.text


@pytest.mark.parametrize("is_stuck", [False, True])
def test_systemd_is_notified_unless_the_source_is_stuck(tmp_path, monkeypatch, is_stuck):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    source = make_source([NoFrame(0, None)], live=True)
    source.stuck = is_stuck
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(20)
        run_service(DoorConfig(), source=source)
        messages = list(iter(lambda: systemd.recv(99), b"STOPPING=1"))
    assert messages == [b"READY=1"] + [b"WATCHDOG=1"] * (not is_stuck)
