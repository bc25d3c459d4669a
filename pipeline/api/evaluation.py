"""Shadow mode, as `Result.evaluate` and `understudy evaluate` share it."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..core.errors import blaming
from ..core.files import write_record
from ..core.task import Task
from ..core.types import Transitions
from ..datasets.config import DataConfig
from ..datasets.episodes import Array, Episodes
from ..datasets.join import join
from ..datasets.load import load_sources
from ..datasets.sources import find_sources
from ..dynamics.stored_ensembles import read_ensemble
from ..methods.milo.plant import problem_of
from ..methods.refine.files import Round
from ..methods.refine.recordings import reading_config, steps_and_rows
from ..nets.stored_actors import read_actor
from ..offline.shadow.compare import Recordings, compare
from ..offline.shadow.evaluation import Evaluation
from ..project import layout
from ..project.console import warn
from ..runtime.records.rounds import require_main_method, trail_of
from ..runtime.records.run import Run
from .data import Data, paths_in, read
from .policy import load_policy

PAGE, FIGURES = "report.html", "evaluation.json"


def _places(name: str, episodes: Episodes, period: float | None) -> tuple[list[str], Array]:
    """Return each episode's name and each row's time. With one rising clock, all share a name."""
    count, stamps = len(episodes.lengths), episodes.stamps if period else None
    if stamps is not None and (np.diff(stamps) >= 0).all():
        return [name] * count, stamps
    names = [f"{name}, episode {x + 1} of {count}" for x in range(count)] if count > 1 else [name]
    return names, episodes.ages * (period or 1.0)


def _read_recordings(data: Data, config: DataConfig, task: Task) -> Recordings:
    """Read the files one by one, since joining them forgets where each row came from."""
    with blaming(", ".join(paths := paths_in(data)) or "recordings"):
        files = {str(x.path): load_sources([x], config) for x in find_sources(paths)}
        files = files or {"the data": read(data, config)}
        places = [_places(name, x, task.period) for name, x in files.items()]
        found = steps_and_rows(recorded := join(files), task)
    for warning in recorded.warnings:
        warn(f"recordings: {warning}")
    names = [name for own, _ in places for name in own]
    rows = [x for _, x in found]
    return Recordings(
        Transitions.concatenate([steps for steps, _ in found]),
        [names[x] for x in np.searchsorted(recorded.last_rows, [x[0] for x in rows])],
        torch.from_numpy(np.concatenate([times for _, times in places])[np.concatenate(rows)]),
    )


def evaluate_recordings(
    run: Run, this: Round | None, data: Data, columns: Mapping[str, Any], output: Path | None
) -> Evaluation:
    """Evaluate the run's policy and model, or those of `this` round. The run is only read."""
    require_main_method(run, "shadow mode")
    params, root = run.card.results.params, run.folder
    problem = problem_of(params, root)
    recordings = _read_recordings(data, reading_config(params, problem.task, columns), problem.task)
    model = read_ensemble(this.outputs.ensemble if this else root / layout.ENSEMBLE)
    policy = read_actor(weights := this.outputs.policy if this else run.policy)
    evaluation, traces = compare(recordings, problem, model, policy, params["seed"])
    if verdict := load_policy(weights).verdict:
        evaluation = replace(evaluation, verdict=verdict.level)
    if output:
        from ..report.shadow_page import write_shadow_page  # Matplotlib is slow to import.

        trail = trail_of(run, this) if this else run.card.trail
        files = paths_in(data)
        origin = {"run": trail.run, "round": trail.round, "recordings": files}
        write_record(output / FIGURES, origin | asdict(evaluation))
        write_shadow_page(output / PAGE, evaluation, traces, str(trail), files)
    return evaluation
