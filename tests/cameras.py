"""Cameras on loopback, with the faults of real ones, and a door that watches one in process."""

import itertools
import math
import re
import socket
import ssl
import struct
import subprocess
import threading
import time
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
from helpers import wait_until

from yawgate import DoorConfig, EventSink, run_service
from yawgate.io.images import encode_jpeg

FPS = 15
NOISE = np.random.default_rng(0).integers(0, 5, (7, 480, 640), np.uint8)


def create_certificate(directory, name="IP:127.0.0.1"):
    """Return a self-signed certificate's path. Its key is beside it."""
    path = directory / f"{name.replace(':', '-')}.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=cam"
    files = "-addext", f"subjectAltName={name}", "-keyout", path.with_suffix(".key"), "-out", path
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    return path


def add_noise(pixels, number):
    """Return the frame with sensor noise, and a flicker that survives lossy coding."""
    noise = NOISE[number % len(NOISE), : pixels.shape[0], : pixels.shape[1]]
    return pixels.clip(0, 247) + noise + np.uint8(2 * (number % 3))


def encode_video(path, images, codec="libx264", options=None, rate=FPS, metadata=None):
    """Write Pillow images or grey arrays as a video."""
    with av.open(str(path), "w") as video:
        video.metadata.update(metadata or {})
        stream = video.add_stream(codec, rate, options or {"preset": "veryfast", "g": "20"})
        stream.codec_context.thread_count = 1  # or the bytes would depend on the machine's cores
        for number, image in enumerate(images):
            pixels = np.asarray(image)
            if not number:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "rgb24")
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


