"""Certificates are verified, and passwords arrive whole and are never printed."""

import base64
import os

import pytest
from cameras import MjpegCamera, RtspCamera, SnapshotCamera, create_certificate
from helpers import EMPTY, WatchProcess, assert_rejected, yawgate

from yawgate.errors import InputError
from yawgate.io.video import Frame
from yawgate.sources.config import SourceConfig
from yawgate.sources.factory import open_source


def get_first_cause(url, **options):
    """Return why the source is lost, or None if a frame comes first."""
    for item in open_source(SourceConfig(url, **options)):
        if isinstance(item, Frame) or item.cause:
            return getattr(item, "cause", None)


@pytest.mark.slow
@pytest.mark.parametrize("camera_class", [RtspCamera, MjpegCamera, SnapshotCamera])
def test_a_certificate_must_be_trusted_and_name_the_camera(visits, tmp_path, camera_class):
    own, other = create_certificate(tmp_path), create_certificate(tmp_path, "DNS:other.invalid")
    with camera_class(visits[EMPTY], certificate=own) as camera:
        url = camera.url + ".jpg" * (camera_class is SnapshotCamera)
        assert "self-signed certificate); give" in get_first_cause(url)
        assert "not trusted" in get_first_cause(url, ca_file=other)
        assert not camera.requests
        assert get_first_cause(url, ca_file=own) is None
    with camera_class(visits[EMPTY], certificate=other) as camera:
        assert "mismatch" in get_first_cause(camera.url, ca_file=other)
        assert not camera.requests


@pytest.mark.slow
def test_the_systems_ca_certificates_are_trusted(visits, tmp_path):
    system = os.environ | {"SSL_CERT_FILE": str(own := create_certificate(tmp_path))}
    with (
        MjpegCamera(visits[EMPTY], certificate=own) as camera,
        WatchProcess(camera.url, "--frames", env=system) as watch,
    ):
        watch.next("frame")
    refused = yawgate("watch", camera.url, "--source-ca", own.with_suffix(".key"))
    assert_rejected(refused, "not a certificate")


@pytest.mark.slow
def test_an_encoded_password_reaches_the_camera(visits):
    class Guarded(SnapshotCamera):
        def read_request(self, client):
            if base64.b64encode(b"admin:a#b/c@door").decode() not in super().read_request(client):
                client.sendall(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="a"\r\n\r\n')
                raise ConnectionError

    with Guarded(visits[EMPTY]) as camera:
        url = camera.url.replace("//", "//admin:a%23b%2Fc%40door@") + ".jpg"
        assert get_first_cause(url) is None
        assert "401 Unauthorized" in get_first_cause(camera.url)


def test_a_web_page_is_no_video(visits):
    class Login(MjpegCamera):
        def serve_client(self, client):
            self.read_request(client)
            client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<html>Log in</html>")

    with Login(visits[EMPTY]) as camera:
        assert "no video" in get_first_cause(camera.url)


SPLIT_PASSWORDS = ["hun/ter2", "hun#ter2", "hun?ter2", "123/ter2", "a@hun/ter2", "#ter2"]
MISTYPED_SCHEMES = [
    "rstp://",
    "rtsp//",
    "rtsp:/",
    "rtsp:",
    "rtsp;//",
    "rtsp:\\\\",
    " rtsp://",
    "://",
    "",
]


@pytest.mark.parametrize(
    "url, advice",
    [
        *((f"rtsp://admin:{password}@127.0.0.1:9/x", "%23") for password in SPLIT_PASSWORDS),
        *((f"{scheme}admin:hunter2@127.0.0.1:9/x", "rtsp, ") for scheme in MISTYPED_SCHEMES),
        ("127.0.0.1:9/video?pwd=hunter2", "then ://"),
    ],
)
def test_a_broken_url_is_rejected_with_advice(url, advice):
    with pytest.raises(InputError) as raised:
        open_source(SourceConfig(url))
    message = str(raised.value)
    assert advice in message and "hun" not in message and "ter2" not in message


def test_an_at_sign_may_stand_in_a_query_or_a_password():
    for url in "http://127.0.0.1:9/v?user=a@b", "HTTP://admin:a@b@127.0.0.1:9/v":
        assert open_source(SourceConfig(url)).live


@pytest.mark.parametrize("url", ["ftp://admin:hun ter2@127.0.0.1/x", "rtsp//a:hun#ter2@127.0.0.1"])
@pytest.mark.slow
def test_no_command_shows_a_password(url):
    for arguments in (
        ["watch", url],
        ["watch", "a", url],
        ["predict", url],
        ["watch", "a", "--mqtt", url],
    ):
        done = yawgate(*arguments)
        assert done.returncode and "ter2" not in done.stdout + done.stderr
