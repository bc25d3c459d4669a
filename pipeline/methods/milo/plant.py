"""Read a finished run's problem, and its model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...analysis.plant import Plant
from ...core.files import read_record
from ...core.seeds import derive_seed
from ...dynamics.stored_ensembles import read_ensemble
from ...offline.problem import Problem
from ...project import layout
from ..common.prepared_task import load_task
from .imagination import read_problem, with_goal


def problem_of(params: Mapping[str, Any], root: Path) -> Problem:
    """Read the task, data and goal of the run in `root`. Its params may name user code to run."""
    return with_goal(read_problem(load_task(params, root=root), "cpu", root), params, root)


def read_plant(root: Path, ensemble: Path | None = None) -> Plant:
    """Read a run's model without the user's functions, since loading a folder must run no code."""
    problem = problem_of({"task": None}, root)
    delay = read_record(root / layout.DATA_SUMMARY).get("history", {}).get("delay")
    seed = read_record(root / layout.SETTINGS / "prepare.json")["seed"]
    model = read_ensemble(ensemble or root / layout.ENSEMBLE)
    return Plant(model, problem, delay, derive_seed(seed, "evaluate/scorecard"))