class Door(EventSink):
    """Runs the service on a thread, and collects its events."""

    def __init__(self, source, **settings):
        self.events, self._read_count, self._stop = [], 0, threading.Event()
        arguments = DoorConfig(source=str(source), **settings), [self]
        options = {"stop": self._stop, "print_events": False}
        self._thread = threading.Thread(target=run_service, args=arguments, kwargs=options)
        self._thread.daemon = True
        self._thread.start()

    def handle_event(self, event):
        if event.name != "better":
            self.events.append(event.fields)

    @property
    def names(self):
        return [event["event"] for event in self.events]

    def wait_for(self, name):
        """Return the next event of that name that has not been returned."""
        wait_until(lambda: name in self.names[self._read_count :], 30)
        self._read_count = self.names.index(name, self._read_count) + 1
        return self.events[self._read_count - 1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join(2)  # the documented bound
        assert not self._thread.is_alive()


class Camera:
    """Shows `pixels` with sensor noise. Set an attribute to start or end a fault.

    Attributes:
        background: If set, each stream starts with it, so that `pixels` enters and is no poster.
        fps: The rate at which frames are sent. Timestamps always state `FPS`.
        delay: Seconds by which each frame is sent late.
        burst: How many frames are sent together.
        bytes_per_second: The link's speed.
    """

    scheme = "http"
    silent = frozen = False
    background, bytes_per_second = None, math.inf
    fps, delay, burst, startup_s, corrupt_every = FPS, 0.0, 1, 0.0, 0

    def __init__(self, pixels, port=0, certificate=None, **faults):
        self.pixels, self.requests, self.closed, self.frame_count = pixels, [], False, 0
        vars(self).update(faults)
        self._listener, self._tls = socket.create_server(("127.0.0.1", port)), None
        if certificate:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
        self.port = self._listener.getsockname()[1]
        self.url = f"{self.scheme}{'s' * bool(certificate)}://127.0.0.1:{self.port}/door"
        threading.Thread(target=self._accept_clients, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closed = True
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept_clients(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._handle_client, args=[client], daemon=True).start()

    def _handle_client(self, client):
        with suppress(OSError):
            client = self._tls.wrap_socket(client, server_side=True) if self._tls else client
            with client:
                self.serve_client(client)

    def count_requests(self, method):
        return sum(request.startswith(method) for request in self.requests)

    def wait_for_frames(self, count):
        target = self.frame_count + count
        wait_until(lambda: self.frame_count >= target)

    def read_request(self, client):
        text = b""
        while not text.endswith(b"\r\n\r\n"):
            if not (byte := client.recv(1)):
                raise ConnectionError
            text += byte
        self.requests.append(text.decode())
        return self.requests[-1]

    def capture_frame(self, show_background):
        self.frame_count += 1
        pixels = self.background if show_background and self.background is not None else self.pixels
        return pixels if self.frozen else add_noise(pixels, self.frame_count)

    def is_corrupt(self, number):
        return self.corrupt_every and number % self.corrupt_every == self.corrupt_every - 1

    def generate_frames(self):
        """Yield each frame's number and pixels when they are due."""
        time.sleep(self.startup_s)
        start, background_count = time.monotonic(), 1.5 * FPS + self.burst
        for number in itertools.count():
            due = start + (number // self.burst + 1) * self.burst / self.fps
            while time.monotonic() < due + self.delay and not self.closed:
                time.sleep(0.01)
            if self.closed:
                return
            if not self.silent:
                yield number, self.capture_frame(number < background_count)


class MjpegCamera(Camera):
    has_first_boundary = True

    def serve_client(self, client):
        self.read_request(client)
        client.sendall(
            b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=f\r\n\r\n"
        )
        for number, pixels in self.generate_frames():
            data = encode_jpeg(pixels)
            data = data[: len(data) // 2] if self.is_corrupt(number) else data
            boundary = b"--f\r\n" * (self.has_first_boundary or number > 0)
            headers = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(data)
            client.sendall(boundary + headers + data + b"\r\n")


class SnapshotCamera(Camera):
    has_content_length = True

    def serve_client(self, client):
        self.read_request(client)
        if self.is_corrupt(len(self.requests) - 1):
            return client.sendall(b"HTTP/1.0 503 Busy\r\n\r\n")
        data = encode_jpeg(self.capture_frame(len(self.requests) < 3))
        length = b"Content-Length: %d\r\n" % len(data) * self.has_content_length
        client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: image/jpeg\r\n%s\r\n" % length + data)


class RtspCamera(Camera):
    """H.264 or H.265, whose B-frames leave frames waiting in the decoder.

    Attributes:
        tcp_status: None if it offers TCP. Otherwise the status with which it answers a request
            for TCP: 461 refuses it, and 200 grants UDP instead.
    """

    scheme, codec, tcp_status = "rtsp", "H264", None
    _SDP = "v=0\r\ns=door\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 %s/90000\r\na=control:video\r\n"
    _ENCODER_PARAMETERS = {  # noqa: RUF012
        "H264": "rc-lookahead=0:sync-lookahead=0:threads=1:slice-max-size=7000",
        "H265": "rc-lookahead=2:frame-threads=1:pools=none:log-level=none",
    }

    def serve_client(self, client):
        udp_port, sequence = self._negotiate_session(client), itertools.count()
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            for packet in self.encode_frames(av.CodecContext.create(f"libx{self.codec[1:]}", "w")):
                units, stamp = bytes(packet).split(b"\0\0\1")[1:], packet.pts * 90000 // FPS
                for index, unit in enumerate(units, 1):
                    marker = 128 * (index == len(units))
                    rtp = struct.pack(">BBHII", 128, 96 + marker, next(sequence), stamp, 1) + unit
                    if udp_port:
                        udp.sendto(rtp, ("127.0.0.1", udp_port))
                    else:
                        client.sendall(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)

    def _negotiate_session(self, client):
        """Answer requests up to PLAY. Return the client's UDP port, if it asked for UDP."""
        method = udp_port = None
        while method != "PLAY":
            words = (request := self.read_request(client)).split()
            method, sequence, status = words[0], words[words.index("CSeq:") + 1], 200
            if port := re.search(r"client_port=(\d+)", request):
                udp_port = int(port[1])
            elif method == "SETUP":
                status = self.tcp_status or 200
            transport = "RTP/AVP;unicast" if self.tcp_status else "RTP/AVP/TCP;interleaved=0-1"
            body = self._SDP % self.codec * (method == "DESCRIBE")
            client.sendall(
                f"RTSP/1.0 {status} Status\r\nCSeq: {sequence}\r\nSession: 1\r\n"
                f"Transport: {transport}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
        return udp_port

    def encode_frames(self, encoder):
        encoder.height, encoder.width = self.pixels.shape
        encoder.pix_fmt, encoder.time_base, encoder.framerate = "yuv420p", Fraction(1, FPS), FPS
        parameters = self._ENCODER_PARAMETERS[self.codec] + ":bframes=1:b-adapt=0"
        encoder.options = {"preset": "ultrafast", "g": str(FPS)}
        encoder.options |= {f"x{self.codec[1:]}-params": parameters}
        for number, pixels in self.generate_frames():
            frame = av.VideoFrame.from_ndarray(pixels, "gray").reformat(format="yuv420p")
            frame.pts = number
            for packet in encoder.encode(frame):
                time.sleep(packet.size / self.bytes_per_second)
                yield packet


class TransportStreamCamera(RtspCamera):
    """The same video as MPEG-TS, over HTTP or into a named pipe."""

    scheme = "http"

    def serve_client(self, client):
        self.read_request(client)
        client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: video/mp2t\r\n\r\n")
        with client.makefile("wb", 0) as body:
            self.write_stream(body)

    def write_stream(self, file):
        options = {"flush_packets": "1", "max_delay": "0"}
        with suppress(OSError, av.FFmpegError), av.open(file, "w", "mpegts", options) as container:
            stream = container.add_stream("libx264", FPS)
            for packet in self.encode_frames(stream.codec_context):
                packet.stream = stream
                container.mux(packet)
