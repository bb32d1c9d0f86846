import io
import json
import os
import subprocess
import threading

import av
import numpy as np
import pytest
from cameras import create_certificate
from doors import CollectingSink, ManualClock, make_dispatcher, publish
from helpers import SAMPLES, find_free_port, parse_json_lines, remove_roll, yawgate
from peers import Recogniser, get_warnings, make_response
from PIL import Image

from yawgate import InputError
from yawgate.sinks import http_transport

KEY_HEADER = "x-api-key: hunter2"


def get_answers(url, count=1, **settings):
    sink = CollectingSink()
    with make_dispatcher(sink, post=url, **settings) as dispatcher:
        for visitor in range(count):
            publish(dispatcher, "facing", visitor)
    return sink.get_fields("answer")


@pytest.mark.slow
def test_each_color_crop_is_posted_and_its_reply_is_an_event():
    environment = os.environ | {"YAWGATE_POST_HEADER": KEY_HEADER}
    with Recogniser(lambda request: {"face_name": f"#{request.event['id']}"}) as server:
        options = "--json", "--post", server.url
        result = yawgate("watch", SAMPLES / "visits.mp4", *options, env=environment)
    events, request = parse_json_lines(result), server.requests[0]
    sent = [event for event in events if event["event"] in ("facing", "better")]
    assert [request.event for request in server.requests] == sent
    answers = [(e["id"], e["status"], e["body"]) for e in events if e["event"] == "answer"]
    assert answers == [(event["id"], 200, {"face_name": f"#{event['id']}"}) for event in sent]
    assert (request.path, request.headers["x-api-key"]) == ("/recognize?limit=1", "hunter2")
    file = request.parts["file"]  # CompreFace checks the name's suffix
    assert file.get_filename().endswith(".jpg") and file.get_content_type() == "image/jpeg"
    assert not get_warnings(result.stderr)

    best, crop = sent[0]["best"], np.asarray(Image.open(io.BytesIO(request.jpeg)), float)
    with av.open(str(SAMPLES / "visits.mp4")) as video:
        frame = next(f for f in video.decode(video=0) if f.time > best["time"] - 0.01).to_image()
    x, y, size, _ = box = best["head"]["box"]
    frame = remove_roll(frame, box, best["head"])
    left, top, (height, width, _) = round(x - 0.35 * size), round(y - 0.35 * size), crop.shape
    assert np.abs(crop - frame.crop((left, top, left + width, top + height))).mean() < 4
    assert np.ptp(crop, axis=2).mean() > 10


