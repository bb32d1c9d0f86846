"""What `watch` sends to, on loopback: a real broker, a slow link, and a fake recogniser."""

import email.policy
import getpass
import http.server
import json
import os
import queue
import resource
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import paho.mqtt.client as mqtt
from cameras import create_certificate
from helpers import find_free_port, wait_until

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
RAW = "-", "--size", "480x360", "--format", "grey"


def get_warnings(stderr):
    return [line for line in stderr.splitlines() if not line.startswith("yawgate: opened")]


def limit_file_size(size):
    """Return a `preexec_fn` after which writes past `size` bytes fail, as on a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def start_thread(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Broker:
    """Mosquitto on a plain port and a TLS one. The user `guest` may use yawgate/door/ping only."""

    def __init__(self, directory):
        self.port, self.tls_port, self.directory = find_free_port(), find_free_port(), directory
        self.url = f"mqtt://door:s3cret@127.0.0.1:{self.port}"
        self.ca = create_certificate(directory)
        (directory / "passwords").write_text("door:s3cret\nguest:s3cret\n")
        subprocess.run(["mosquitto_passwd", "-U", "passwords"], cwd=directory, check=True)
        (directory / "acl").write_text("user door\ntopic #\nuser guest\ntopic yawgate/door/ping\n")
        (directory / "conf").write_text(
            f"user {getpass.getuser()}\npassword_file passwords\nacl_file acl\nlog_dest none\n"
            f"listener {self.port} 127.0.0.1\n"
            f"listener {self.tls_port} 127.0.0.1\n"
            f"certfile {self.ca}\nkeyfile {self.ca.with_suffix('.key')}\n"
        )
        self.clients = []

    def __enter__(self):
        self.process = subprocess.Popen([MOSQUITTO, "-c", "conf"], cwd=self.directory)
        wait_until(self._is_listening)
        return self

    def __exit__(self, *_):
        for client in self.clients:
            client.disconnect()
        self.process.kill()
        self.process.wait()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def subscribe(self):
        """Return a list that grows by each message's topic and payload: text, or a JPEG's bytes."""
        messages, subscribed = [], threading.Event()

        def store_message(_client, _data, message):
            is_jpeg = message.topic.endswith("/picture")
            messages.append(
                (message.topic, message.payload if is_jpeg else message.payload.decode())
            )

        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        client.username_pw_set("door", "s3cret")
        client.on_message, client.on_subscribe = store_message, lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe("#")
        client.loop_start()
        self.clients.append(client)
        assert subscribed.wait(20)
        return messages


class DelayProxy:
    """Forwards to a port while `forwarding` is set. The server never learns that a client left."""

    def __init__(self, port, delay_s=0.0):
        self._listener, self._delay_s = socket.create_server(("127.0.0.1", 0)), delay_s
        self.port, self.forwarding = self._listener.getsockname()[1], threading.Event()
        self._client_sockets, self.server_sockets = [], []
        self.forwarding.set()
        start_thread(self._accept_clients, port)

    def disconnect_clients(self):
        for client in self._client_sockets:
            client.shutdown(socket.SHUT_RDWR)

    def _accept_clients(self, port):
        while True:
            client, server = (
                self._listener.accept()[0],
                socket.create_connection(("127.0.0.1", port)),
            )
            self._client_sockets.append(client)
            self.server_sockets.append(server)
            for source, destination in ((client, server), (server, client)):
                chunks = queue.Queue()
                start_thread(self._receive_chunks, source, chunks)
                start_thread(self._send_chunks, destination, chunks)

    def _receive_chunks(self, source, chunks):
        with suppress(OSError):
            while data := source.recv(65536):
                chunks.put((time.monotonic() + self._delay_s, data))

    def _send_chunks(self, destination, chunks):
        with suppress(OSError):
            while True:
                due_time, data = chunks.get()
                time.sleep(max(due_time - time.monotonic(), 0))
                self.forwarding.wait()
                destination.sendall(data)


def make_response(status, body, *headers):
    lines = f"HTTP/1.0 {status} Status", *headers, "", json.dumps(body)
    return ["\r\n".join(lines).encode()]


class Recogniser(http.server.ThreadingHTTPServer):
    """Keeps each request. `reply` gets it, and returns the body, or the raw response in chunks."""

    def __init__(self, reply=lambda request: {"face_name": "A"}, ca=None):
        self.requests = requests = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                requests.append(request := parse_request(self))
                chunks = reply(request)
                with suppress(OSError):
                    for chunk in make_response(200, chunks) if isinstance(chunks, dict) else chunks:
                        self.wfile.write(chunk)

        super().__init__(("127.0.0.1", 0), Handler)
        if ca:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(ca, ca.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.origin = f"http{'s' * bool(ca)}://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/recognize?limit=1"
        start_thread(self.serve_forever, 0.005)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def parse_request(handler):
    body = handler.rfile.read(int(handler.headers["Content-Length"]))
    request = SimpleNamespace(
        time=time.time(), path=handler.path, headers=handler.headers, body=body
    )
    header = f"Content-Type: {handler.headers['Content-Type']}\r\n\r\n".encode()
    form = email.message_from_bytes(header + body, policy=email.policy.HTTP)
    request.parts = {
        p.get_param("name", header="content-disposition"): p for p in form.iter_parts()
    }
    if request.parts:
        request.event = json.loads(request.parts.pop("event").get_content())
        (request.jpeg,) = (part.get_content() for part in request.parts.values())
    return request
