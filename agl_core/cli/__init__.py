"""The `agl` command. Each command imports torch in its body, so that `--help` does not wait for it."""

import io
import sys
import warnings

import typer

from agl_core.cli import app, data, look, sweep, trace, train
from agl_core.cli.output import print_note
from agl_core.errors import AglError, translate_memory_errors

commands = typer.Typer(help="See and study how attention can drive learning.", add_completion=False)

commands.command("app", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(
    app.serve_app
)
commands.command("trace")(trace.trace_image)
commands.command("train")(train.train_network)
commands.command("resume")(train.resume_run)
commands.command("sweep")(sweep.run_sweep)
commands.command("look")(look.evaluate_agent)
commands.add_typer(data.commands, name="data")


def main() -> None:
    """Run the command in `sys.argv`. A usage error or an `AglError` exits with one line and status 1."""
    # On Windows, redirected output uses the local code page, which cannot encode β or every class name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with translate_memory_errors(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print_note(f"agl: {message}")
            sys.exit(commands(sys.argv[1:] or ["--help"], prog_name="agl", standalone_mode=False))
    except typer.TyperException as error:
        sys.exit(f"agl: {error.format_message()}")
    except AglError as error:
        sys.exit(f"agl: {error}")
