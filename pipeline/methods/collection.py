"""Data sets from teachers: a folder of policies, and a card that says which is which."""

from collections.abc import Iterator
from pathlib import Path

from ..core.files import read_record
from ..core.seeds import derive_seed
from ..core.task import Task
from ..core.types import Step
from ..envs.play import play
from ..nets.policy import GaussianPolicy

CARD = "teachers.json"
_EPISODES_AT_ONCE = 32


def expert_episodes(
    task: Task, folder: Path, count: int, seed: int, threads: int
) -> Iterator[Step]:
    expert = GaussianPolicy.load(folder / read_record(folder / CARD)["expert"]["file"])
    return play(task, expert, count, seed, sampled=False, threads=threads)


def offline_episodes(
    task: Task, folder: Path, steps: int, seed: int, threads: int
) -> Iterator[Step]:
    """Sampled episodes of the earlier snapshots, each giving an equal share of the steps."""
    behaviours, total = read_record(folder / CARD)["behaviours"], 0
    for place, behaviour in enumerate(behaviours, start=1):
        policy = GaussianPolicy.load(folder / behaviour["file"])
        while (missing := steps * place // len(behaviours) - total) > 0:
            count = min(_EPISODES_AT_ONCE, max(1, round(missing / behaviour["length"])))
            batch_seed = derive_seed(seed, f"after {total}")
            for episode in play(task, policy, count, batch_seed, sampled=True, threads=threads):
                total += len(episode)
                yield episode
