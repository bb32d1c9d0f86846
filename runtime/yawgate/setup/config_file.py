"""Loads and saves door.toml and its calibration. Save writes only what was edited."""

import itertools
import logging
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..calibration.calibration import Calibration
from ..config import DoorConfig, read_config_file
from ..detection.estimator import Estimator
from ..errors import CalibrationError, InputError
from ..io.files import check_writable, write_atomically
from ..io.outputs import CALIBRATION, DOOR_CONFIG, check_output
from ..io.urls import is_url_like, may_contain_secret
from .command import StartCommand, build_start_command
from .document import ConfigDocument
from .draft import SCALAR_NAMES, Draft
from .regions import KIND_LABELS, Size

logger = logging.getLogger(__name__)

_URL = re.compile(r"""\w+://[^\s"']*""")
_EDITED_NAMES = *SCALAR_NAMES, *KIND_LABELS


class ConfigFile:
    """The door.toml at `path`, which need not exist.

    Args:
        path: The file.
        flags: Settings from the command line, by field name. The first Save writes them.

    Attributes:
        initial_draft: The file's settings, under the environment and the flags.
        calibration_error: Why the calibration that the file names cannot be used.

    Raises:
        YawgateError: `path` is an input or another kind of file, or a setting is invalid.
    """

    def __init__(self, path: Path, flags: dict[str, Any]) -> None:
        self.path, self._has_saved = path, False
        self._flags = {k: v for k, v in flags.items() if k not in (*_EDITED_NAMES, "log_level")}
        given = DoorConfig.load(**flags)
        check_output(path, DOOR_CONFIG, [given.source, given.model, given.source_ca])
        config = DoorConfig.load(path if path.exists() else None, **flags)
        self.estimator = Estimator(config.model)
        self.calibration_error: str | None = None
        calibration = None
        try:
            calibration = self._load_calibration(config.calibration)
        except CalibrationError as error:  # the installer may have come to make a new one
            logger.warning("%s", error)
            self.calibration_error = str(error).partition("; ")[0]  # the rest names commands
        self.initial_draft = Draft.from_config(config, calibration)
        self._baseline = Draft.from_config(DoorConfig(**self._read_values()), calibration)
        self.start_command = StartCommand("", None)

    def is_saved(self, draft: Draft) -> bool:
        """Return whether `draft` is what the last Save wrote."""
        return self._has_saved and draft == self._baseline

    def save(self, draft: Draft, region_size: Size | None) -> tuple[Draft, str]:
        """Apply the edits since the last load or save to the file as it is now.

        Args:
            draft: The page's settings.
            region_size: The frame size that its regions refer to, if a frame has been seen.

        Returns:
            The saved settings, which include edits made by hand meanwhile, and a message.

        Raises:
            YawgateError: A file cannot be written, or `watch` would reject it. Nothing changes.
        """
        values = self._read_values()
        document = ConfigDocument(self.path, values)
        baseline = self._baseline if self.path.exists() else Draft.from_config(DoorConfig(), None)
        if region_size and draft.regions and draft.regions != baseline.regions:
            draft = draft.replace_regions(draft.regions, region_size)
        self._write_edits(document, baseline, draft)
        new_path = None
        if draft.calibration and draft.calibration != baseline.calibration:
            new_path = self._choose_calibration_path(values.get("calibration"))
            document.set_value("calibration", new_path)
        elif not draft.calibration and (draft.stored_calibration or self.calibration_error):
            document.set_value("calibration", None)

        text = document.to_text()
        is_private = any(map(may_contain_secret, _URL.findall(text)))
        with ExitStack() as files:  # both are complete and valid before either replaces an old one
            temporary = files.enter_context(write_atomically(self.path, private=is_private))
            temporary.write_bytes(text.encode())
            config = DoorConfig(**read_config_file(temporary))
            calibration = draft.calibration
            if calibration and new_path:
                calibration.save(files.enter_context(write_atomically(new_path)))
            else:
                calibration = self._load_calibration(config.calibration and values["calibration"])
            if calibration:
                calibration.check(self.estimator.model, config.mirror, config.rotate)

        message = f"Saved {self.path.name}{f' and {new_path.name}' if new_path else ''}."
        merged = replace(draft.config, **{name: getattr(config, name) for name in _EDITED_NAMES})
        if (merged, calibration) != (draft.config, draft.calibration):
            draft = Draft.from_config(merged, calibration)
            message += " The edits made to the file meanwhile are kept, and shown here."
        if is_private:
            message += " Other users cannot read it, because a URL in it may hold a secret."
        self._baseline, self._flags, self._has_saved, self.calibration_error = draft, {}, True, None
        self.start_command = build_start_command(self.path, config.source, draft.config.source)
        return draft, message

    def _read_values(self) -> dict[str, Any]:
        return read_config_file(self.path) if self.path.exists() else {}

    def _load_calibration(self, path: Path | None) -> Calibration | None:
        if not path:
            return None
        calibration = Calibration.load(path)
        calibration.check(self.estimator.model)
        return calibration

    def _write_edits(self, document: ConfigDocument, baseline: Draft, draft: Draft) -> None:
        for name in self._flags:
            value = getattr(draft.config, name)
            is_file = name == "source" and value != "-" and not is_url_like(value)
            document.set_value(name, Path(value) if is_file else value)
        for name in SCALAR_NAMES:
            if (value := getattr(draft.config, name)) != getattr(baseline.config, name):
                document.set_value(name, value)
        for key, region in {**baseline.regions, **draft.regions}.items():
            old, new = baseline.regions.get(key), draft.regions.get(key)
            if old != new:
                document.replace_box(
                    region.kind, old.box if old else None, new.box if new else None
                )

    def _choose_calibration_path(self, named_path: Path | None) -> Path:
        """Return the file that door.toml names, unless it is of another kind; else a new one."""
        if named_path:
            check_writable(named_path)
            try:
                check_output(named_path, CALIBRATION)
                return named_path
            except InputError:
                logger.debug("not replacing %s", named_path, exc_info=True)
        suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        paths = (self.path.with_name(f"{self.path.stem}{suffix}.json") for suffix in suffixes)
        return next(path for path in paths if path != self.path and not path.exists())
