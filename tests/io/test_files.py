import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import MODELS, ROOT, SAMPLES

from yawgate.errors import InputError
from yawgate.io import outputs
from yawgate.io.files import lock_exclusively, remove_partial_files, write_atomically, write_file
from yawgate.io.outputs import check_output

EXAMPLES = {
    "CALIBRATION": (ROOT / "tests/stored/site-v1.json").read_bytes(),
    "CSV": b"id,faced\r\n1,true\r\n",
    "DOOR_CONFIG": b'# front, left\n\nformat = 1\nroi = ["1,2,3,4"]\n',
    "HTML": b"<!DOCTYPE html>\n<title>a, b</title>",
    "IMAGE": (SAMPLES / "heads/003.webp").read_bytes(),
    "JSON": b'{"error": 4.5, "rows": 2}',
    "MODEL": (MODELS / "default.onnx").read_bytes(),
    "VIDEO": (SAMPLES / "visits.mp4").read_bytes(),
}


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("existing", EXAMPLES)
def test_only_a_file_of_the_same_kind_is_replaced(tmp_path, existing):
    (path := tmp_path / "output").write_bytes(EXAMPLES[existing])
    check_output(path, getattr(outputs, existing))
    with pytest.raises(InputError, match="--force"):
        check_output(path, getattr(outputs, existing), overwrite=False)
    for other in EXAMPLES.keys() - {existing}:
        with pytest.raises(InputError, match="is not"):
            check_output(path, getattr(outputs, other))


@pytest.mark.parametrize("link", [Path.hardlink_to, Path.symlink_to])
def test_an_input_is_not_replaced_under_another_name(tmp_path, link):
    (source := tmp_path / "a.mp4").write_bytes(EXAMPLES["VIDEO"])
    link(tmp_path / "b.mp4", source)
    inputs = None, "rtsp://camera/stream", source
    check_output(tmp_path / "new.mp4", outputs.VIDEO, inputs)
    with pytest.raises(InputError, match="overwrite the input"):
        check_output(tmp_path / "b.mp4", outputs.VIDEO, inputs)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    write_file(path := tmp_path / "a", "old")
    with pytest.raises(KeyError), write_atomically(path) as temporary:
        temporary.write_text("new")
        raise KeyError
    assert os.listdir(tmp_path) == ["a"] and path.read_text() == "old"


@pytest.mark.parametrize(
    "before, private, expected",
    [(None, True, 0o600), (0o644, True, 0o600), (0o640, True, 0o640), (0o600, False, 0o600)],
)
def test_permissions(tmp_path, before, private, expected):
    path = tmp_path / "a"
    if before:
        path.touch()
        path.chmod(before)
    with write_atomically(path, private) as temporary:
        assert get_mode(temporary) == expected  # before any content
    assert get_mode(path) == expected


def test_a_killed_writers_temporary_file_is_removed_and_a_live_ones_is_kept(tmp_path):
    script = (
        "import os; from yawgate.io.files import write_atomically\n"
        "with write_atomically('killed') as path: path.write_text('x'); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert len(os.listdir(tmp_path)) == 1
    with write_atomically(tmp_path / "live") as temporary:
        temporary.write_text("x")
        remove_partial_files.cache_clear()  # as in a new process
        write_file(tmp_path / "other", "x")
    assert sorted(os.listdir(tmp_path)) == ["live", "other"]


def test_a_lock_is_exclusive_until_released(tmp_path):
    with lock_exclusively(tmp_path), pytest.raises(InputError, match="another yawgate process"):
        lock_exclusively(tmp_path).__enter__()
    with lock_exclusively(tmp_path):
        assert not os.listdir(tmp_path)
