import json
import logging
import sys
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yawgate.log import RateLimitFilter, RedactionFilter, rate_limit, register_secret
from yawgate.redaction import Redactor


def make_record(message, time=0, level=logging.WARNING, **attributes):
    return logging.makeLogRecord({"msg": message, "created": time, "levelno": level, **attributes})


def redact(url, text):
    redactor = Redactor()
    redactor.add_url(url)
    return redactor.redact(text)


def test_each_warning_passes_once_an_hour():
    log_filter = RateLimitFilter()
    records = [("a", 0), ("a", 3599), ("b", 3599), ("a", 3600), ("a", 3601)]
    assert [log_filter.filter(make_record(*r)) for r in records] == [1, 0, 1, 1, 0]


def test_errors_and_debug_records_are_not_rate_limited():
    log_filter = RateLimitFilter()
    for level in 2 * (logging.ERROR, logging.DEBUG):
        assert log_filter.filter(make_record("a", level=level))


def test_rate_limit_key_groups_different_messages():
    log_filter, extra = RateLimitFilter(), rate_limit("packets", 60)
    records = [make_record(f"{time} packets", time, **extra) for time in (0, 59, 60)]
    assert list(map(log_filter.filter, records)) == [True, False, True]


def test_wall_clock_set_back_does_not_silence_a_warning():
    log_filter = RateLimitFilter()
    assert log_filter.filter(make_record("a", 10**9)) and log_filter.filter(make_record("a", 0))


def test_traceback_and_control_characters_are_filtered():
    register_secret("traceback-secret")
    try:
        raise KeyError("traceback-secret \x1b[2J")
    except KeyError:
        record = make_record("%s", args=("a\x1b[2J\ntraceback-secret",), exc_info=sys.exc_info())
    RedactionFilter().filter(record)
    message, *traceback = logging.Formatter().format(record).splitlines()
    assert message == r"a\x1b[2J\n***"
    assert traceback[0].startswith("Traceback") and "KeyError: '***" in traceback[-1]
    assert "traceback-secret" not in "".join(traceback)


@pytest.mark.parametrize(
    ("url", "secret", "origin"),
    [
        ("rtsp://admin:open sesame@camera:554/live", "open sesame", "rtsp://camera:554"),
        ("http://camera/video?user=admin&pwd=open sesame&n=1", "open sesame", "http://camera"),
        ("http://host/api/webhook/Zk39aa71", "Zk39aa71", "http://host"),
        ("http://host/hook/averylongtoken", "averylongtoken", "http://host"),
        ("http://host/hook/mysecret", "mysecret", "http://host"),
        ("http://host/recognize?t=Zk39%2Faa71", "Zk39/aa71", "http://host"),
        ("rtsp://camera/user=admin_password=abc1_channel=1", "abc1", "rtsp://camera"),
        ("rtsp://admin:a/b#c@camera/live", "a/b#c", "..."),
        ("rtsp:/admin:hunter2@camera", "hunter2", "..."),
        ("door:hunter2@broker", "hunter2", "..."),
    ],
)
def test_url_is_reduced_to_its_origin_and_its_secret_is_removed(url, secret, origin):
    assert redact(url, f"cannot open {url}: refused") == f"cannot open {origin}: refused"
    assert redact(url, f"bad key '{secret}'") == "bad key '***'"


def test_ordinary_words_of_a_url_survive():
    url = "http://host/api/v1/recognition/recognize?limit=1&face_plugins=landmarks"
    reply = '{"landmarks": [1], "message": "Face recognition is not enabled."}'
    assert redact(url, reply) == reply
    assert redact("rtsp://admin:pass@camera", "wrong password") == "wrong password"
    assert redact("http://camera/video", "/dev/video0") == "/dev/video0"


def test_existing_file_is_not_treated_as_a_url(tmp_path):
    (path := tmp_path / "12:00@door.mp4").touch()
    assert redact(str(path), str(path)) == str(path)


@given(st.text(st.characters(codec="utf-8"), max_size=12))
def test_secret_is_removed_in_each_encoding(middle):
    secret = f"Qq7{middle}Zz9"
    redactor = Redactor()
    redactor.add_secret(secret)
    for encode in (str, repr, json.dumps, quote, quote_plus):
        redacted = redactor.redact(f"<{encode(secret)}>")
        assert redacted.replace("'", "").replace('"', "") == "<***>"
