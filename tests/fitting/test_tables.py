"""Reading labels.csv and sequences.csv, and the mistakes that they can hold."""

import csv
import unicodedata

import numpy as np
import pytest
from helpers import MODELS, SAMPLES, compute_angle_error
from hypothesis import given
from hypothesis import strategies as st
from training_data import VIEWS, write_labels, write_table

from yawgate import InputError
from yawgate_train.data.scenes import read_scenes
from yawgate_train.data.tables import read_entries
from yawgate_train.fitting.config import FitConfig
from yawgate_train.fitting.fit import fit_model

IMAGE, VIDEO = SAMPLES / "heads/003.webp", SAMPLES / "chair-04.mp4"
names = st.text("aBßéÅñ가İ,;\"' ", min_size=1).map(str.strip).filter(bool)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


@given(
    rows=st.lists(st.tuples(st.floats(-180, 360), st.floats(-90, 90)), min_size=1, max_size=4),
    columns=st.permutations(["image", "person", "yaw", "pitch", "notes"]),
    delimiter=st.sampled_from(",;\t"),
    decimal_mark=st.sampled_from(".,"),
    newline=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    change_case=st.sampled_from([str.lower, str.upper, str.title]),
    notes=names,
)
def test_labels_are_read_in_any_csv_dialect(
    table, rows, columns, delimiter, decimal_mark, newline, encoding, change_case, notes
):
    with table.open("w", newline="", encoding=encoding) as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator=newline)
        writer.writerow(map(change_case, columns))
        for angles in rows:
            yaw, pitch = (f"{angle:.2f}".replace(".", decimal_mark) for angle in angles)
            cells = {"image": IMAGE, "person": "a", "yaw": yaw, "pitch": pitch, "notes": notes}
            writer.writerow(map(cells.get, columns))
    angles = np.array([(entry.yaw, entry.pitch) for entry in read_entries([table])])
    assert compute_angle_error(angles, rows).max() < 0.006 and np.abs(angles).max() <= 180


@given(st.lists(st.integers(0, 500), min_size=4, max_size=4))
def test_keyframes_are_accepted_only_in_the_order_of_a_turn(table, frames):
    write_table(table, [{"video": VIDEO, "person": "a", **dict(zip(VIEWS, frames, strict=True))}])
    front, right, back, left = frames
    if front < min(right, left) < back < max(right, left):
        assert read_entries([table])[0].direction == (1 if right < left else -1)
    else:
        with pytest.raises(InputError, match="row 2: keyframes out of order"):
            read_entries([table])


@given(
    names,
    st.sampled_from([str.lower, str.upper, " {} ".format, "{}\u200b".format]),
    st.sampled_from(["val", "test"]),
)
def test_one_person_in_two_spellings_cannot_be_in_two_splits(table, name, respell, split):
    spellings = {"train": name, split: unicodedata.normalize("NFD", respell(name))}
    write_table(
        table, [{"image": IMAGE, "person": p, "yaw": 0, "split": s} for s, p in spellings.items()]
    )
    with pytest.raises(InputError, match=f"row 3: .* is in both train and {split}"):
        read_entries([table])


@given(st.lists(st.text('0159.,-e nainf"\n°', max_size=5), min_size=6, max_size=6))
def test_any_cells_give_valid_labels_or_an_input_error(table, cells):
    numbers = dict(zip(["yaw", "pitch", *"xywh"], cells, strict=True))
    for count in (1, 2, 6):
        write_table(table, [{"image": IMAGE, "person": "a", **dict(list(numbers.items())[:count])}])
        try:
            (label,) = read_entries([table])
        except InputError as error:
            assert str(error).startswith(f"{table}, row ")
        else:
            assert -180 < label.yaw <= 180 and abs(label.pitch or 0) <= 90


def test_spreadsheet_export_with_a_title_and_units_is_read(tmp_path):
    (tmp_path / "heads").mkdir()
    (tmp_path / "heads/a.png").touch()
    text = "\ufeffOur heads;;\r\n\r\nYaw (deg); Image ;PERSON\r\n"
    text += "347,5°;heads\\a.png;Ada\r\n;;\r\n−20;heads/a.png;ada \r\n"
    (tmp_path / "t.csv").write_text(text, encoding="utf-8", newline="")
    entries = read_entries([tmp_path / "t.csv"])
    assert [(entry.yaw, entry.person) for entry in entries] == [(-12.5, "ada"), (-20, "ada")]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (VIDEO, "a video, not a table; yawgate-train label"),
        (IMAGE, "an image, not a table"),
        (MODELS / "default.onnx", "a model, not a table"),
        (SAMPLES, "a directory, not a table"),
    ],
)
def test_another_kind_of_file_is_named(path, cause):
    with pytest.raises(InputError, match=cause):
        read_entries([path])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("absent.mp4,a,0,1,2,3", "row 2: .*absent.mp4 does not exist"),
        (f"{VIDEO},a,0,100,200,900", "row 2: left 900 is past"),
        (f"{VIDEO},a,0,100,x,300", "row 2: back 'x' is not a number"),
        pytest.param(f"{VIDEO},a,0,375,248,122", "row 2: the sign looks", marks=pytest.mark.slow),
        ("", "no rows"),
    ],
    ids=["missing video", "keyframe past the end", "not a number", "swapped profiles", "empty"],
)
def test_mistake_in_sequences_is_reported_with_its_row(table, row, cause):
    table.write_text(f"video,person,front,right,back,left\n{row}")
    with pytest.raises(InputError, match=cause):
        fit_model([table], FitConfig())


@pytest.mark.parametrize(
    ("edit_row", "cause"),
    [
        (lambda row: row | {"yaw": -float(row["yaw"])}, "sign of yaw looks opposite"),
        (lambda row: row | {"yaw": np.radians(float(row["yaw"]))}, "radians"),
        (lambda row: row | {"yaw": 400}, "row 2: yaw 400"),
        (lambda row: row | {"w": 0}, "row 2: .*box"),
        (lambda row: row | {"image": SAMPLES / "README.md"}, "row .*README.md"),
        (lambda row: row | {"person": "one"}, "too few people"),
    ],
)
def test_mistake_in_labels_is_reported_with_its_cause(tmp_path, edit_row, cause):
    with pytest.raises(InputError, match=cause):
        fit_model([write_labels(tmp_path, edit_row)], FitConfig(features="pixels"))


def test_photos_without_labels_are_negatives(tmp_path):
    write_table(tmp_path / "photos.csv", [{"image": IMAGE, "split": "val"}])
    write_table(tmp_path / "ignore.csv", [{"image": IMAGE, "x": 1, "y": 2, "w": 3, "h": 4}])
    (scene,) = read_scenes(tmp_path)
    assert (scene.labels, scene.ignored, scene.validation) == ([], [(1, 2, 3, 4)], True)
