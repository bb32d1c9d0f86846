"""`label`: the keyframes of one track, their table and their contact sheet."""

import os
import shutil

import numpy as np
import pytest
from helpers import DATA, SAMPLES, needs_data, read_rows, yawgate_train
from PIL import Image
from training_data import VIEWS, write_table, write_video

from yawgate import InputError
from yawgate.inference.model import Model
from yawgate_train.data.keyframes import propose_keyframes
from yawgate_train.fitting.config import FitConfig
from yawgate_train.fitting.fit import run_fit
from yawgate_train.fitting.labeling import run_label

pytestmark = pytest.mark.slow


def test_label_then_fit_from_the_command_line(tmp_path):
    directory = tmp_path / os.fsdecode(b"Jos\xe9")  # only the path in the table must be UTF-8
    directory.mkdir()
    video = shutil.copy(SAMPLES / "chair-04.mp4", directory / "=SUM(1).mp4")
    table, model = directory / "new.csv", directory / "m.onnx"
    done = yawgate_train("label", video, SAMPLES / "visits.mp4", "-o", table)
    assert done.returncode == 1 and "visits.mp4: its 4 tracks turn at most" in done.stderr
    (row,) = read_rows(table)
    assert [int(row[view]) for view in VIEWS] == pytest.approx([0, 122, 248, 375], abs=12)
    assert not any(cell.startswith("=") for cell in row.values())
    assert Image.open(directory / "new.sheet.png").width == 800
    done = yawgate_train("fit", table, "-o", model)
    assert done.returncode == 0 and "Verdict: no correction helps" in done.stdout
    assert Model(model).metadata["trained_on"]["people"] == 1


def test_larger_bystander_does_not_disturb_the_keyframes(tmp_path, turns, estimator):
    frames, keyframes = turns[1]
    bystander = Image.fromarray(turns[0][0][0]).resize((360, 240), box=(45, 10, 315, 190))
    scenes = [np.hstack([frame, bystander]) for frame in frames]
    proposal = propose_keyframes(write_video(tmp_path / "two.mp4", scenes), estimator)
    assert proposal.frames["front"] < 10
    for view in VIEWS[1:]:
        assert proposal.frames[view] == pytest.approx(keyframes[view], abs=3)


def test_two_half_turns_are_not_one_turn(tmp_path, turns, estimator):
    (first, _), (second, _) = turns[:2]
    empty = np.full_like(first[0], np.median(first[0]))
    scenes = [np.hstack([f, empty]) for f in first[:45]] + [
        np.hstack([empty, f]) for f in second[45:]
    ]
    with pytest.raises(InputError, match="2 tracks turn at most .* one person's whole turn"):
        propose_keyframes(write_video(tmp_path / "halves.mp4", scenes), estimator)


def test_turn_continues_after_the_head_is_lost_on_the_spot(tmp_path, turns, estimator):
    frames, keyframes = turns[1]
    empty = np.full_like(frames[0], np.median(frames[0]))
    video = write_video(tmp_path / "gap.mp4", frames[:50] + [empty] * 75 + frames[50:])
    proposal = propose_keyframes(video, estimator)
    assert proposal.frames["right"] == pytest.approx(keyframes["right"], abs=3)
    assert proposal.frames["left"] == pytest.approx(keyframes["left"] + 75, abs=3)


@needs_data
def test_table_that_joins_several_visitors_is_not_fitted(tmp_path):
    keyframes = {"front": 103, "right": 136, "back": 254, "left": 338, "end": 404}
    row = {"video": DATA / "sites/high/visits.mp4", "person": "a", **keyframes}
    with pytest.raises(InputError, match="check the keyframes|no head found"):
        run_fit([write_table(tmp_path / "t.csv", [row])], tmp_path / "m.onnx", FitConfig(), False)


def test_video_name_must_be_utf8(tmp_path):
    (video := tmp_path / os.fsdecode(b"Jos\xe9.mp4")).touch()
    with pytest.raises(InputError, match="Jos.*rename it"):
        run_label([video], tmp_path / "t.csv", force=False)


@pytest.mark.parametrize(
    ("existing", "output", "force", "cause"),
    [
        ("t.csv", "t.csv", False, "--force"),
        ("t.sheet.png", "t.csv", True, "not an image"),
        ("t.csv", "turn.mp4", True, "overwrite the input"),
    ],
)
def test_label_does_not_replace_other_files(tmp_path, existing, output, force, cause):
    video = shutil.copy(SAMPLES / "chair-04.mp4", tmp_path / "turn.mp4")
    (tmp_path / existing).write_text("video,person\n")
    with pytest.raises(InputError, match=cause):
        run_label([tmp_path / video], tmp_path / output, force)
