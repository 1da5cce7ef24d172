"""Exports a trace as a self-contained page, an animation, a table or an archive of arrays."""

import io
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from agl_core.errors import AglError
from agl_core.paths import expand_user_path
from agl_core.rendering.panels import Panel
from agl_core.rendering.player import render_page
from agl_core.tracing.api import Trace
from agl_core.utils.csv_export import encode_csv
from agl_core.utils.files import write_atomically

# The public attributes of `Trace` that an .npz file holds under the same names.
LAYER_ATTRIBUTES = ("drive", "state", "gain", "response", "feedback", "weight_change", "bias_change")
TRIAL_ATTRIBUTES = ("image", "selected", "probabilities", "gradcam", "signed_gradcam", "reward", "error")


class ExportSource(NamedTuple):
    """What an encoder may read. Each function computes its result only when it is called."""

    get_trace: Callable[[], Trace]
    get_panels: Callable[[], list[Panel]]
    """One panel, or two if settings are compared. The first shows the trace."""
    query: str = ""
    """The player's state, as a URL query."""


class ExportFormat(NamedTuple):
    label: str
    encode: Callable[[ExportSource], bytes]


# By file extension. `agl.export`, `agl trace --save` and the app's downloads offer these.
EXPORT_FORMATS = {
    "html": ExportFormat(
        "Page that scrubs offline", lambda source: render_page(source.get_panels(), source.query).encode()
    ),
    "gif": ExportFormat("Animation", lambda source: render_gif(source.get_panels()[0])),
    "csv": ExportFormat("Table", lambda source: encode_trace_csv(source.get_panels()[0])),
    "npz": ExportFormat("Arrays", lambda source: encode_trace_npz(source.get_trace())),
}


def export(trace: Trace, path: str | os.PathLike[str]) -> None:
    """Write a trace to a file, replacing any existing one.

    Args:
        trace: The result of `agl.trace`.
        path: The output file. Its extension, in either case, selects the format: `.html` for the player as
            a page that works offline, `.gif` for an animation, `.csv` for the plotted values with a row per
            iteration, or `.npz` for every array of the trace.

    Raises:
        AglError: If `trace` is not a `Trace`, the extension is unknown, or the file cannot be written.
    """
    if not isinstance(trace, Trace):
        raise AglError(f"trace must be a Trace from agl.trace, got {type(trace).__name__}.")
    output_path = expand_user_path(path)
    export_format = EXPORT_FORMATS.get(output_path.suffix.lower().removeprefix("."))
    if export_format is None:
        extensions = ", ".join(f".{extension}" for extension in EXPORT_FORMATS)
        raise AglError(f"Cannot export to '{path}': the extension must be one of {extensions}.")
    source = ExportSource(lambda: trace, lambda: [Panel.from_trace(trace)])
    write_atomically(output_path, export_format.encode(source))


def render_gif(panel: Panel) -> bytes:
    """Return `panel` as an animated GIF."""
    from agl_core.rendering.animation import render_animation  # Matplotlib takes most of a second to import.

    return render_animation(panel)


def encode_trace_csv(panel: Panel) -> bytes:
    """Return the values that the player plots as CSV, with a row per iteration. NaN becomes an empty cell."""
    trace = panel.trace
    columns = {f"p({name})": trace.probabilities[:, index] for index, name in enumerate(panel.classes)}
    if trace.fraction_moved is not None:
        columns["share moved"] = trace.fraction_moved
    for quantity in ("gain", "response"):
        for index, (layer_name, layer) in enumerate(zip(panel.layer_names, panel.layers, strict=True)):
            headers = (f"{quantity} of {layer_name}, {unit}" for unit in panel.list_unit_names(index))
            columns |= dict(zip(headers, layer.history[quantity], strict=True))
    rows = np.stack([column.numpy() for column in columns.values()], 1)
    return encode_csv(
        [
            {"iteration": t}
            | {header: value for header, value in zip(columns, row, strict=True) if not np.isnan(value)}
            for t, row in enumerate(rows)
        ]
    )


def encode_trace_npz(trace: Trace) -> bytes:
    """Return the settings and arrays of `trace` as an archive that `numpy.load` reads without pickle."""
    assert trace.network
    arrays: dict[str, Any] = {"classes": trace.network.classes, "layer_names": trace.network.layer_names}
    arrays |= trace.settings.model_dump() | {name: getattr(trace, name) for name in TRIAL_ATTRIBUTES}
    for name in LAYER_ATTRIBUTES:
        arrays |= {f"{name}_{index}": values for index, values in enumerate(getattr(trace, name) or [])}
    buffer = io.BytesIO()
    np.savez(buffer, **{name: value for name, value in arrays.items() if value is not None})
    return buffer.getvalue()
