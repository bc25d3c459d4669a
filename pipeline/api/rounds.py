"""The steps of a round that `Result` and the commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.errors import blaming
from ..core.files import write_record
from ..core.types import Transitions
from ..methods.common.input_digests import input_files
from ..methods.refine.evidence import plan, shown_name
from ..methods.refine.files import Round
from ..methods.refine.plan import save_plan
from ..methods.refine.recordings import reading_config, trial_steps
from ..methods.refine.rounds import add_round, task_of
from ..methods.refine.simulated import simulated_trials
from ..project.console import say, warn
from ..runtime.records.rounds import trail_of
from ..runtime.records.run import Run
from .data import Data, paths_in, read
from .policy import load_policy


def export_plan(run: Run, parent: Round, episodes: int, folder: Path) -> str:
    """Write each policy that is to be tried as ONNX, and return the plan's text."""
    record, files = parent.record(), {}
    has_familiarity = task_of(parent).familiarity is not None
    trail, verdict = trail_of(run, parent), load_policy(parent.outputs.policy).verdict
    for name in plan(record, episodes):
        files[name] = folder / f"{shown_name(name)}.onnx"
        policy = load_policy(parent.candidate(name))
        policy.trail = trail.model_copy(update={"candidate": name})
        policy.verdict = verdict if name == record["delivered"] else None
        policy.export(files[name], familiarity=has_familiarity, allow_untrusted=True)
    return save_plan(parent, episodes, files, folder)


def _read_trials(parent: Round, trials: Data, columns: Mapping[str, Any]) -> list[Transitions]:
    """Read the trials with the logs' column names, except for those that `columns` gives."""
    task = task_of(parent)
    config = reading_config(parent.record()["params"], task, columns)
    with blaming(", ".join(paths_in(trials)) or "trials"):
        steps = trial_steps(recorded := read(trials, config), task)
    for warning in recorded.warnings:
        warn(f"trials: {warning}")
    return steps


def next_round(
    parent: Round,
    trials: "Data | None",
    columns: Mapping[str, Any],
    task: str | None,
    settings: Mapping[str, Any],
) -> Round | None:
    """Start a round with these trials or simulated ones, unless none of them is new."""
    if trials is None:
        steps = simulated_trials(parent, settings["refine"]["episodes"], task)
    else:
        steps = _read_trials(parent, trials, columns)
    if not (this := add_round(parent, steps, settings)):
        say(f"Round {parent.name} has all of these {len(steps)} episodes already.")
    elif trials is not None and (paths := paths_in(trials)):
        write_record(this.outputs.inputs, {f"round {this.name}": input_files(paths)})
    return this
