"""What both programs share: one-line errors, exit statuses, signals, and common options."""

import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import __version__
from ..config import ConfigError, DoorConfig, value_types
from ..errors import YawgateError, describe_error
from ..log import (
    configure_logging,
    make_stderr_nonblocking,
    register_url,
)
from .settings import Command, format_flag

logger = logging.getLogger(__name__)

Json = Annotated[
    bool, typer.Option("--json", help="Print JSON Lines, and nothing else, on stdout.")
]
ModelFile = Annotated[
    Path | None, typer.Option("--model", metavar="M.onnx", help="A model from yawgate-train.")
]
Aspect = Annotated[
    str | None,
    typer.Option(metavar="W:H", help="The image's true aspect ratio, if it is squeezed."),
]


def print_json(fields: dict[str, Any]) -> None:
    """Print one line of JSON."""
    print(json.dumps(fields), flush=True)


def parse_box(text: str, option: str) -> list[float]:
    """Parse the X,Y,W,H of `option`. Raises typer.BadParameter."""
    try:
        return list(value_types.parse_box(text))
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def parse_aspect(text: str | None) -> float | None:
    """Parse the W:H of `--aspect` into width over height. Raises ConfigError."""
    return DoorConfig(aspect=text).aspect_ratio


def stop_on_signals() -> threading.Event:
    """Return an event that SIGTERM, Ctrl-C and a closed terminal set, to end a frame loop."""
    stop = threading.Event()
    numbers = [signal.SIGTERM, signal.SIGINT]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, lambda *_: stop.set())
    make_stderr_nonblocking()
    return stop


def run(name: str, summary: str, *commands: Command | Callable[..., None]) -> None:
    """Run the program `name`, and exit: 0 when done, 1 if an input failed, 2 for wrong usage."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

    @app.callback(invoke_without_command=True)
    def show_usage(
        context: typer.Context,
        version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    ) -> None:
        if version or not context.invoked_subcommand:
            typer.echo(f"{name} {__version__}" if version else context.get_help())
            raise typer.Exit(0 if version else 2)

    show_usage.__doc__ = summary
    for item in commands:
        command = item if isinstance(item, Command) else Command(item)
        app.command(cls=command.create_class())(_ignore_broken_pipe(command.function))
    for argument in sys.argv[1:]:  # a usage error may quote any of them
        register_url(argument.partition("=")[2] if argument.startswith("--") else argument)
    configure_logging()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(_invoke_app(app, name))


def _invoke_app(app: typer.Typer, name: str) -> int | None:
    try:
        status: int | None = app(prog_name=name, standalone_mode=False)
        return status
    except typer.TyperException as error:
        logger.error("%s. See %s --help.", error.format_message().rstrip("."), name)
        return 2
    except ConfigError as error:
        flag = format_flag(error.name)
        logger.exception("Invalid value for %s: %s. See %s --help.", flag, error.reason, name)
        return 2
    except YawgateError as error:
        logger.exception("%s", error)
    except OSError as error:
        logger.exception("%s: %s", error.filename or "the output", describe_error(error))
        _discard_stdout()
    except Exception as error:  # a bug. Python's own traceback would not be redacted
        logger.exception("internal error: %r; --log-level debug shows the traceback", error)
    return 1


def _ignore_broken_pipe(command: Callable[..., None]) -> Callable[..., None]:
    """A reader that closes the pipe, as `head` does, is not a failure."""

    @wraps(command)
    def wrapper(**options: Any) -> None:
        try:
            command(**options)
            sys.stdout.flush()
        except BrokenPipeError:
            _discard_stdout()

    return wrapper


def _discard_stdout() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python's last flush would fail again
