"""`understudy`, or `python -m pipeline.cli` inside a project."""

import importlib
import os
import sys
from collections import UserDict
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup

from ..project import layout
from ..project.layout import PACKAGE
from ..runtime.driver.process import collect_garbage_rarely, run_command

# Each is the function of that name, in the module of that name.
COMMANDS = {
    "train": "Train a policy from logs, and an expert's runs or a goal.",
    "check": "Say in seconds whether the data will do.",
    "fit": "Learn only the model, with no expert or goal.",
    "experiment": "Plan a test that collects the data which the model lacks.",
    "runs": "List the finished runs, or show where one came from.",
    "evaluate": "Set the policy and the model against new recordings.",
    "refine": "Improve a run's policy from a few real trials.",
    "methods": "List the methods, and what each needs.",
    "init": "Lay out a new project.",
    "upgrade": "Bring a project up to this release.",
    "inspect": "Print what is understood of a data set.",
    "sweep": "Run every combination of values and seeds.",
    "node": "Run a node of a Ray cluster.",
    "compare": "Rank groups of experiments over their seeds.",
    "ui": "Start the MLflow UI.",
    "export": "Write the policy as ONNX, C, Structured Text, FMU or ROS 2.",
    "export-data": "Write an online run's data sets for other tools.",
    "render": "Write a video of the expert, a clone and the policy.",
    "trial": "Try policies on the real system.",
}
_MODULES = {"trial": "refine"}
_IN_PROJECT = {"train", "sweep", "methods", "refine", "trial", "runs", "export", "render"}
_IN_PROJECT |= {"check", "fit", "experiment", "evaluate"}
_STYLE: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None}


class _Commands(UserDict[str, Any]):
    """A command is imported when it is used, since all of them together take half a second."""

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        function, holder = name.replace("-", "_"), typer.Typer(**_STYLE)
        module = importlib.import_module(f".{_MODULES.get(name, function)}", __package__)
        if isinstance(found := getattr(module, function), typer.Typer):
            holder.add_typer(found, name=name)
        else:
            holder.command(name)(found)
        return typer.main.get_group(holder).commands[name]


class _Group(TyperGroup):
    def __init__(self, **settings: Any):
        super().__init__(**settings)
        self.commands = _Commands(COMMANDS)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


app = typer.Typer(
    cls=_Group,
    callback=lambda: None,
    help="An expert-level policy from poor logs and a few expert examples. `train` learns it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    **_STYLE,
)


def main() -> None:
    # A project has its own copy of the code, which may hold other methods, keys and stages.
    is_installed = PACKAGE != "pipeline" and Path("pipeline/cli/__main__.py").exists()
    if is_installed and layout.PIPELINE.exists() and {*sys.argv[1:2]} & _IN_PROJECT:
        os.execv(sys.executable, [sys.executable, "-m", "pipeline.cli", *sys.argv[1:]])
    collect_garbage_rarely()
    run_command(lambda: app(prog_name="understudy"))


if __name__ == "__main__":
    main()
