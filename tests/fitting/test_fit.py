"""`fit`: each kind of features, adaptation of the encoder's mapping, and validation."""

import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from helpers import MODELS, SAMPLES, compute_angle_error, load_rendered_head, read_rows
from training_data import (
    LABELS_TABLE,
    STORED_MODEL,
    TURNS_TABLE,
    VIEWS,
    write_labels,
    write_table,
    write_turns,
)

from yawgate import Box, Estimator, InputError
from yawgate.geometry import wrap_angle
from yawgate.inference.model import Model
from yawgate.io.video import read_video
from yawgate_train.fitting.config import FitConfig
from yawgate_train.fitting.fit import fit_model, run_fit
from yawgate_train.fitting.validation import DRIFT_TABLE

pytestmark = pytest.mark.slow

TILE_BOX = Box(36, 26, 56, 56)


def fit_estimator(table, **options):
    return Estimator(Model(fit_model([table], FitConfig(**options)).model))


def compute_key_view_error(estimator, turn):
    frames, keyframes = turn
    yaws = [estimator.estimate(frames[keyframes[view]])[0].yaw for view in VIEWS]
    return compute_angle_error(yaws, [0, 90, 180, -90]).mean()


def offset_frontal_yaw(row):
    return abs(float(row["yaw"])) < 50 and row | {"yaw": float(row["yaw"]) + 12}


@pytest.mark.parametrize(
    ("features", "tolerance"), [("encoder", 8), ("pixels", 50), ("pca", 15), ("lda", 15)]
)
def test_each_kind_of_features_runs_in_the_runtime(turns, visits, features, tolerance):
    estimator = fit_estimator(TURNS_TABLE, features=features, classes=4)
    assert compute_key_view_error(estimator, turns[1]) < tolerance
    # The class must be the quadrant of the model's own yaw, however inaccurate that is.
    frames = (f.pixels for f in read_video(SAMPLES / "chair-04.mp4") if f.number % 15 == 0)
    heads = [estimator.estimate(frame)[0] for frame in frames]
    assert {head.pose_class for head in heads} == {0, 1, 2, 3}
    offsets = compute_angle_error(*np.array([(head.yaw, 90 * head.pose_class) for head in heads]).T)
    assert offsets.max() < 45 + tolerance and (offsets <= 45).mean() > 0.8
    assert estimator.estimate(visits[0]) == []


@pytest.mark.parametrize("ellipse", ["direct", "bootstrap"])
def test_hu_needs_only_the_front_frame_and_the_direction(tmp_path, turns, ellipse):
    videos = SAMPLES / "chair-04.mp4", SAMPLES / "chair-07.mp4"
    rows = [{"video": v, "person": v.stem, "front": 0, "direction": "Right"} for v in videos]
    table = write_table(tmp_path / "fronts.csv", rows)
    estimator = fit_estimator(table, method="hu", features="lda", ellipse=ellipse)
    assert compute_key_view_error(estimator, turns[1]) < 20
    with pytest.raises(InputError, match="only --method hu"):
        fit_model([table], FitConfig())


def test_adaptation_changes_only_the_labelled_yaws(tmp_path, estimator):
    adapted = fit_estimator(write_labels(tmp_path, offset_frontal_yaw))
    for yaw, change in ((0, 12), (25, 12), (180, 0), (-130, 0), (130, 0)):
        frame = np.asarray(load_rendered_head(yaw)[0].convert("L"))
        # One int8 pass each: `estimate` would also average a symmetric model with its mirror.
        (old,), (new,) = (e.predictor.predict(frame, [TILE_BOX]) for e in (estimator, adapted))
        assert compute_angle_error(new.yaw, old.yaw + change) < 4
        assert (new.score, *new.box) == pytest.approx((old.score, *old.box))


def test_spread_widens_to_cover_noisy_labels(tmp_path):
    rng = np.random.default_rng(0)

    def add_noise(row):
        return row | {"yaw": wrap_angle(float(row["yaw"]) + rng.normal(0, 15))}

    model, report, _ = fit_model([write_labels(tmp_path, add_noise)], FitConfig())
    assert report.before.coverage < 0.7 and 0.82 < report.after.coverage < 0.97
    (head,) = Estimator(Model(model)).estimate(load_rendered_head(0)[0], TILE_BOX)
    assert 15 < head.spread < 40


