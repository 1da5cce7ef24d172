"""Options that several commands share, and options that are generated from a settings model."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeVar

import typer

from agl_core.config.base import SettingSpec
from agl_core.utils.environment import DEVICE_VARIABLE

Command = TypeVar("Command", bound=Callable[..., None])

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
DeviceOption = Annotated[
    str | None, typer.Option(help=f"cpu, cuda, cuda:1 or mps; by default ${DEVICE_VARIABLE}, or the fastest.")
]
UnusedDeviceOption = Annotated[
    str | None, typer.Option(help="Validated as in the other commands. This command always uses the CPU.")
]


def validate_device(name: str | None) -> None:
    """Raise an `AglError` if `name` is given and that device is not available."""
    if name is not None:
        import torch

        from agl_core.utils.devices import choose_device

        choose_device(name, torch.float32)


def add_setting_options(
    specs: Mapping[str, SettingSpec], aliases: Mapping[str, str] | None = None
) -> Callable[[Command], Command]:
    """Return a decorator that gives a command one option for each of `specs`.

    The command receives their values in its `**` parameter. `--help` lists them before its keyword-only
    parameters. `aliases` maps a setting's name to an additional flag.
    """
    generated = [_make_parameter(name, spec, (aliases or {}).get(name)) for name, spec in specs.items()]

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        declared = signature.parameters.values()
        leading = [parameter for parameter in declared if parameter.kind < parameter.KEYWORD_ONLY]
        trailing = [parameter for parameter in declared if parameter.kind == parameter.KEYWORD_ONLY]
        # typer builds a command's options from its signature.
        vars(command)["__signature__"] = signature.replace(parameters=[*leading, *generated, *trailing])
        return command

    return decorate


def _make_parameter(name: str, spec: SettingSpec, alias: str | None) -> inspect.Parameter:
    """Ranges are left to the settings model, so that the command and the API give the same error."""
    flag = name.replace("_", "-")
    is_negatable = spec.value_type is bool and spec.default is not False
    flags = [f"--{flag}/--no-{flag}" if is_negatable else f"--{flag}"]
    if alias:
        flags.insert(0, alias)
    option = typer.Option(*flags, help=spec.description, show_default=spec.default_description or True)
    value_type: Any = Literal[spec.choices] if spec.choices else spec.value_type
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=spec.default,
        annotation=Annotated[value_type | None, option],
    )
