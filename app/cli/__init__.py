"""The `segcore` command. Each command imports what it needs when it runs, so `--help` is quick."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated

import typer

from app.cli import evaluate, export, regroup, segment, service, submit
from app.cli.object import mark_object
from segcore.errors import SegcoreError
from segcore.version import __version__

cli = typer.Typer(
    help="Split a video into regions that keep their identity and outline over time.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    segment.segment,
    regroup.regroup,
    export.export,
    evaluate.evaluate,
    service.serve,
    service.worker,
    submit.submit,
    service.rebuild,
):
    cli.command()(command)
cli.command("object")(mark_object)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"segcore {__version__}")
        raise typer.Exit


@cli.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    logging.basicConfig(format="%(message)s")


def _skip_last_collection() -> None:
    """It costs 0.2 s. But without it, torch's builds for GPUs print a page about leaks."""
    if "torch" not in sys.modules:
        gc.freeze()


def main() -> None:
    """Run a command. Bad input ends it with one line that names the cause."""
    gc.set_threshold(50_000)  # Collecting during the imports costs 0.2 s of every start.
    atexit.register(_skip_last_collection)
    # Our matrices are tiny. A pool of BLAS threads would only spin, in each worker on the machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        cli(prog_name="segcore")
    except (SegcoreError, OSError) as error:
        sys.exit(f"error: {error}")
    except ValueError as error:
        from pydantic import ValidationError

        from app.inputs import describe

        if not isinstance(error, ValidationError):
            raise
        sys.exit(f"error: {describe(error.errors())}")
