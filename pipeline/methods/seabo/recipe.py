"""SEABO (Lyu et al., 2024): IQL on the logs, each step rewarded for its nearness to the expert."""

from ...core.statistics import Statistics
from ...core.types import Demonstrations, Experience, Transitions
from ...datasets.store import read_batch
from ...learners.cloning import new_policy
from ...learners.config import CloningConfig
from ...learners.iql import IQL
from ...nets.fit import REPORTS
from ...project import layout
from ...rewards.config import RewardConfig
from ...rewards.space import MatchingSpace
from ..common.prepared_task import task_prepared_for
from ..loops.rounds import Rounds
from ..stage import Stage
from .config import SEABOConfig


def train(stage: Stage) -> None:
    """No simulator is used, and the delivered policy is the last."""
    task, config = task_prepared_for(stage), stage.config("online", SEABOConfig).iql
    logs = read_batch(stage.root / layout.TRAIN, Transitions, stage.device)
    expert = read_batch(stage.root / layout.EXPERT, Demonstrations, stage.device)
    statistics, generator = Statistics.load(stage.root / layout.STATISTICS), stage.generator("iql")

    has_successors = expert.has_successor.sum() >= 2
    matched = RewardConfig(input="sa" if expert.has_actions else "ss" if has_successors else "s")
    space = MatchingSpace(expert, statistics, matched, generator, task.window)
    nearness = space.nearness(space.points(logs))
    # IQL's usual temperature suits rewards near 1.
    data = Experience(**logs.columns(), rewards=nearness / (nearness.mean() + 1e-9))

    shape = CloningConfig(hidden=config.hidden)
    policy = new_policy(task, statistics, shape, stage.weights_generator("iql")).to(stage.device)
    learner = IQL(policy, data, config, generator)
    stage.train("train", Rounds(learner, config.updates, reports=REPORTS), config.updates)
    policy.save(stage.outputs.policy)
