"""Serves Prometheus metrics at /metrics, and the door's health at /healthz."""

import logging
import socket
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from socketserver import TCPServer, ThreadingMixIn
from typing import Any, get_args
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from .. import __version__
from ..config import DoorConfig
from ..config.value_types import parse_address
from ..errors import InputError, describe_error
from ..extras import import_extra
from ..gate.events import RejectionReason
from .base import EVENT_LIFETIME_S, DoorEvent, EventSink, SinkContext, Subscription

logger = logging.getLogger(__name__)

_FRAME_TIME_BUCKETS_S = 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25
"""From an empty scene on a workstation to a crowd on a small board."""
_SINK_METRICS = {
    "error_count": ("sink_errors", "Events that a sink failed to deliver."),
    "dropped_count": ("sink_dropped", "Events or images dropped because a sink was too slow."),
    "queue_length": ("sink_queue_length", "Events that wait for a sink."),
}


class MetricsSink(EventSink):
    """It only counts on the frame loop's thread; requests are served on their own."""

    subscription = Subscription(frozenset({"frame", "left", "state"}), inline=True)

    def __init__(self, config: DoorConfig, context: SinkContext) -> None:
        assert config.metrics
        self._address, self._context = config.metrics, context
        self._state_event: DoorEvent | None = None
        prometheus = import_extra("prometheus_client", "metrics", "--metrics")
        self._families = prometheus.metrics_core
        registry = prometheus.CollectorRegistry()
        common = {"namespace": "yawgate", "registry": registry}
        labels = {"name": config.name or "", "version": __version__}
        prometheus.Info("door", "The door's name, and yawgate's version.", **common).info(labels)
        self._frame_time = prometheus.Histogram(
            "frame_processing_seconds",
            "Time of a frame in the tracker and the gate.",
            buckets=_FRAME_TIME_BUCKETS_S,
            **common,
        )
        self._visits = prometheus.Counter("visits", "Ended visits.", ["outcome"], **common)
        for outcome in ("faced", *get_args(RejectionReason)):
            self._visits.labels(outcome)  # a series that starts at 0 shows its first increase
        registry.register(self)
        self._metrics_app = prometheus.make_wsgi_app(registry)

    def open(self) -> None:
        try:
            self._server = _Server(*parse_address(self._address))
        except (OSError, UnicodeError) as error:
            cause = describe_error(error)
            raise InputError(f"cannot serve metrics at {self._address}: {cause}") from error
        self._server.set_app(self._handle_request)
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    def handle_event(self, event: DoorEvent) -> None:
        if event.name == "frame":
            self._frame_time.observe(event.processing_time_s)
        elif event.name == "left":
            self._visits.labels(event.fields["visit"]["blocked_by"] or "faced").inc()
        else:
            self._state_event = event

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def collect(self) -> Iterator[Any]:
        """Yield the metrics that are read from the source, the state and the queues."""
        counter, gauge = self._families.CounterMetricFamily, self._families.GaugeMetricFamily
        source, state = self._context.source, self._get_state()
        yield counter("yawgate_frames", "Frames read from the source.", source.frames_read)
        yield counter("yawgate_frames_dropped", "Frames not processed.", source.frames_dropped)
        yield gauge("yawgate_source_up", "1 while frames arrive.", state.get("online", 0))
        yield gauge("yawgate_camera_obscured", "1 while it is obscured.", state.get("obscured", 0))
        yield gauge("yawgate_visitors", "Open visits.", state.get("visitors", 0))
        for attribute, (name, description) in _SINK_METRICS.items():
            values: Counter[str] = Counter()
            for sink in self._context.get_statistics():
                values[sink.name.removesuffix("Sink").lower()] += getattr(sink, attribute)
            family_type = gauge if attribute == "queue_length" else counter
            family = family_type(f"yawgate_{name}", description, labels=["sink"])
            for label, value in values.items():
                family.add_metric([label], value)
            yield family

    def _get_state(self) -> dict[str, Any]:
        """Return the door's state, or nothing if the frame loop has stopped repeating it."""
        event, now = self._state_event, self._context.clock.monotonic()
        is_current = event and now - event.creation_time < EVENT_LIFETIME_S
        return event.fields["state"] if event and is_current else {}

    def _handle_request(
        self, environment: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        path, state = environment["PATH_INFO"], self._get_state()
        if path == "/metrics":
            return list(self._metrics_app(environment, start_response))
        if path != "/healthz":
            status, text = "404 Not Found", "try /metrics or /healthz"
        elif not state.get("online"):
            status, text = "503 Service Unavailable", "source lost"
        elif state["obscured"]:
            status, text = "503 Service Unavailable", "camera obscured"
        else:
            status, text = "200 OK", "ok"
        start_response(status, [("Content-Type", "text/plain")])
        return [f"{text}\n".encode()]


class _RequestHandler(WSGIRequestHandler):
    timeout = 5
    """Seconds, so that an idle client cannot keep a thread for ever."""

    def log_message(self, format: str, *args: Any) -> None:
        logger.debug(format, *args)


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _RequestHandler)

    def server_bind(self) -> None:
        # The base class looks up its host name, which takes seconds where DNS is down.
        TCPServer.server_bind(self)
        self.server_name, self.server_port = "yawgate", self.server_address[1]
        self.setup_environ()

    def handle_error(self, request: Any, client_address: Any) -> None:
        logger.debug("a request from %s failed", client_address, exc_info=True)
