"""Removes known secrets from text: passwords, keys, and the parts of URLs that may hold them."""

import html
import json
import os
import re
from urllib.parse import quote, quote_plus, unquote, unquote_plus

_URL_LIKE = re.compile(r"://|:.*@|\?.*=|^\s*(rtsp|rtmp|http|mqtt)s?[:;/\\]", re.I | re.S)
_ORIGIN = re.compile(r"(\w[\w+]+://)(?:[^/?#]*@)?([\w.:\[\]-]+)([/?#][^@]*)?", re.S)
_PASSWORD = re.compile(r"(?:\w[\w+]+:/+)?[^:]*:(.*)@", re.S)
_CREDENTIAL_WORD = "(?:key|token|pass|pwd|secret|auth|sig|code)"
_CREDENTIAL_PARAMETER = re.compile(rf"{_CREDENTIAL_WORD}[^&=/]*=(.*?)(?=&|_[a-z]+=|$)", re.I)
"""Some recorders separate their parameters with `_`."""
_ORDINARY_URL_PART = re.compile(rf".{{,5}}|/?(?!.*{_CREDENTIAL_WORD})[a-z]{{,11}}", re.S)
"""Too short for a token, or a word such as `recognition`, which other text may use innocently."""
_MIN_SECRET_LENGTH = 3
"""Characters. A shorter value would match unrelated text; it is still removed with its URL."""
_MIN_EMBEDDED_SECRET_LENGTH = 6
"""Characters. A shorter secret is replaced only as a whole word."""


class Redactor:
    """Replaces the secrets that it was given, also where they are escaped for a URL or JSON."""

    def __init__(self) -> None:
        self._replacements: dict[str, str] = {}

    def add_secret(self, secret: str, replacement: str = "***") -> None:
        """Replace `secret` from now on."""
        if len(secret) < _MIN_SECRET_LENGTH:
            return
        decoded = {secret, unquote(secret), unquote_plus(secret)}
        forms = {form for text in decoded for form in _list_encodings(text)}
        # A new dict, since another thread may be iterating over the old one.
        self._replacements = self._replacements | dict.fromkeys(forms, replacement)

    def add_url(self, url: str) -> None:
        """Reduce `url` to its scheme and host, and replace its password and tokens on their own.

        A mistyped URL is replaced whole. A file's path, or text unlike a URL, is ignored.
        """
        if not _URL_LIKE.search(url) or os.path.exists(url):
            return
        origin = _ORIGIN.fullmatch(url)
        resource = (origin[3] or "") if origin else url.partition("://")[2]
        parts = [resource, *re.split(r"[/?#&;](?:[^/?#&;=]*=)?", resource)[1:]]
        tokens = [part for part in parts if not _ORDINARY_URL_PART.fullmatch(part)]
        for secret in (*tokens, *_CREDENTIAL_PARAMETER.findall(url)):
            self.add_secret(secret)
        if password := _PASSWORD.match(url):
            self.add_secret(password[1])
        self.add_secret(url, origin[1] + origin[2] if origin else "...")

    def redact(self, text: str) -> str:
        """Return `text` without the secrets."""
        replacements = self._replacements
        found = sorted((form for form in replacements if form in text), key=len, reverse=True)
        patterns = (
            re.escape(form)
            if len(form) >= _MIN_EMBEDDED_SECRET_LENGTH
            else rf"(?<![A-Za-z\d]){re.escape(form)}(?![A-Za-z\d])"
            for form in found
        )
        return re.sub("|".join(patterns), lambda m: replacements[m[0]], text) if found else text


def _list_encodings(text: str) -> list[str]:
    data, json_text = text.encode(errors="backslashreplace"), json.dumps(text)[1:-1]
    percent_encoded = quote(data), quote(data, safe=""), quote_plus(data)
    escaped = json_text, json_text.replace("/", "\\/"), repr(text)[1:-1], html.escape(text)
    return [text, *percent_encoded, *escaped]
