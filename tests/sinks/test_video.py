import os
import resource
import shutil
import signal

import av
import numpy as np
import pytest
from doors import FIRST_VISIT, make_dispatcher, make_frames, make_source
from helpers import SAMPLES, WatchProcess, parse_json_lines, wait_until
from peers import RAW, get_warnings, limit_file_size

from yawgate import DoorConfig, InputError, run_service
from yawgate.io.recording import AnnotatedVideoWriter

FRAME_COUNT = FIRST_VISIT.stop - FIRST_VISIT.start


def count_frames(path):
    with av.open(str(path)) as video:
        return sum(1 for _ in video.decode(video=0))


def test_existing_video_is_replaced_only_with_force(visits, tmp_path):
    path = shutil.copy(SAMPLES / "visits.mp4", tmp_path)
    source = make_source(make_frames(visits[:3]))
    with pytest.raises(InputError, match="--force"):
        run_service(DoorConfig(annotate=path), source=source)
    assert os.path.getsize(path) == os.path.getsize(SAMPLES / "visits.mp4")
    run_service(DoorConfig(annotate=path, force=True), source=source)
    assert count_frames(path) == 3


@pytest.mark.parametrize("setting", ["source", "picture_source"])
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_force_never_replaces_an_input(tmp_path, setting, link):
    link(recording := shutil.copy(SAMPLES / "visits.mp4", tmp_path), tmp_path / "link.mp4")
    with pytest.raises(InputError, match="overwrite the input"):
        make_dispatcher(annotate=tmp_path / "link.mp4", force=True, **{setting: recording})


def test_force_never_replaces_a_file_of_another_kind(tmp_path):
    (tmp_path / "notes.mp4").write_text("notes")
    with pytest.raises(InputError, match="not a video"):
        make_dispatcher(annotate=tmp_path / "notes.mp4", force=True)


def test_second_writer_is_rejected_before_the_first_frame(tmp_path):
    settings = {"annotate": tmp_path / "video.mp4", "force": True}
    with make_dispatcher(**settings), pytest.raises(InputError, match="another yawgate"):
        make_dispatcher(**settings).__enter__()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["video.mp4", "video.mkv"])
def test_full_disk_leaves_a_playable_video_and_the_events_continue(replay, tmp_path, name):
    path = tmp_path / name
    expected = parse_json_lines(replay("--annotate", path))
    assert count_frames(path) == FRAME_COUNT
    limit = limit_file_size(path.stat().st_size * 2 // 3)
    result = replay("--annotate", path, "--force", preexec_fn=limit)
    assert parse_json_lines(result) == expected and len(get_warnings(result.stderr)) == 1
    assert 15 <= count_frames(path) < FRAME_COUNT


def test_disk_that_fills_under_the_final_index_leaves_a_playable_video(visits, tmp_path):
    def write_video(path):
        writer = AnnotatedVideoWriter(path)
        for number in range(40):
            writer.write_frame(visits[number][:90, :120], [], number / 15)
        return writer

    write_video(tmp_path / "whole.mp4").close()
    writer, limits = write_video(tmp_path / "cut.mp4"), resource.getrlimit(resource.RLIMIT_FSIZE)
    max_size = (tmp_path / "whole.mp4").stat().st_size - 300
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_size, limits[1]))
    try:
        with pytest.raises(InputError, match="cut.mp4"):
            writer.close()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert count_frames(tmp_path / "cut.mp4") >= 30


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL, "truncated frame"])
def test_video_survives_an_abrupt_end_and_shows_the_regions(visits, tmp_path, ending):
    path, regions = tmp_path / "video.mp4", ("--roi", "100,40,300,300", "--ignore", "10,10,60,60")
    with WatchProcess(*RAW, "--replay-fps", 15, "--frames", "--annotate", path, *regions) as watch:
        watch.process.stdin.write(np.stack(visits[:45]).tobytes() + bytes(1000))
        watch.process.stdin.flush()
        wait_until(lambda: any(event["frame"] == 44 for event in watch.events))
        if isinstance(ending, str):
            watch.process.stdin.close()
        else:
            watch.process.send_signal(ending)
        watch.process.wait(20)
    assert count_frames(path) >= 30
    with av.open(str(path)) as video:
        image = next(video.decode(video=0)).to_ndarray(format="rgb24").astype(int)
    blueness = image[..., 2] - image[..., 0]
    assert np.median(blueness[40, 100:400]) > 80 and np.median(blueness[10, 10:70]) < -80
