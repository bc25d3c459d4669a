"""Data sets from teachers: a folder of policies, and a card that says which is which."""

from collections.abc import Iterator
from pathlib import Path

from ...core.errors import UnderstudyError
from ...core.files import read_record
from ...core.seeds import derive_seed
from ...core.state import Memo, no_memo
from ...core.task import Task
from ...core.types import Step
from ...envs.play import SIDE_BY_SIDE, play
from ...nets.policy import GaussianPolicy

CARD = "teachers.json"


def read_expert(folder: Path) -> GaussianPolicy:
    return GaussianPolicy.load(folder / read_record(folder / CARD)["expert"]["file"])


def check_teachers_fit(task: Task, folder: Path) -> None:
    if (size := read_expert(folder).config["observation_size"]) != task.observation_size:
        raise UnderstudyError(
            f"{folder}: the teachers observe {size} numbers, but with system.kwargs the task has "
            f"{task.observation_size}. Give data.offline and data.expert a path"
        )


def expert_episodes(
    task: Task, folder: Path, count: int, seed: int, threads: int, memo: Memo = no_memo
) -> Iterator[Step]:
    return play(task, read_expert(folder), count, seed, sampled=False, threads=threads, memo=memo)


def offline_episodes(
    task: Task, folder: Path, steps: int, seed: int, threads: int, memo: Memo = no_memo
) -> Iterator[Step]:
    """Sample episodes of the teacher's earlier snapshots, each for an equal share of the steps."""
    behaviours, total = read_record(folder / CARD)["behaviours"], 0
    for place, behaviour in enumerate(behaviours, start=1):
        policy = GaussianPolicy.load(folder / behaviour["file"])
        while (missing := steps * place // len(behaviours) - total) > 0:
            count = min(SIDE_BY_SIDE, max(1, round(missing / behaviour["length"])))
            batch_seed = derive_seed(seed, f"after {total}")
            for episode in play(
                task, policy, count, batch_seed, sampled=True, threads=threads, memo=memo
            ):
                total += len(episode)
                yield episode
