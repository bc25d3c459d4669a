"""The steps of a round that `Result` and the commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.errors import blaming
from ..core.types import Transitions
from ..evaluation.trials import plan
from ..methods.refine.files import Round
from ..methods.refine.recordings import trial_steps
from ..methods.refine.results import plan_text
from ..methods.refine.rounds import reading_config, task_of
from ..project.console import warn
from .data import Data, paths_in, read
from .policy import load_policy


def export_plan(parent: Round, episodes: int, folder: Path) -> str:
    """Writes each policy that is to be tried as ONNX, and says what to expect of it."""
    record, files = parent.record(), {}
    has_familiarity = task_of(parent).familiarity is not None
    for name in plan(record, episodes):
        files[name] = folder / f"{name}.onnx"
        policy = load_policy(parent.candidate(name))
        policy.export_onnx(files[name], familiarity=has_familiarity)
    return plan_text(record, episodes, files)


def read_trials(parent: Round, trials: Data, columns: Mapping[str, Any]) -> list[Transitions]:
    """`columns` lie over those of the logs."""
    config = reading_config(parent)
    config = config.model_copy(update={"columns": config.columns.model_copy(update=dict(columns))})
    with blaming(", ".join(paths_in(trials)) or "trials"):
        steps = trial_steps(recorded := read(trials, config), task_of(parent))
    for warning in recorded.warnings:
        warn(f"trials: {warning}")
    return steps
