import re
import subprocess

import pytest
from doors import FIRST_VISIT, make_frames, make_source
from helpers import SAMPLES, command
from peers import RAW, get_warnings

from yawgate import DoorConfig, run_service

PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


def test_text_says_why_the_gate_stayed_shut(visits, capfd):
    run_service(DoorConfig(max_yaw=0), source=make_source(make_frames(visits[FIRST_VISIT])))
    summary = r"after \d\.\d s: never faced, blocked by yaw \(closest yaw [+-]\d+, longest dwell"
    assert re.search(rf"(?m)^ +[\d.]+ s  left +#1  yaw .* {summary}", capfd.readouterr().out)


def test_live_lines_start_with_the_wall_clock_and_escape_control_characters(
    visits, capfd, tmp_path
):
    source = make_source(make_frames(visits[FIRST_VISIT]), live=True)
    run_service(DoorConfig(save_best=tmp_path / "a\x1b[2J"), source=source)
    lines = capfd.readouterr().out.splitlines()
    assert all(re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d +[\d.]+ s", line) for line in lines)
    assert r"a\x1b[2J/yawgate-" in lines[-1] and all(map(str.isprintable, lines))


@pytest.mark.slow
def test_blocked_reader_stalls_no_live_frame(visits):
    arguments = command("watch", *RAW, "--frames", "--json")
    with subprocess.Popen(arguments, bufsize=0, pipesize=4096, **PIPES) as process:
        for frame in visits:  # these writes would block if the frame loop did
            process.stdin.write(frame.tobytes())
        process.terminate()
        assert process.wait(20) == 0


@pytest.mark.slow
@pytest.mark.parametrize("save_images", [False, True])
def test_sigterm_ends_a_file_whose_reader_is_blocked(tmp_path, save_images):
    options = "--frames", "--json", *("--save-best", tmp_path) * save_images
    arguments = command("watch", SAMPLES / "visits.mp4", *options)
    with subprocess.Popen(arguments, bufsize=0, pipesize=4096, **PIPES) as process:
        process.stderr.readline()  # it has opened the file
        process.terminate()
        assert process.wait(20) == 0


@pytest.mark.slow
def test_closed_reader_ends_the_run_without_an_error():
    with subprocess.Popen(command("watch", SAMPLES / "visits.mp4", "--frames"), **PIPES) as process:
        process.stdout.close()
        assert process.wait(30) == 0 and not get_warnings(process.stderr.read().decode())


@pytest.mark.slow
def test_full_stdout_fails_a_file_and_full_stderr_does_not():
    arguments = command("watch", SAMPLES / "visits.mp4")
    with open("/dev/full", "w") as full:
        result = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE)
        assert result.returncode == 1 and b"cannot write to stdout" in result.stderr
        result = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=full)
        assert result.returncode == 0 and result.stdout.count(b"left") == 4
