"""`agl trace`"""

import json
import math
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer

import agl_core as agl
from agl_core.cli.options import DeviceOption, JsonOption, add_setting_options
from agl_core.config.data import DEFAULT_NETWORK
from agl_core.config.learning import TrialOptions
from agl_core.errors import AglError
from agl_core.paths import expand_user_path


@add_setting_options(TrialOptions.describe_settings())
def trace_image(
    image: Annotated[Path, typer.Argument(help="An image file; for a network of digits, of one digit.")],
    model: Annotated[
        str, typer.Option(help="A pretrained network's name, a run's directory or a saved file.")
    ] = DEFAULT_NETWORK,
    *,
    select: Annotated[
        str | None, typer.Option(help="The class to attend to, by name or index; by default the prediction.")
    ] = None,
    label: Annotated[str | None, typer.Option(help="The correct class, which decides the reward.")] = None,
    save: Annotated[
        list[Path] | None,
        typer.Option(
            help="Also write the trace to this file, in the format of its extension, such as .html or .gif."
        ),
    ] = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
    **settings: Any,
) -> None:
    """Run one trial on an image, and print the effect of attention."""
    output_paths = save or []
    _validate_output_paths(output_paths, [image, expand_user_path(model)])
    from agl_core.networks.preprocessing import read_network_input

    network = agl.load(model, device=device)
    trace = agl.trace(
        network,
        read_network_input(network, image, str(image)),
        select=_parse_class_index(select, network.classes),
        label=_parse_class_index(label, network.classes),
        **settings,
    )
    for path in output_paths:
        agl.export(trace, path)
    fraction_moved = math.nan if trace.share_moved is None else float(trace.share_moved[-1])
    outcome = None if trace.reward is None else agl.what_if(network, trace, bool(trace.reward))
    report = {
        "predicted": trace.predicted,
        "selected": trace.selected,
        "probabilities": trace.probabilities.tolist(),
        "share_moved": None if math.isnan(fraction_moved) else fraction_moved,
        "reward": trace.reward,
        "error": trace.error,
        "probabilities_after_learning": None if outcome is None else outcome.probabilities.tolist(),
        "settings": trace.settings.model_dump(),
    }
    print(json.dumps(report) if as_json else _format_report(report, network.classes))


def _validate_output_paths(output_paths: list[Path], input_paths: list[Path]) -> None:
    for output_path, input_path in product(map(expand_user_path, output_paths), input_paths):
        with suppress(OSError):  # samefile raises if either path does not exist.
            if output_path.samefile(input_path):
                raise AglError(
                    f"--save {output_path} would overwrite the input {input_path}: choose another name."
                )


def _parse_class_index(text: str | None, classes: tuple[str, ...]) -> int | None:
    """`text` is a class name or an index. A name that is a number takes precedence."""
    if text is None:
        return None
    indices = {str(i): i for i in range(len(classes))} | {name: i for i, name in enumerate(classes)}
    if text not in indices:
        raise AglError(
            f"There is no class '{text}': give a name like '{classes[0]}', "
            f"or an index from 0 to {len(classes) - 1}."
        )
    return indices[text]


def _format_report(report: dict[str, Any], classes: tuple[str, ...]) -> str:
    predicted, selected, fraction_moved = report["predicted"], report["selected"], report["share_moved"]
    before, *_, after = report["probabilities"]
    map_change = "is empty or absent" if fraction_moved is None else f"moved by {fraction_moved:.1%}"
    lines = [
        f"Select  the network says {classes[predicted]} ({before[predicted]:.1%}) "
        f"and attends to {classes[selected]}",
        f"Attend  belief went from {before[selected]:.1%} to {after[selected]:.1%}; Grad-CAM {map_change}",
    ]
    if report["reward"] is not None:
        after_learning = report["probabilities_after_learning"][selected]
        lines += [
            f"Reward  {report['reward']:g}, an error of {report['error']:+.3f}",
            f"Learn   belief without attention would become {after_learning:.1%}",
        ]
    return "\n".join(lines)
