"""`evaluate`: a model or a fit configuration, as tables, JSON and an HTML report."""

import json
import os

import pytest
from helpers import parse_json_lines, yawgate_train
from training_data import LABELS_TABLE, write_labels

from yawgate import InputError
from yawgate_train.evaluation.evaluation import run_evaluate
from yawgate_train.fitting.config import FitConfig

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")]


def test_configuration_is_scored_by_leaving_one_person_out():
    done = yawgate_train("evaluate", LABELS_TABLE, "--features", "pca", "--json", "--jobs", 1)
    (result,) = parse_json_lines(done)
    assert sum(result["counts"].values()) == result["answered"] > 180
    assert result["mean_error"]["360"] > result["default"]["mean_error"]["360"]
    assert len(result["by_person"]) == 3


def test_model_is_scored_with_a_self_contained_report(tmp_path, photo_fit, capsys, caplog):
    (model := tmp_path / os.fsdecode(b"Jos\xe9.onnx")).write_bytes(photo_fit.model)
    table = write_labels(tmp_path, lambda row: row | {"tags": "<script>"})
    run_evaluate([table], model, None, tmp_path / "r.html", as_json=False, jobs=2)
    output, page = capsys.readouterr().out, (tmp_path / "r.html").read_text()
    assert "within 60" in output and "Default model" in output
    assert ".onnx was trained on 3 of these people" in caplog.text
    assert "Jos" in page and "&lt;script&gt;" in page and "<script" not in page
    assert page.count("<img") == page.count('src="data:') == 18


def test_turns_without_truth_are_scored_on_estimates(tmp_path, turns_table, capsys):
    run_evaluate([turns_table], FitConfig(), None, tmp_path / "r.html", as_json=True, jobs=1)
    result, page = json.loads(capsys.readouterr().out), (tmp_path / "r.html").read_text()
    assert result["labels"] == "estimated" and result["coverage"] >= 0.85
    # Against a constant speed between keyframes, the default model's error would be about 15°.
    assert result["default"]["mean_error"]["60"] < 3
    assert "Scored on estimates" in page and "within spread" in page


def test_report_replaces_no_input(tmp_path):
    (model := tmp_path / "m.onnx").write_bytes(b"\x08\x07\x12")
    for report in (table := write_labels(tmp_path), model):
        with pytest.raises(InputError, match="cannot write"):
            run_evaluate([table], model, None, report, as_json=False, jobs=1)
