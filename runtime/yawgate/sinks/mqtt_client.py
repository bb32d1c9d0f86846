"""The connection to an MQTT broker. It logs a warning whenever messages do not get through."""

import logging
import math
import os
import socket
import sys
import threading
import time
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

from ..config import ConfigError, DoorConfig
from ..errors import describe_error
from ..extras import import_extra
from .base import EVENT_LIFETIME_S, SinkContext, SinkError
from .endpoint import parse_endpoint

logger = logging.getLogger(__name__)

_KEEPALIVE_S = 10
"""The broker sends the last will after one and a half times this."""
_RECONNECT_DELAY_RANGE_S = 1, 8
_RESPONSE_TIMEOUT_S = 5.0
"""That a recording waits for the first connection, and for each acknowledgement."""
_ECHO_TIMEOUT_S = 0.5
"""That a broker may take to forward a message, past its acknowledgement of a later one."""
_SHORT_SESSION_S, _MAX_SHORT_SESSIONS = 5.0, 2
"""Two clients with one id disconnect each other each time that they reconnect."""


class MqttClient:
    """Reconnects for ever. The door's topics lie under `base_topic`.

    `on_connect` is called after each connection, on paho's thread.

    Raises:
        ConfigError: The broker's URL is invalid.
    """

    def __init__(
        self,
        config: DoorConfig,
        context: SinkContext,
        base_topic: str,
        on_connect: Callable[[], None],
    ) -> None:
        assert config.mqtt
        text = config.mqtt if "://" in config.mqtt else f"mqtt://{config.mqtt}"
        ports = {"mqtt": 1883, "mqtts": 8883}
        self._url, self._tls_context = parse_endpoint("mqtt", text, ports, config.mqtt_ca)
        if self._url.target.partition("?")[0].strip("/"):
            raise ConfigError("mqtt", "the broker's URL takes no path; --name sets the topics")
        self._password = self._url.password or config.mqtt_password
        self._clock, self._wait_for = context.clock, context.shutdown.wait_for
        self._is_live, self._on_connect = context.source.live, on_connect
        self._base_topic, self._ping_topic = base_topic, f"{base_topic}/ping"
        # The same after a restart, so that the broker ends the old session before ours begins.
        host_hash = zlib.crc32(ascii((socket.gethostname(), context.source.name)).encode())
        self._client_id = f"{base_topic.replace('/', '-')}-{host_hash:08x}"
        self._token = os.urandom(4).hex()
        self._connected, self._attempted = threading.Event(), threading.Event()
        self._connect_time = self._acknowledgement_time = -math.inf
        self._short_session_count = 0
        self._pending_echoes: dict[str, float] = {}
        self._echoed_topics: set[str] = set()
        self._timeout_fault = self._connection_fault = self._describe_fault(
            f"takes over {EVENT_LIFETIME_S:g} s to answer, so events are dropped"
        )
        self._client = self._create_client(self._client_id)

    def connect(self) -> None:
        """Connect in the background. For a recording, wait for the first attempt."""
        self._start_client()
        if not self._is_live:
            self._wait_for(self._attempted.wait, self._clock.monotonic() + _RESPONSE_TIMEOUT_S)

    def publish(self, topic: str, payload: str | bytes, retain: bool = False) -> None:
        """Publish at QoS 0, which nobody stores for later delivery."""
        if self._connected.is_set():
            self._expect_echo(topic)
            self._client.publish(topic, payload, retain=retain)

    def publish_reliably(self, topic: str, payload: str, deadline: float = math.inf) -> Any:
        """Publish at QoS 1. A live door waits for a connection, until `deadline`.

        Raises:
            SinkError: The message was not sent.
        """
        if not self._wait_for(self._connected.wait, deadline if self._is_live else 0):
            raise SinkError(self._connection_fault)
        self._expect_echo(topic)
        return self._client.publish(topic, payload, qos=1)

    def confirm_connection(self, since: float, expiry: float, is_closing: bool = False) -> None:
        """Ping the broker, unless it has acknowledged a ping after the monotonic time `since`.

        Raises:
            SinkError: No acknowledgement came before `expiry`.
        """
        now = self._clock.monotonic()
        if self._connected.is_set() and self._acknowledgement_time > since:
            return
        deadline = min(expiry, now + _RESPONSE_TIMEOUT_S)
        ping = self.publish_reliably(self._ping_topic, self._token, deadline)
        if not self._wait_for(partial(_wait_for_acknowledgement, ping), deadline, is_closing):
            raise SinkError(
                self._timeout_fault if self._connected.is_set() else self._connection_fault
            )
        self._acknowledgement_time = self._clock.monotonic()
        self._check_echoes(now - _ECHO_TIMEOUT_S)

    def disconnect(self) -> None:
        """Disconnect once the broker has everything. If it is unreachable, it sends the will."""
        try:
            if self._connected.is_set():
                self.confirm_connection(self._clock.monotonic(), math.inf, is_closing=True)
                deadline = self._clock.monotonic() + _ECHO_TIMEOUT_S
                if not self._wait_for(self._wait_for_echoes, deadline):
                    self._check_echoes(self._clock.monotonic() - _ECHO_TIMEOUT_S)
        finally:
            self._client.on_disconnect = None
            # Our `offline` is already in the stream, ahead of this.
            self._client.disconnect()

    def _create_client(self, client_id: str) -> Any:
        paho = import_extra("paho.mqtt.client", "mqtt", "MQTT")
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, client_id)
        if self._url.username:
            client.username_pw_set(self._url.username, self._password)
        if self._tls_context:
            client.tls_set_context(self._tls_context)
        client.will_set(f"{self._base_topic}/availability", "offline", qos=1, retain=True)
        # No limit, or QoS 0 would overtake QoS 1. The keepalive bounds what can be unacknowledged.
        client.max_inflight_messages_set(0)
        client.reconnect_delay_set(*_RECONNECT_DELAY_RANGE_S)
        client.on_connect, client.on_connect_fail = self._handle_connack, self._handle_failure
        client.on_disconnect, client.on_message = self._handle_disconnect, self._handle_echo
        return client

    def _start_client(self) -> None:
        self._client.connect_async(self._url.host, self._url.port, _KEEPALIVE_S)
        self._client.loop_start()

    def _expect_echo(self, topic: str) -> None:
        """A broker acknowledges even a write that it denies. Only an echo shows that it passed."""
        if topic not in self._echoed_topics and topic not in self._pending_echoes:
            self._pending_echoes[topic] = self._clock.monotonic()
            self._client.subscribe(topic)

    def _wait_for_echoes(self, timeout_s: float) -> bool:
        time.sleep(timeout_s if self._pending_echoes else 0)
        return not self._pending_echoes

    def _check_echoes(self, sent_before: float) -> None:
        prefix = f"{self._base_topic}/"
        denied_filters = {
            f"{prefix}#" if topic.startswith(prefix) else topic.split("/")[0] + "/#"
            for topic, send_time in self._pending_echoes.copy().items()
            if send_time <= sent_before
        }
        if denied_filters:
            advice = f"allow this user to write and read {' and '.join(sorted(denied_filters))}"
            logger.warning(self._describe_fault(f"does not forward our messages: {advice}"))

    def _describe_fault(self, fault: str) -> str:
        return f"the MQTT broker {self._url.host}:{self._url.port} {fault}"

    # paho calls the rest, on its thread.

    def _report_connection_fault(self, fault: str) -> None:
        self._connection_fault = self._describe_fault(fault)
        logger.warning(self._connection_fault, exc_info=sys.exception())
        self._attempted.set()

    def _handle_connack(self, _client: Any, _data: Any, _flags: Any, code: Any, _more: Any) -> None:
        if code.is_failure:
            return self._report_connection_fault(f"refused the connection: {code}; trying again")
        self._connect_time = self._clock.monotonic()
        self._pending_echoes, self._echoed_topics = {}, set()
        self._connected.set()
        self._on_connect()
        self._attempted.set()

    def _handle_failure(self, *_: Any) -> None:
        cause = describe_error(sys.exception() or OSError())  # paho calls this from its `except`
        transport = " over TLS" if self._tls_context else ""
        self._report_connection_fault(f"cannot be reached{transport}: {cause}; trying again")

    def _handle_disconnect(self, client: Any, *_: Any) -> None:
        if not self._connected.is_set():
            if not self._attempted.is_set():
                advice = "check the port, and whether it needs mqtts"
                self._report_connection_fault(f"does not answer as a broker: {advice}")
            return
        self._connected.clear()
        self._report_connection_fault("was lost; trying again")
        is_short = self._clock.monotonic() - self._connect_time < _SHORT_SESSION_S
        self._short_session_count = self._short_session_count + 1 if is_short else 0
        if self._short_session_count == _MAX_SHORT_SESSIONS:
            # With a unique id, both doors stay connected, and each then sees the other's pings.
            client.loop_stop()
            self._client = self._create_client(f"{self._client_id}-{self._token}")
            self._start_client()

    def _handle_echo(self, client: Any, _data: Any, message: Any) -> None:
        if message.retain:
            return  # stored earlier: no proof that we may write
        if message.topic != self._ping_topic:
            client.unsubscribe(message.topic)
        elif message.payload != self._token.encode():
            fault = f"has another door with the same name, at {self._base_topic}"
            advice = "they overwrite each other, so give each its own --name (or --mqtt-name)"
            return logger.warning(self._describe_fault(f"{fault}: {advice}"))
        self._echoed_topics.add(message.topic)
        self._pending_echoes.pop(message.topic, None)


def _wait_for_acknowledgement(message: Any, timeout_s: float) -> bool:
    try:
        message.wait_for_publish(timeout_s)
        return bool(message.is_published())
    except RuntimeError:  # the connection was lost as it was published
        time.sleep(timeout_s)
        return False
