"""The model of a run, with its task and recordings, from the pipeline's files."""

from pathlib import Path

from ...analysis.plant import Plant
from ...core.files import read_record
from ...core.seeds import derive_seed
from ...dynamics.stored_ensembles import read_ensemble
from ...project import layout
from ..common.prepared_task import load_task
from .imagination import read_problem, with_goal


def read_plant(root: Path, ensemble: Path | None = None) -> Plant:
    """Read a run's model without the user's functions, since loading a folder must run no code."""
    problem = with_goal(read_problem(load_task({"task": None}, root=root), "cpu", root), {}, root)
    delay = read_record(root / layout.DATA_SUMMARY).get("history", {}).get("delay")
    seed = read_record(root / layout.SETTINGS / "prepare.json")["seed"]
    model = read_ensemble(ensemble or root / layout.ENSEMBLE)
    return Plant(model, problem, delay, derive_seed(seed, "evaluate/scorecard"))
