"""The HTTP routes of the setup page. Every path starts with a random token."""

import itertools
import logging
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from socket import socket
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from ..errors import YawgateError
from ..log import redact
from .actions import ActionResult, SetupActions

logger = logging.getLogger(__name__)

_TOKEN_BYTES = 16
_MAX_REQUEST_BYTES = 4096
"""Over ten times the largest request of the page."""
_CONNECTION_TIMEOUT_S = 30
"""Closes idle connections, so that phones which leave the network do not exhaust them."""
_MAX_CACHED_RESULTS = 1000
"""Far more actions than anyone makes between a lost response and its retry."""
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SetupServer:
    """Serves the page, the session's state and its actions.

    `POST actions/NAME/REQUEST_ID` runs an action once for each request id, so a client may
    repeat a request whose response was lost.
    """

    def __init__(self, actions: SetupActions) -> None:
        self.token = secrets.token_urlsafe(_TOKEN_BYTES)
        self.last_request_time = time.monotonic()
        self._actions, self._session = actions, actions.session
        self._results: OrderedDict[str, ActionResult] = OrderedDict()
        self._sequence = itertools.count(1)
        root = f"/{self.token}"
        self.app = app = Flask(__name__, static_folder="page", static_url_path=root)
        app.before_request(self._authorize_request)
        app.after_request(_add_headers)
        app.register_error_handler(HTTPException, self._render_error)
        app.get(f"{root}/")(lambda: app.send_static_file("index.html"))
        app.get(f"{root}/state")(self._respond_with_state)
        app.get(f"{root}/crops/<name>")(self._get_crop)
        app.post(f"{root}/actions/<name>/<request_id>")(self._handle_action)

    @contextmanager
    def serve(self, listener: socket) -> Iterator[None]:
        """Serve on background threads. On exit, complete the responses in progress."""
        logging.getLogger("waitress.queue").disabled = True  # warns of any queued request
        server: Any = create_server(
            self.app,
            sockets=[listener],
            max_request_body_size=_MAX_REQUEST_BYTES,
            channel_timeout=_CONNECTION_TIMEOUT_S,
        )
        threading.Thread(target=server.run, daemon=True).start()
        try:
            yield
        finally:
            server.task_dispatcher.shutdown()

    def _authorize_request(self) -> None:
        if not secrets.compare_digest(request.path.split("/")[1].encode(), self.token.encode()):
            abort(403, "Open the whole address that yawgate setup printed. Each run has a new one.")
        if request.origin not in (None, f"http://{request.host}"):
            abort(403, "The request came from another site.")
        self.last_request_time = time.monotonic()

    def _render_error(self, error: HTTPException) -> tuple[Response, int]:
        status = error.code or HTTPStatus.INTERNAL_SERVER_ERROR
        if request.accept_mimetypes.best == "application/json":
            return jsonify(status="rejected", message=error.description), status
        return self.app.send_static_file("invalid-address.html"), status

    def _respond_with_state(self, result: Mapping[str, str] | None = None) -> Response:
        with self._session.lock:
            state = self._actions.get_state() | {"sequence": next(self._sequence)}
            view = self._session.view
        # Encoded outside the lock, so that a viewer delays no frame.
        return jsonify(state=state | view.fields, **(result or {}))

    def _get_crop(self, name: str) -> Response:
        with self._session.lock:
            jpeg = self._session.visits.get_crop(name) or abort(404)
        return Response(jpeg, mimetype="image/jpeg")

    def _handle_action(self, name: str, request_id: str) -> tuple[Response, int]:
        action = self._actions.by_name.get(name) or abort(404)
        parameters = request.get_json(force=True)
        with self._session.lock:
            if request_id not in self._results:
                self._results[request_id] = _run_action(action, parameters)
            result = self._results[request_id]
            if len(self._results) > _MAX_CACHED_RESULTS:
                self._results.popitem(last=False)
        status = HTTPStatus.BAD_REQUEST if result.status == "rejected" else HTTPStatus.OK
        return self._respond_with_state(result._asdict()), status


def _run_action(action: Callable[..., ActionResult], parameters: Any) -> ActionResult:
    try:
        return action(**parameters)
    except YawgateError as error:
        message = redact(str(error))
        return ActionResult(f"{message}.", "rejected")
    except (TypeError, ValueError, OverflowError):
        logger.debug("invalid parameters for %s", action.__name__, exc_info=True)
        return ActionResult("the request's parameters are invalid.", "rejected")


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
