"""Makes command-line flags from the schema of `DoorConfig`, and a `DoorConfig` from the flags."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand
from typer.main import get_command

from ..config import SETTINGS, ConfigError, DoorConfig, Section, format_key
from ..config.value_types import Boolean, BoxList
from ..log import configure_logging

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="door.toml",
        help="Take the source and any option from this file. The command line wins.",
    ),
]


@dataclass(frozen=True)
class Command:
    """A command's function, and the sections of `DoorConfig` that it also takes as flags."""

    function: Callable[..., None]
    sections: tuple[Section, ...] = ()

    def create_class(self) -> type[TyperCommand]:
        """Return the Typer command class that adds those flags, and `--log-level`."""
        sections = {*self.sections, Section.LOGGING}
        names = [name for name, setting in SETTINGS.items() if setting.section in sections]

        class CommandWithSettings(TyperCommand):
            def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
                self.params += map(_create_parameter, names)  # only for the command that runs
                return super().parse_args(ctx, args)

            def invoke(self, ctx: Any) -> Any:
                ctx.obj = {name: ctx.params.pop(name) for name in names}
                configure_logging(DoorConfig(log_level=ctx.obj["log_level"]).log_level)
                return super().invoke(ctx)

        return CommandWithSettings


def with_settings(*sections: Section) -> Callable[[Callable[..., None]], Command]:
    """Give a command the flags of `sections`. It reads them with `load_config`."""
    return lambda function: Command(function, sections)


def get_flag_values(context: typer.Context) -> dict[str, Any]:
    """Return the settings that were given on the command line, by field name."""
    values = {}
    for name, argument in context.obj.items():
        if argument not in (None, (), []):
            try:
                values[name] = SETTINGS[name].value_type.parse(argument)
            except ValueError as error:
                raise ConfigError(name, str(error)) from error
    return values


def load_config(context: typer.Context, path: Path | None = None) -> DoorConfig:
    """Merge the door.toml at `path`, the environment and the flags, and apply the log level."""
    config = DoorConfig.load(path, **get_flag_values(context))
    configure_logging(config.log_level)
    return config


def format_flag(name: str) -> str:
    """Return what the user sets for the `DoorConfig` field `name`, such as `--max-yaw`."""
    setting = SETTINGS[name]
    if setting.section is Section.CREDENTIALS:
        return str(setting.environment_variable)
    return "SOURCE" if setting.section is Section.SOURCE else f"--{format_key(name)}"


def _create_parameter(name: str) -> Any:
    """Return the Typer parameter of a setting. It only collects text, which the schema parses."""
    setting, flag, default = SETTINGS[name], format_flag(name), getattr(DoorConfig, name)
    value_type: Any = list[str] if isinstance(setting.value_type, BoxList) else str
    flags = [flag, f"--{format_key(setting.alias)}"] if setting.alias else [flag]
    metavar: str | None = setting.metavar or setting.value_type.metavar
    if isinstance(setting.value_type, Boolean):
        value_type, flags, metavar = bool, [f"{flag}/--no-{flag[2:]}"], None
    help = setting.help + f"  [default: {default}]" * bool(default)
    help += f"  [env var: {setting.environment_variable}]" * bool(setting.environment_variable)
    declaration = (
        typer.Argument(metavar=metavar, help=help)
        if setting.section is Section.SOURCE
        else typer.Option(*flags, metavar=metavar, help=help)
    )

    # Typer's public way to make a parameter is from a function.
    def declare(value: Annotated[value_type | None, declaration] = None) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(declare)
    (parameter,) = get_command(app).params
    parameter.name = name
    return parameter
