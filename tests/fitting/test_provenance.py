"""A model records whom it was trained on, without a name or an unsalted hash."""

import hashlib
import json
import unicodedata

import pytest
from helpers import read_rows
from training_data import LABELS_TABLE, STORED_MODEL, write_labels

from yawgate.inference.model import Model
from yawgate_train.data.tables import read_entries
from yawgate_train.export.provenance import (
    build_provenance,
    count_trained_people,
    migrate_provenance,
)

PEOPLE = {row["person"].casefold() for row in read_rows(LABELS_TABLE)}


def hash_name(name):
    return hashlib.sha256(name.encode()).hexdigest()[:8]


def test_digests_are_salted_by_data_set(tmp_path):
    tables = LABELS_TABLE, write_labels(tmp_path, lambda row: row | {"yaw": 0})
    first, second = (build_provenance(read_entries([table])) for table in tables)
    assert not set(first["person_digests"]) & set(second["person_digests"])
    assert not any(text in json.dumps(first) for text in PEOPLE | set(map(hash_name, PEOPLE)))
    assert count_trained_people(first, [*PEOPLE, "someone else"]) == len(PEOPLE) == 3


def test_people_of_a_stored_model_are_still_recognized():
    stored = Model(STORED_MODEL).metadata["trained_on"]
    migrated = migrate_provenance(stored)
    assert not set(stored["person_digests"]) & set(migrated["person_digests"])
    for provenance in (stored, migrated):
        assert count_trained_people(provenance, [*PEOPLE, "someone else"]) == 3


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_stored_digest_matches_in_either_normal_form(form):
    stored = {"person_digests": [hash_name(unicodedata.normalize(form, "josé"))]}
    assert count_trained_people(stored, ["josé"]) == 1