def test_test_and_val_rows_do_not_affect_a_fit(tmp_path):
    person = read_rows(LABELS_TABLE)[0]["person"]

    def fit_with(cells):
        table = write_labels(tmp_path, lambda row: row | cells if row["person"] == person else row)
        return fit_model([table], FitConfig()).model

    assert fit_with({"split": "Test", "yaw": 10}) == fit_with({"split": "val", "yaw": 170})


def test_slow_turns_with_late_keyframes_do_no_harm(tmp_path, turns, measure_errors):
    model, report, _ = fit_model([write_turns(tmp_path, turns, keyframe_delay=3)], FitConfig())
    (before, _), (after, spreads) = measure_errors(None), measure_errors(model)
    assert after.mean() < before.mean() + 0.5 and (after <= spreads).mean() >= 0.85
    assert report.distortion is None and report.drift.frontal_shift < 1
    assert report.get_rejection_reason() is None


def test_fitted_file_has_an_int8_version_and_no_gemm_alpha(photo_fit, visits):
    model = Model(photo_fit.model)
    graphs = [onnx.load_from_string(version.graph).graph for version in (model, model.int8)]
    float_types, int8_types = ([node.op_type for node in graph.node] for graph in graphs)
    assert int8_types.count("QLinearConv") == float_types.count("Conv") > 0
    assert "Conv" not in int8_types
    assert not [a for g in graphs for node in g.node for a in node.attribute if a.name == "alpha"]
    heads = [(frame, Estimator(model).estimate(frame)[0].box) for frame in visits[60:100:5]]
    crops = np.array([model.cropper(*head) for head in heads])
    for output, tolerance in (("point", 0.05), ("spread", 2), ("pitch", 2)):
        expected, actual = (version.run(crops, [output])[0] for version in (model, model.int8))
        assert actual == pytest.approx(expected, abs=tolerance)


def test_stored_encoder_without_roll_can_be_fitted():
    estimator = fit_estimator(LABELS_TABLE, encoder=STORED_MODEL)
    tile, yaw = load_rendered_head(40)
    (head,) = estimator.estimate(tile, TILE_BOX)
    assert head.roll is None and compute_angle_error(head.yaw, yaw) < 8


def test_fit_keeps_the_encoders_own_proposal_network(tmp_path):
    encoder = shutil.copy(STORED_MODEL, tmp_path / "mine.onnx")
    finder = (MODELS / "finder.onnx").read_bytes()
    (tmp_path / "mine.finder.onnx").write_bytes(finder)
    assert fit_estimator(LABELS_TABLE, encoder=encoder).model.get_network("finder") == finder


@pytest.mark.parametrize("labels", ["keyframes", "labels"])
def test_drifting_fit_is_written_only_with_force(tmp_path, turns, capsys, labels):
    table, output = write_labels(tmp_path, offset_frontal_yaw), tmp_path / "m.onnx"
    if labels == "keyframes":
        table = write_turns(tmp_path, turns[:3], keyframe_delay=7)
    with pytest.raises(InputError, match=f"drifts .* check the {labels}.*--force"):
        run_fit([table], output, FitConfig(), force=False)
    assert "Verdict: it drifts" in capsys.readouterr().out and not output.exists()
    run_fit([table], output, FitConfig(), force=True)
    assert Model(output).metadata["trained_on"]["people"] == 3


def test_higher_error_over_the_full_circle_rejects_a_fit(photo_fit):
    report = photo_fit.report
    assert report.get_rejection_reason() is None
    worse = replace(report, after=report.after._replace(error=report.before.error + 0.1))
    assert "held-out error rises" in worse.get_rejection_reason()
    drift = report.drift._replace(error_after=report.drift.error_before + 1.4)
    assert "drifts" in replace(report, drift=drift).get_rejection_reason()


def test_fit_replaces_neither_an_input_nor_another_kind_of_file(tmp_path):
    table, encoder = write_labels(tmp_path), tmp_path / "encoder.onnx"
    shutil.copy(STORED_MODEL, encoder)
    (tmp_path / "link.onnx").hardlink_to(encoder)
    (tmp_path / "door.toml").write_text("format = 1\n")
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for output in contents:
        with pytest.raises(InputError, match="cannot write"):
            run_fit([table], output, FitConfig(encoder=encoder), force=True)
    assert contents == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_drift_heads_stay_small():
    assert sum(path.stat().st_size for path in DRIFT_TABLE.parent.iterdir()) < 150_000