@pytest.mark.parametrize(
    ("response", "status", "body"),
    [
        (b"HTTP/1.0 307 Moved\r\nLocation: /elsewhere\r\n\r\n", 307, ""),
        (b'HTTP/1.0 401 No\r\n\r\n{"message": "hunter\\u0032?"}', 401, {"message": "***?"}),
        (b"HTTP/1.0 200 OK\r\n\r\n[NaN] \xff", 200, "[NaN] \ufffd"),
        (b"HTTP/1.0 200 OK\r\n\r\n[1e999]", 200, "[1e999]"),
        (b"HTTP/1.0 200 OK\r\n\r\n" + bytes(10**6), None, None),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n{", None, None),
        (b"hunter2\r\n", None, None),
    ],
    ids=["redirect", "echoed key", "not JSON", "infinite", "huge", "truncated", "not HTTP"],
)
def test_malformed_replies(caplog, response, status, body):
    with Recogniser(lambda _: [response]) as server:
        (answer,) = get_answers(server.url, post_field="image", post_header=KEY_HEADER)
    assert (answer["status"], answer["body"], "error" in answer) == (status, body, not status)
    assert len(caplog.records) == (status != 200) and "hunter2" not in json.dumps(answer)
    assert [(r.path, *r.parts) for r in server.requests] == [("/recognize?limit=1", "image")]


@pytest.mark.parametrize(
    ("target", "token"),
    [("/hook/Zk39aa71", "Zk39aa71"), ("/recognize?token=Zk39 aa71&limit=1", "Zk39 aa71")],
)
def test_url_token_echoed_by_the_recogniser_is_redacted(target, token):
    with Recogniser(lambda request: {"path": request.path, token: [token]}) as server:
        (answer,) = get_answers(server.origin + target)
    assert answer["status"] == 200 and "Zk39" not in json.dumps(answer)


@pytest.mark.parametrize(
    ("body", "is_logged"),
    [
        ({"message": "Service API key should be UUID", "code": 26}, True),
        ({"message": "Missing header: x-api-key", "code": 20}, True),
        ({"message": "Face recognition is not enabled.", "success": False}, True),
        ({"message": "No face is found in the given image", "code": 28}, False),
        ({"message": "No face was detected.", "success": False}, False),
    ],
)
def test_status_400_is_logged_unless_it_means_no_face(caplog, body, is_logged):
    with Recogniser(lambda _: make_response(400, body)) as server:
        (answer,) = get_answers(server.origin + "/api/v1/recognition/recognize")
    assert answer["body"] == body
    assert [body["message"] in message for message in caplog.messages] == [True] * is_logged


def test_refused_connection_is_an_answer_with_its_cause():
    (answer,) = get_answers(f"http://127.0.0.1:{find_free_port()}")
    assert answer["error"] == "Connection refused"


def test_certificate_is_verified(tmp_path):
    ca_file, other_file = create_certificate(tmp_path), create_certificate(tmp_path, "DNS:other")
    with Recogniser(ca=ca_file) as server:
        for untrusted in (None, other_file):
            assert "certificate" in get_answers(server.url, post_ca=untrusted)[0]["error"]
        assert not server.requests
        assert get_answers(server.url, post_ca=ca_file)[0]["status"] == 200


def test_certificate_from_the_ca_must_name_the_host(tmp_path):
    ca_file = create_certificate(tmp_path, "DNS:ca")
    for name, status in (("IP:127.0.0.1", 200), ("DNS:other", None)):
        with Recogniser(ca=issue_certificate(ca_file, name)) as server:
            assert get_answers(server.url, post_ca=ca_file)[0]["status"] == status
            assert len(server.requests) == bool(status)


def issue_certificate(ca_file, name):
    path = ca_file.with_name("issued.pem")
    arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=server"
    issuer = "-CA", ca_file, "-CAkey", ca_file.with_suffix(".key")
    files = "-addext", f"subjectAltName={name}", "-keyout", path.with_suffix(".key"), "-out", path
    subprocess.run(
        ["openssl", *arguments.split(), *issuer, *files], check=True, capture_output=True
    )
    return path


@pytest.mark.parametrize("password", ["frigate:password", "wrong-password"])
def test_frigate_login_is_renewed_over_its_self_signed_certificate(tmp_path, password):
    tokens, uses = [], []

    def reply(request):
        if request.path == "/api/login":
            if json.loads(request.body) != {"user": "door", "password": "frigate:password"}:
                return make_response(401, {"message": "Login failed"})
            tokens.append(f"frigate_token=token-number-{len(tokens)}")
            return make_response(200, "", f"Set-Cookie: {tokens[-1]}; HttpOnly; Path=/")
        uses.append(cookie := request.headers["Cookie"])
        is_valid = cookie in tokens and uses.count(cookie) <= 2  # then it expires
        return {"face_name": "A"} if is_valid else make_response(401, "")

    own_certificate = create_certificate(tmp_path, "DNS:frigate")
    with Recogniser(reply, own_certificate) as server:
        url = server.origin + "/api/faces/recognize"
        answers = get_answers(url, 3, post_ca=own_certificate, frigate_login=f"door:{password}")
    if password == "wrong-password":
        assert all("YAWGATE_FRIGATE_LOGIN" in answer["error"] for answer in answers)
    else:
        assert [answer["status"] for answer in answers] == [200] * 3 and len(tokens) == 2


@pytest.mark.parametrize("live", [False, True])
def test_slow_recogniser_gets_every_crop_of_a_file_and_no_expired_live_one(live):
    clock, published, sink = ManualClock(), threading.Event(), CollectingSink(accepts_expired=True)

    def reply_slowly(_request):
        published.wait()
        clock.now += 1.5
        return {}

    with Recogniser(reply_slowly) as server:
        options = {"clock": clock}
        with make_dispatcher(sink, live=live, options=options, post=server.url) as dispatcher:
            for visitor in range(4):
                publish(dispatcher, "facing", visitor)
            published.set()
    expected = [200, 200, None, None] if live else [200] * 4
    assert [answer["status"] for answer in sink.get_fields("answer")] == expected
    assert len(server.requests) == expected.count(200)


@pytest.mark.slow
def test_file_with_more_crops_than_the_queue_holds_loses_none():
    with Recogniser() as server:
        assert [answer["id"] for answer in get_answers(server.url, 140)] == list(range(140))


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX-Slow:", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_timeout_covers_a_reply_that_never_ends(monkeypatch, start):
    monkeypatch.setattr(http_transport, "REQUEST_TIMEOUT_S", 0.2)
    finished = threading.Event()

    def reply_endlessly(_request):
        yield start
        while not finished.wait(0.01):
            yield b" "

    with Recogniser(reply_endlessly) as server:
        (answer,) = get_answers(server.url)
        finished.set()
    assert answer["error"] == "no reply within 0.2 s"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"post": "ftp://127.0.0.1/hunter2"}, "https"),
        ({"post": "http://me:hunter2@127.0.0.1"}, "YAWGATE_POST_HEADER"),
        ({"post_field": 'a"b'}, "field"),
        ({"post_header": "hunter2"}, "NAME: VALUE"),
        ({"post_ca": "ca.pem"}, "https://"),
    ],
)
def test_invalid_setting_is_rejected_without_its_secret(settings, expected):
    with pytest.raises(InputError, match=expected) as error:
        make_dispatcher(**{"post": "http://127.0.0.1"} | settings)
    assert "hunter2" not in str(error.value)
