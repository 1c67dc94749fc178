"""The `dmon` command. Each subcommand imports what it needs, so that `--help` is quick."""

import io
import sys
import warnings

import typer

import dmon_kit as dk
from dmon_kit.cli import documents, experiments, machine

app = typer.Typer(
    help="Argument mining with DMON: reproduce the papers, or train and predict on your own texts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

app.command()(experiments.reproduce)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(experiments.lab)
for command in (
    experiments.train,
    documents.predict,
    documents.inspect,
    documents.convert,
    documents.score,
    machine.check,
    machine.bench,
):
    app.command()(command)


def main() -> None:
    """Run the command. Bad input and a full disk end in a message, not a traceback."""
    warnings.formatwarning = lambda message, *_, **__: f"Note: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be outside the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="dmon")
    except (dk.InputError, OSError) as error:
        sys.exit(f"Error: {error}")
