import stat
from pathlib import Path

import pytest
from doors import CollectingSink, make_dispatcher, publish
from helpers import parse_json_lines
from peers import get_warnings, limit_file_size
from PIL import Image

from yawgate import InputError


def test_files_are_private_and_named_by_the_recordings_time(tmp_path):
    sink, directory = CollectingSink(), tmp_path / "faces"
    with make_dispatcher(
        sink, save_best=directory, options={"start_unix_time": 86400}
    ) as dispatcher:
        dispatcher.source_time = 1.5
        publish(dispatcher, "facing", 7)
    best = sink.events[0].fields["best"]
    assert best["path"] == str(directory / "yawgate-19700102T000001.500000Z-visitor7-facing.jpg")
    assert Image.open(best["path"]).size == (240, 240)
    assert Path(best["crop_path"]).read_bytes() == sink.events[0].crop_jpeg
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (directory, *directory.iterdir())]
    assert modes == [0o700, 0o600, 0o600]


def test_limit_deletes_the_oldest_own_files_only(tmp_path):
    old, foreign = (
        tmp_path / f"yawgate-{n}.jpg" for n in ("20200101T000000.000000Z-visitor1-left", "a")
    )
    for path in (old, foreign):
        path.write_bytes(bytes(990_000))
    sink = CollectingSink()
    with make_dispatcher(sink, save_best=tmp_path, save_limit=1) as dispatcher:
        for visitor in range(20):
            publish(dispatcher, "left", visitor)
    assert foreign.exists() and not old.exists()
    assert 900_000 < sum(p.stat().st_size for p in tmp_path.iterdir() if p != foreign) <= 10**6
    first, *_, last = (Path(event.fields["best"]["path"]) for event in sink.events)
    assert last.exists() and not first.exists()


def test_second_writer_of_a_directory_is_rejected_until_the_first_closes(tmp_path):
    second = make_dispatcher(save_best=tmp_path)
    with make_dispatcher(save_best=tmp_path), pytest.raises(InputError, match="another yawgate"):
        second.__enter__()
    with make_dispatcher(save_best=tmp_path) as third:
        publish(third, "left")
    assert len(list(tmp_path.iterdir())) == 2


def test_partial_file_of_a_killed_process_is_removed(tmp_path):
    (tmp_path / ".partial-1-yawgate.jpg").write_bytes(b"half")
    with make_dispatcher(save_best=tmp_path):
        assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_full_disk_is_one_warning_and_events_have_no_paths(replay, tmp_path):
    result = replay("--save-best", tmp_path, preexec_fn=limit_file_size(100))
    best_frames = [event["best"] for event in parse_json_lines(result) if "best" in event]
    assert len(best_frames) >= 2 and not any("path" in best for best in best_frames)
    assert len(get_warnings(result.stderr)) == 1 and not list(tmp_path.iterdir())
