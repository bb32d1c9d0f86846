"""Publishes events, crops and the door's state over MQTT, and never an expired one."""

import json
import math
from typing import Any

from ..config import DoorConfig
from .base import (
    DEFAULT_EVENTS,
    DURABLE_EVENTS,
    RECOGNITION_EVENTS,
    DoorEvent,
    EventSink,
    SinkContext,
    SinkError,
    Subscription,
)
from .home_assistant import build_discovery_messages
from .mqtt_client import MqttClient

_DEFAULT_NAME = "door"
_STATE_INTERVAL_S = 5.0
"""Between repeats of an unchanged state, for new subscribers. `facing` ON is always repeated,
because Home Assistant turns its sensor off when the repeats stop."""
_OFFLINE_STATE = {"facing": False, "visitors": 0, "online": False}


class MqttSink(EventSink):
    """A frozen broker or a cut cable would deliver a `facing` late, from TCP's buffers. So an
    event that can expire is sent only once the broker has acknowledged a ping since it was made."""

    def __init__(self, config: DoorConfig, context: SinkContext) -> None:
        name = config.name or _DEFAULT_NAME
        self._base_topic, self._clock = f"yawgate/{name}", context.clock
        self._discovery = build_discovery_messages(name, self._base_topic, config.mqtt_pictures)
        self._client = MqttClient(config, context, self._base_topic, self._publish_discovery)
        self._state: dict[str, Any] = {"obscured": False}
        self._state_time = -math.inf
        self._pictured_id: int | None = None
        images = config.mqtt_pictures and RECOGNITION_EVENTS | {"answer"}
        self.subscription = Subscription(DEFAULT_EVENTS | {"state"}, images)

    def open(self) -> None:
        self._client.connect()

    def handle_event(self, event: DoorEvent) -> None:
        if event.name == "state":
            return self._handle_state(event)
        fields = {"unix_time": round(event.unix_time, 3), **event.fields, "event_type": event.name}
        if event.name in DURABLE_EVENTS:
            self._client.publish_reliably(f"{self._base_topic}/event", json.dumps(fields))
            return
        self._client.confirm_connection(event.creation_time, event.expiry)
        # An answer's crop was sent before, unless another visitor's has replaced it since.
        is_published = event.name == "answer" and fields["id"] == self._pictured_id
        if event.crop_jpeg and not is_published:  # first, so that an automation finds it there
            self._client.publish(f"{self._base_topic}/picture", event.crop_jpeg)
            self._pictured_id = fields["id"]
        self._client.publish(f"{self._base_topic}/event", json.dumps(fields))

    def close(self) -> None:
        self._publish_state(self._state | _OFFLINE_STATE)
        self._client.disconnect()

    def _handle_state(self, event: DoorEvent) -> None:
        state, now = event.fields["state"], self._clock.monotonic()
        is_due = state["facing"] or now - self._state_time >= _STATE_INTERVAL_S
        if not is_due and state == self._state:
            return
        try:
            self._client.confirm_connection(event.creation_time, event.expiry)
        except SinkError:
            self._publish_state(state | {"facing": False})  # a late OFF is safe, and ends an ON
            raise
        self._state, self._state_time = state, now
        self._publish_state(state)

    def _publish_state(self, state: dict[str, Any]) -> None:
        publish, base_topic = self._client.publish, self._base_topic
        publish(f"{base_topic}/facing", "ON" if state["facing"] else "OFF")
        publish(f"{base_topic}/visitors", str(state["visitors"]))
        publish(f"{base_topic}/obscured", "ON" if state["obscured"] else "OFF")
        # Last, so that no entity becomes available with its old state.
        publish(f"{base_topic}/availability", "online" if state["online"] else "offline", True)

    def _publish_discovery(self) -> None:
        for topic, payload in self._discovery.items():
            self._client.publish(topic, json.dumps(payload), retain=True)
        self._state_time = -math.inf
