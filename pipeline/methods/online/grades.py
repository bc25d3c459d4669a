"""Write the random, medium, medium-replay and expert data sets of one run, as D4RL has them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ...core.files import read_json, write_record
from ...core.protocols import Policy
from ...core.seeds import derive_seed
from ...core.task import Task
from ...core.types import Experience, Step
from ...datasets.store import read_task_episodes, write_task_episodes
from ...envs.play import SIDE_BY_SIDE, RandomPolicy, play
from ...nets.stored_actors import read_actor
from ...project.console import warn, with_progress
from ...project.curves import read_curves
from ..common.prepared_task import task_of
from ..loops.checkpoints import snapshot_name
from ..stage import Stage
from .config import GradesConfig


def choose_snapshots(returns: Mapping[int, float], random: float, share: float) -> tuple[int, int]:
    """Return the steps of the medium snapshot and of the expert, which is the latest best one."""
    expert = max(returns, key=lambda step: (returns[step], step))
    wanted = random + share * (returns[expert] - random)
    # It comes from before training first got well past that, so that its replay is mediocre too.
    halfway = (wanted + returns[expert]) / 2
    passed = min(step for step in returns if step == expert or returns[step] > halfway)
    earlier = [step for step in returns if step < passed] or [passed]
    return min(earlier, key=lambda step: abs(returns[step] - wanted)), expert


def _play(stage: Stage, task: Task, policy: Policy, grade: str, steps: int) -> Iterator[Step]:
    """Yield whole episodes until they have at least `steps` steps in all."""
    total = episodes = 0
    sampled = grade != "expert"
    while total < steps:
        length = total / episodes if episodes else task.horizon
        count = min(SIDE_BY_SIDE, math.ceil((steps - total) / length))
        seed = derive_seed(stage.seed(grade), f"after {total}")
        for episode in play(task, policy, count, seed, sampled, stage.threads, stage.remember):
            total, episodes = total + len(episode), episodes + 1
            yield episode


def _write_data_sets(stage: Stage, config: GradesConfig) -> dict[str, Any]:
    """Return the card that describes them."""
    task, snapshots, card = task_of(stage), stage.outputs.snapshots, {}
    curve = read_curves(stage.outputs)["train"]
    returns = {int(row["step"]): row["real_return"] for row in curve if "real_return" in row}
    random = read_json(stage.outputs.metrics)["return"]["random"]
    medium, expert = choose_snapshots(returns, random, config.medium_share)
    if medium == expert or returns[medium] - random > 0.75 * (returns[expert] - random):
        warn("no snapshot is mediocre, so the medium data is not: raise evaluation.snapshots")

    def write(grade: str, steps: Experience, snapshot: int | None) -> None:
        write_task_episodes(stage.outputs.data_sets / f"{grade}.h5", steps, task)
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
        played = _play(stage, task, policy, grade, config.steps)
        episodes = list(with_progress(f"{grade} data", played, config.steps, "step", len))
        write(grade, Experience.concatenate(episodes), step)

    replays = sorted(snapshots.glob("*.h5"))
    if early := [x for x in replays if x.stem <= snapshot_name(medium)] or replays[:1]:
        write("medium-replay", read_task_episodes(early)[0], medium)
    else:
        warn("no episode ended in training, so there is no medium-replay data: raise steps")
    return card


def collect_grades(stage: Stage) -> None:
    config = stage.config("grades", GradesConfig)
    card = _write_data_sets(stage, config) if config.steps else {}
    write_record(stage.outputs.data_sets / "grades.json", card)
