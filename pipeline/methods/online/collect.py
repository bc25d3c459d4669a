"""Write the random, medium, medium-replay and expert data sets of one run."""

from pathlib import Path
from typing import Any

from ...core.files import read_json, write_record
from ...core.protocols import Policy
from ...core.types import Experience
from ...datasets.store import read_task_episodes, write_task_episodes
from ...envs.play import RandomPolicy
from ...nets.stored_actors import read_actor
from ...project.console import warn, with_progress
from ...project.curves import read_curves
from ..common.stage_task import task_of
from ..loops.checkpoints import snapshot_name
from ..stage import Stage
from .config import GradesConfig
from .grades import choose_snapshots, graded_episodes


def collect(stage: Stage, config: GradesConfig, folder: Path) -> dict[str, Any]:
    task, snapshots, card = task_of(stage), stage.outputs.snapshots, {}
    curve = read_curves(stage.outputs)["train"]
    returns = {int(row["step"]): row["real_return"] for row in curve if "real_return" in row}
    random = read_json(stage.outputs.metrics)["return"]["random"]
    medium, expert = choose_snapshots(returns, random, config.medium_share)
    if medium == expert or returns[medium] - random > 0.75 * (returns[expert] - random):
        warn("no snapshot is mediocre, so the medium data is not: raise evaluation.snapshots")

    def write(grade: str, steps: Experience, snapshot: int | None) -> None:
        write_task_episodes(folder / f"{grade}.h5", steps, task)
        episodes = int(steps.ended.sum())
        card[grade] = {
            "return": float(steps.rewards.double().sum()) / episodes,
            "episodes": episodes,
            "steps": len(steps),
            "snapshot": snapshot,
        }

    for grade, step in {"random": None, "medium": medium, "expert": expert}.items():
        policy: Policy = RandomPolicy(task)
        if step:
            policy = read_actor(snapshots / f"{snapshot_name(step)}.safetensors")
        seed, sampled, steps = stage.seed(grade), grade != "expert", config.steps
        played = graded_episodes(task, policy, steps, seed, sampled, stage.threads, stage.remember)
        episodes = list(with_progress(f"{grade} data", played, steps, "step", len))
        write(grade, Experience.concatenate(episodes), step)

    replays = sorted(snapshots.glob("*.h5"))
    if early := [x for x in replays if x.stem <= snapshot_name(medium)] or replays[:1]:
        write("medium-replay", read_task_episodes(early)[0], medium)
    else:
        warn("no episode ended in training, so there is no medium-replay data: raise steps")
    return card


def collect_grades(stage: Stage) -> None:
    config, folder = stage.config("grades", GradesConfig), stage.outputs.data_sets
    write_record(folder / "grades.json", collect(stage, config, folder) if config.steps else {})
