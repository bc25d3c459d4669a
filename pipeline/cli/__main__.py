"""`understudy`, or `python -m pipeline.cli` inside a project."""

import os
import sys
from pathlib import Path

import typer

from ..project import layout
from ..project.layout import PACKAGE
from ..runtime.driver.process import collect_garbage_rarely, run_command
from .check import check
from .compare import compare
from .evaluate import evaluate
from .experiment import experiment
from .export import export
from .export_data import export_data
from .fit import fit
from .init import init
from .inspect import inspect
from .methods import methods
from .node import node
from .refine import refine, trial
from .render import render
from .runs import runs
from .sweep import sweep
from .train import train
from .ui import ui

_IN_PROJECT = {"train", "sweep", "methods", "refine", "trial", "runs", "export", "render"}
_IN_PROJECT |= {"check", "fit", "experiment", "evaluate"}
app = typer.Typer(
    help="An expert-level policy from poor logs and a few expert examples. `train` learns it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    train,
    check,
    fit,
    experiment,
    runs,
    evaluate,
    refine,
    methods,
    init,
    inspect,
    sweep,
    node,
    compare,
    ui,
    export,
    export_data,
    render,
):
    app.command()(command)
app.add_typer(trial, name="trial")


def main() -> None:
    # A project has its own copy of the code, which may hold other methods, keys and stages.
    is_installed = PACKAGE != "pipeline" and Path("pipeline/cli/__main__.py").exists()
    if is_installed and layout.PIPELINE.exists() and {*sys.argv[1:2]} & _IN_PROJECT:
        os.execv(sys.executable, [sys.executable, "-m", "pipeline.cli", *sys.argv[1:]])
    collect_garbage_rarely()
    run_command(lambda: app(prog_name="understudy"))


if __name__ == "__main__":
    main()
