import pytest

from yawgate.errors import YawgateError
from yawgate.extras import import_extra


@pytest.mark.parametrize(
    "source, words",
    [
        (None, r'pip install "\.\[video\]"'),
        ("from os import gone", "installed but fails to import: cannot import name 'gone'"),
        ("import absent_part", "installed but fails to import: No module named 'absent_part'"),
        ("raise ValueError('dtype size changed')", "installed but fails to import: dtype size"),
    ],
)
def test_a_broken_extra_is_told_from_a_missing_one(tmp_path, monkeypatch, source, words):
    if source:
        (tmp_path / "an_extra.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(YawgateError, match=words):
        import_extra("an_extra", "video", "reading video")
