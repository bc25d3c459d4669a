"""`understudy`, or `python -m pipeline.cli` inside a project."""

import typer

from ..runtime.console import run_command
from .compare import compare
from .export import export
from .export_data import export_data
from .init import init
from .inspect import inspect
from .node import node
from .render import render
from .sweep import sweep
from .ui import ui

app = typer.Typer(
    help="An expert-level policy from poor logs and a few expert examples. `dvc repro` trains it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (init, inspect, sweep, node, compare, ui, export, export_data, render):
    app.command()(command)


def main() -> None:
    run_command(lambda: app(prog_name="understudy"))


if __name__ == "__main__":
    main()
