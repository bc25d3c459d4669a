"""The real systems of the benchmarks. They make the data and score policies; learning sees none."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.machines import MACHINES
from benchmarks.regulators import REGULATORS
from pipeline import load_policy
from pipeline.core.files import atomic_path, read_json, read_record, sha256, write_json
from pipeline.core.task import Task
from pipeline.core.types import Demonstrations
from pipeline.datasets.load import load_episodes
from pipeline.datasets.store import read_batch
from pipeline.envs.play import RandomPolicy, play
from pipeline.envs.tasks import TASKS
from pipeline.evaluation.labels import POLICIES
from pipeline.evaluation.oracle import oracle_pick
from pipeline.evaluation.returns import Returns, score
from pipeline.learners.linear import fit_linear
from pipeline.methods.loops.checkpoints import saved_iterations
from pipeline.nets.controller import Controller
from pipeline.nets.stored_actors import read_actor
from pipeline.project import layout

SCORES = Path("reports/real_scores.json")
SEABO = Path("data/seabo/iql/policy.safetensors")
POSITIONS, _POSITIONS = "hopper_positions", 5  # its height and four angles
_LINEAR = Path("data/models/linear.safetensors")
_EPISODES, _SCREENING = 20, 4
Scorer = Callable[[Path, int], float]  # of a policy, over so many episodes


def data_files(system: str) -> dict[str, Path]:
    suffix = "" if system in MACHINES else ".h5" if system in TASKS else ".npz"
    return {role: layout.COLLECTED / f"{role}{suffix}" for role in ("offline", "expert")}


def write_positions(root: Path) -> None:
    """Of the Hopper data that was collected there."""
    for whole, part in zip(*(data_files(x).values() for x in ("hopper", POSITIONS)), strict=True):
        episodes = load_episodes(root / whole)
        rows = np.arange(len(episodes))
        with atomic_path(root / part) as partial, partial.open("wb") as opened:
            np.savez(
                opened,
                observations=episodes.observations[:, :_POSITIONS],
                next_observations=episodes.next_observations(rows)[:, :_POSITIONS],
                actions=episodes.actions,
                rewards=np.asarray(episodes.rewards),
                terminals=episodes.terminated,
                timeouts=np.isin(rows, episodes.last_rows) & ~episodes.terminated,
            )


class _SeesPositions:
    def __init__(self, path: Path):
        self._controller = Controller(read_actor(path))

    @torch.no_grad()
    def act(
        self, observations: Tensor, generator: Any = None, state: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        return self._controller.forward(observations[:, :_POSITIONS], state)


def write_regulator_data(system: str, seed: int, root: Path) -> None:
    files = data_files(system).values()
    for file, episodes in zip(files, REGULATORS[system].data(seed), strict=True):
        columns = {key: np.concatenate([x[key] for x in episodes]) for key in episodes[0]}
        numbers = np.repeat(np.arange(len(episodes)), REGULATORS[system].steps)
        with atomic_path(root / file) as partial, partial.open("wb") as opened:
            np.savez(opened, episode=numbers, allow_pickle=False, **columns)


def _scorer(system: str, seed: int, logs: float | None, expert: float) -> tuple[Scorer, float]:
    """And the score of the logs, given their mean return and the expert's."""
    if system in REGULATORS:
        return lambda path, _: REGULATORS[system].score(load_policy(path).act), 0.0
    if system in MACHINES:
        return lambda path, _: MACHINES[system].score(load_policy(path).act), 0.0
    task = TASKS["hopper" if system == POSITIONS else system]
    random = Returns.of(play(task, RandomPolicy(task), _EPISODES, seed, sampled=True)).mean

    def real_score(path: Path, episodes: int) -> float:
        policy = _SeesPositions(path) if system == POSITIONS else read_actor(path)
        returns = Returns.of(play(task, policy, episodes, seed, sampled=False))
        return score(returns.mean, random, expert) or 0.0

    return real_score, score(logs, random, expert) or 0.0


def scorer_of(system: str, seed: int, root: Path) -> Scorer:
    """For the run in this folder. It scores each policy once, under whatever name."""
    expert = read_record(root / layout.DATA_SUMMARY)["expert"]["mean_return"]
    first_with: dict[str, Path] = {}
    remembered = cache(_scorer(system, seed, None, expert)[0])
    return lambda path, episodes: remembered(first_with.setdefault(sha256(path), path), episodes)


def write_scores(system: str, seed: int) -> None:
    """In the root of a finished run. The oracle is the best checkpoint or baseline."""
    data = read_record(layout.DATA_SUMMARY)
    returns = (data[role]["mean_return"] for role in ("offline", "expert"))
    scorer, logs = scorer_of(system, seed, Path()), _scorer(system, seed, *returns)[1]

    def measure(path: Path, episodes: int = _EPISODES) -> float:
        return scorer(path, episodes)

    scores: dict[str, Any] = {name: measure(layout.policy_path(name)) for name in POLICIES}
    scores["optimised"] = measure(layout.CHECKPOINTS / "selected.safetensors")
    scores["warmstart"] = measure(layout.WARMSTART)
    pairs = read_batch(layout.EXPERT, Demonstrations, "cpu")
    if system in (*MACHINES, POSITIONS) and (linear := fit_linear(Task.load(layout.TASK), pairs)):
        linear[0].save(_LINEAR)
        scores["linear"] = measure(_LINEAR)
    saved = saved_iterations(layout.CHECKPOINTS)
    best = oracle_pick(
        saved,
        [],
        screen=lambda i: measure(saved[i], _SCREENING),
        measure=lambda i: measure(saved[i]),
    )
    scores["milo_oracle"] = max(measure(saved[best]), *scores.values())
    scores |= {"offline": logs} | ({"seabo": measure(SEABO)} if SEABO.exists() else {})
    verdict = read_json(layout.METRICS)["verdict"]
    found = {"score": scores, "verdict": verdict}
    write_json(SCORES, found | {"history": data["history"]})
