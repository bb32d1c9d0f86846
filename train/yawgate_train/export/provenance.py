"""The `trained_on` metadata of a model. It holds no names and no full paths.

A person is recorded as a salted hash, which lets `evaluate` warn of people who were trained on,
while no lookup table of names applies and two models cannot be joined by person.
"""

import hashlib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..data.tables import Entry

_DIGEST_LENGTH, _SALT_LENGTH = 8, 32
"""In hexadecimal digits."""


def build_provenance(
    entries: Sequence[Entry], hashed_entries: Sequence[Entry] | None = None
) -> dict[str, Any]:
    """Return the `trained_on` metadata of a model that is trained on `entries`.

    Digests are stored for the people of `hashed_entries`, by default all. The salt is a hash of
    the rows, so that it differs between data sets and a fit is still reproducible.
    """
    tables = dict.fromkeys(entry.row.path for entry in entries)
    people = {entry.person for entry in (entries if hashed_entries is None else hashed_entries)}
    salt = _hash_text(repr([entry.row.cells for entry in entries]), _SALT_LENGTH)
    return {
        "data": ["/".join(table.resolve().parts[-2:]) for table in tables],
        "rows": len(entries),
        "people": len({entry.person for entry in entries}),
        **_salt_digests(map(_hash_text, people), salt),
    }


def migrate_provenance(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """Return `provenance` with salted digests. Models from yawgate 0.2 store unsalted ones."""
    if "person_salt" in provenance:
        return dict(provenance)
    salt = _hash_text(repr(provenance), _SALT_LENGTH)
    return {**provenance, **_salt_digests(provenance.get("person_digests", []), salt)}


def count_trained_people(provenance: Mapping[str, Any], people: Iterable[str]) -> int:
    """Return how many of `people`, as `Entry.person` spells them, `provenance` records."""
    provenance = migrate_provenance(provenance)
    salt, digests = provenance["person_salt"], set(provenance["person_digests"])
    # yawgate 0.2 hashed a name in whichever normal form its table had.
    return sum(
        any(
            _hash_text(salt + _hash_text(unicodedata.normalize(form, person))) in digests
            for form in ("NFC", "NFD")
        )
        for person in set(people)
    )


def _salt_digests(digests: Iterable[str], salt: str) -> dict[str, Any]:
    return {"person_salt": salt, "person_digests": sorted(_hash_text(salt + d) for d in digests)}


def _hash_text(text: str, length: int = _DIGEST_LENGTH) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]
