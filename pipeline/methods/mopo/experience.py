"""The logs with their rewards."""

from pathlib import Path

from ...core.errors import UnderstudyError
from ...core.types import Experience, Rewards, Transitions
from ...datasets.store import read_batch
from ...project import layout
from ..stage import Stage


def read_experience(stage: Stage, path: Path) -> Experience:
    """Read the main pipeline's training or held-out steps, with the rewards that it keeps apart."""
    rewards = read_batch(stage.root / layout.REWARDS / path.name, Rewards, stage.device).rewards
    if not rewards.shape[1]:
        raise UnderstudyError(
            f"{layout.PARAMS}: data.offline: 'rewards' is missing, from one of its files at least. "
            "MOPO learns from them; data.columns.rewards says which column they are"
        )
    return Experience(
        **read_batch(stage.root / path, Transitions, stage.device).columns(), rewards=rewards[:, 0]
    )
