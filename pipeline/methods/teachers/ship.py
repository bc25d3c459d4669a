"""Choose the expert and the behaviour policies, measure them, and put them in data/teachers."""

import statistics
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from ...core.errors import UnderstudyError
from ...core.files import write_record
from ...envs.play import RandomPolicy, play_in_batches
from ...envs.tasks import TASKS
from ...evaluation.returns import Returns, score
from ...nets.policy import GaussianPolicy
from ...project import layout
from ...project.console import say
from ..common.collection import CARD
from ..stage import Stage
from .config import ShipConfig

_EXPERT_CANDIDATES = 4


def choose_behaviours(
    snapshots: int, share_of: Callable[[int], float], config: ShipConfig
) -> Sequence[int]:
    """Choose evenly spread snapshots from before training first passed the highest share."""
    shares: dict[int, float] = {}
    for index in range(snapshots):
        share = share_of(index)
        if share > config.highest_share:
            break
        if share >= config.lowest_share:
            shares[index] = share
    candidates = list(shares)
    while candidates:
        count = min(len(candidates), config.max_snapshots)
        chosen = [candidates[i * (len(candidates) - 1) // max(1, count - 1)] for i in range(count)]
        if statistics.fmean(shares[index] for index in chosen) <= config.max_mean_share:
            return chosen
        candidates.pop()
    raise UnderstudyError(
        "no snapshot is mediocre enough: lower train.snapshot_every or ship.lowest_share"
    )


def ship_teachers(stage: Stage, cores: int) -> None:
    task, config = TASKS[stage.settings["task"]], stage.config("ship", ShipConfig)
    snapshots = sorted((layout.TEACHER_SNAPSHOTS / task.name).glob("*.safetensors"))
    folder = layout.TEACHERS / task.name

    @cache
    def measure(path: Path | None, episodes: int, sampled: bool, purpose: str) -> Returns:
        policy = GaussianPolicy.load(path) if path else RandomPolicy(task)
        batches = play_in_batches(task, policy, episodes, stage.seed(purpose), sampled, cores)
        returns = Returns.measure(batches, stage.remember, f"{path}/{episodes}/{sampled}/{purpose}")
        say(f"{path.stem if path else 'random'}: {returns.mean:.0f} over {episodes} episodes")
        return returns

    few, many = config.snapshot_episodes, config.expert_episodes
    best = max(snapshots[-_EXPERT_CANDIDATES:], key=lambda p: measure(p, few, False, "choose").mean)
    expert, random = measure(best, many, False, "report"), measure(None, many, True, "report")
    if expert.mean <= random.mean:
        raise UnderstudyError("the teacher is no better than random actions: train it for longer")

    def share_of(index: int) -> float:
        returns = measure(snapshots[index], few, True, "choose")
        return score(returns.mean, random.mean, expert.mean) or 0.0

    def ship(path: Path, name: str, returns: Returns) -> dict[str, object]:
        GaussianPolicy.load(path).save(folder / name)
        measured = {"return": round(returns.mean, 1), "length": round(returns.length, 1)}
        return {"file": name, "iteration": int(path.stem), **measured}

    chosen = [snapshots[i] for i in choose_behaviours(snapshots.index(best), share_of, config)]
    for earlier in folder.glob("behaviour_[0-9]*.safetensors"):
        earlier.unlink()
    card = {
        "env_id": task.env_id,
        "command": f"./run dvc repro stages/teachers/dvc.yaml:ship@{task.name}",
        "random_return": round(random.mean, 1),
        "expert": ship(best, "expert.safetensors", expert),
        "behaviours": [
            ship(path, f"behaviour_{path.name}", measure(path, few, True, "choose"))
            for path in chosen
        ],
        "settings": stage.settings,
    }
    write_record(folder / CARD, card)
    say(f"{folder}: the expert returns {expert.mean:.0f}")
