"""What the MOPO stages share. Each is run with the learner's name as its argument."""

from pathlib import Path

from pipeline.core.errors import UnderstudyError
from pipeline.core.types import Experience, Rewards, Transitions
from pipeline.datasets.store import read_batch
from pipeline.runtime import layout
from pipeline.runtime.stage import Stage

FAMILY = "mopo"


def read_experience(stage: Stage, path: Path) -> Experience:
    """The main pipeline's training or held-out steps, with the rewards that it keeps apart."""
    rewards = read_batch(layout.REWARDS / path.name, Rewards, stage.device).rewards
    if not rewards.shape[1]:
        raise UnderstudyError(
            f"{layout.PARAMS}: data.offline: 'rewards' is missing, from one of its files at least. "
            "MOPO learns from them; data.columns.rewards says which column they are"
        )
    return Experience(
        **read_batch(path, Transitions, stage.device).columns(), rewards=rewards[:, 0]
    )
