"""POSTs visitors' crops to a recogniser, and publishes each reply as an `answer` event."""

import json
import re
from typing import Any

from ..config import DoorConfig
from .base import RECOGNITION_EVENTS, DoorEvent, EventSink, SinkContext, SinkError, Subscription
from .recognition_client import RecognitionClient

_NO_FACE = re.compile(r"no.?faces?\b", re.IGNORECASE)
"""CompreFace and Frigate reject a crop without a face as they do a wrong key: with status 400."""
_MAX_MESSAGE_LENGTH = 200
"""Characters of a recogniser's own error message that are logged."""


class HttpSink(EventSink):
    """One request at a time: a second would only age in the recogniser's own queue."""

    # An expired crop is not sent, but it still gets its `answer`.
    subscription = Subscription(RECOGNITION_EVENTS, accepts_expired=True)

    def __init__(self, config: DoorConfig, context: SinkContext) -> None:
        self._client = RecognitionClient(config, context.clock)
        self._publish_answer = context.publish_answer

    def handle_event(self, event: DoorEvent) -> None:
        if not event.crop_jpeg:
            return
        answer = {"event": "answer", "id": event.fields["id"], "status": None, "body": None}
        name = f"the recogniser at {self._client.address}"
        try:
            status, body = self._client.recognize(
                event.crop_jpeg, json.dumps(event.fields), event.expiry
            )
        except SinkError as error:
            self._publish_answer(answer | {"error": str(error)}, event.crop_jpeg)
            raise SinkError(f"{name} gave no answer: {error}") from error
        self._publish_answer(answer | {"status": status, "body": body}, event.crop_jpeg)
        if fault := _describe_fault(status, body):
            raise SinkError(f"{name} answers {status}: {fault}")


def _describe_fault(status: int, body: Any) -> str | None:
    """Return what is wrong with the recogniser or its settings, if the reply shows that."""
    fields = body if isinstance(body, dict) else {}
    message = str(fields.get("message") or "")[:_MAX_MESSAGE_LENGTH]
    is_success = status < 300 and fields.get("success") is not False
    if is_success or _NO_FACE.search(str(body)):
        return None
    if status >= 500:  # its message may differ each time, and so pass the rate limit
        return "see its own log"
    if 300 <= status < 400:
        return "check the URL, since no redirect is followed"
    return message or "check the URL, and the key or login in the environment"
