"""`predict` over many files: order, CSV, worker processes and annotated copies."""

import csv
import io
import itertools
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import av
import pytest
from helpers import command, wait_until, yawgate
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from yawgate import YawgateError
from yawgate.bulk.files import AnnotationDirectory
from yawgate.bulk.pool import map_in_processes
from yawgate.bulk.prediction import FilePredictor, FrameResult
from yawgate.bulk.printing import print_results

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")  # pytest's own threads


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, photo):
    """Two heads in a.png, none in b.png, an empty c.png, three frames in d.mp4, and 20 photos."""
    directory = tmp_path_factory.mktemp("inputs")
    pair = Image.new("RGB", (2 * photo.width, photo.height))
    for x in (0, photo.width):
        pair.paste(photo, (x, 0))
    pair.save(directory / "a.png", compress_level=1)
    Image.new("L", (64, 48)).save(directory / "b.png")
    (directory / "c.png").touch()
    with av.open(str(directory / "d.mp4"), "w") as video:
        stream = video.add_stream("h264", 10, width=photo.width, height=photo.height)
        for frame in [av.VideoFrame.from_image(photo)] * 3 + [None]:
            video.mux(stream.encode(frame))
    (directory / "more").mkdir()
    for index in range(20):
        Image.new("L", (8 + index, 8)).save(directory / f"more/{index:02}.png")
    return directory


def annotate(estimator, paths, directory, force=False, jobs=1):
    paths = list(map(str, paths))
    annotations = AnnotationDirectory(directory, paths, force)
    return list(FilePredictor(estimator).predict_files(paths, jobs, annotations))


@pytest.mark.slow
def test_csv_has_a_row_for_each_head_empty_image_and_failure(inputs, estimator):
    single, parallel = (yawgate("predict", inputs, "--csv", "--jobs", jobs) for jobs in (1, 3))
    assert (single.stdout, single.stderr) == (parallel.stdout, parallel.stderr)
    assert single.returncode == parallel.returncode == 1
    rows = list(csv.DictReader(io.StringIO(parallel.stdout)))
    names = ["a.png"] * 2 + ["b.png", "c.png"] + ["d.mp4"] * 3 + [f"{i:02}.png" for i in range(20)]
    assert [Path(row["source"]).name for row in rows] == names
    assert [row["frame"] for row in rows[:7]] == ["0", "0", "0", "", "0", "1", "2"]
    for row, head in zip(rows, estimator.estimate(inputs / "a.png"), strict=False):
        expected = head.to_dict()
        assert [float(row[column]) for column in "xywh"] == expected.pop("box")
        assert {key: float(row[key]) if row[key] else None for key in expected} == expected
        assert (row["width"], row["height"], row["error"]) == ("960", "360", "")
    blank, failure = ({key: cell for key, cell in row.items() if cell} for row in rows[2:4])
    assert blank == {"source": str(inputs / "b.png"), "frame": "0", "width": "64", "height": "48"}
    assert failure == {"source": str(inputs / "c.png"), "error": "the file is empty"}


@given(st.text(st.sampled_from('=+-@ \t\n\r\x1b\x9b",;é\u202fa1'), min_size=1))
def test_csv_cells_stay_text(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", output := io.StringIO())
        assert print_results([FrameResult(name, error=name)], "csv") == 1
    (row,) = csv.DictReader(io.StringIO(output.getvalue()))
    assert not set("\r\x1b\x9b") & set(output.getvalue())
    assert row["source"][0] not in "=+-@\t" and row["error"][0] not in "=+-@\t"
    if not set("\r\x1b\x9b") & set(name):
        assert Path(row["source"]) == Path(name)


def test_workers_read_only_a_little_ahead_of_the_results():
    numbers = itertools.count()
    with closing(map_in_processes(str, numbers, 2)) as pairs:
        assert list(itertools.islice(pairs, 50)) == [(n, str(n)) for n in range(50)]
    assert next(numbers) < 60


def test_dead_worker_raises_an_error():
    with pytest.raises(YawgateError, match="worker process died"):
        list(map_in_processes(os._exit, [1], 2))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it lists processes in /proc")
def test_workers_exit_when_the_command_is_killed(inputs):
    arguments = command("predict", *[inputs / "a.png"] * 2000, "--json", "--jobs", 2)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.kill()
        os.set_blocking(process.stdout.fileno(), False)
        assert len(children) == 2
        wait_until(lambda: process.stdout.read() == b"")  # every writer has closed the pipe


@pytest.mark.parametrize("link", [Path.hardlink_to, Path.symlink_to])
def test_annotation_does_not_replace_a_linked_input(tmp_path, inputs, estimator, link):
    sources = Path(shutil.copytree(inputs, tmp_path / "in", ignore=lambda *_: ["more", "a.png"]))
    (output := tmp_path / "out").mkdir()
    link(output / "b.yaw.png", sources / "b.png")
    link(output / "d.yaw.mp4", sources / "d.mp4")
    results = annotate(estimator, [sources], output, force=True)
    assert [result.error for result in results if result.error] == ["the file is empty"]
    assert all(path.read_bytes() == (inputs / path.name).read_bytes() for path in sources.iterdir())
    assert len(list(output.iterdir())) == 4


def test_annotation_does_not_replace_a_later_input_or_another_kind(tmp_path, inputs, estimator):
    later = Path(shutil.copy(inputs / "more/00.png", tmp_path / "b.yaw.png"))
    (notes := tmp_path / "01.yaw.png").write_text("notes")
    results = annotate(estimator, [inputs / "b.png", later, inputs / "more/01.png"], tmp_path)
    assert [result.size for result in results] == [(64, 48), (8, 8), None]
    assert later.read_bytes() == (inputs / "more/00.png").read_bytes()
    assert "not an image" in results[2].error and notes.read_text() == "notes"


def test_annotated_video_is_replaced_only_with_force(tmp_path, inputs, estimator):
    assert len(annotate(estimator, [inputs / "d.mp4"], tmp_path)) == 3
    (result,) = annotate(estimator, [inputs / "d.mp4"], tmp_path)
    assert "--force" in result.error
    assert len(annotate(estimator, [inputs / "d.mp4"], tmp_path, force=True, jobs=2)) == 3
    with av.open(str(tmp_path / "d.yaw.mp4")) as video:
        assert len(list(video.decode(video=0))) == 3
