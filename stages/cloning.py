"""What the warmstart and baselines stages share."""

from pipeline.core.statistics import Statistics
from pipeline.core.types import Demonstrations, Transitions
from pipeline.datasets.store import read_batch
from pipeline.envs.tasks import TASKS
from pipeline.learners.cloning import clone, new_policy
from pipeline.learners.config import CloningConfig
from pipeline.nets.policy import GaussianPolicy
from pipeline.runtime import layout
from pipeline.runtime.stage import Stage


def clone_prepared_data(stage: Stage, name: str, config: CloningConfig) -> GaussianPolicy:
    offline = read_batch(layout.TRAIN, Transitions, stage.device)
    expert = read_batch(layout.EXPERT, Demonstrations, stage.device)
    task, statistics = TASKS[stage.settings["task"]], Statistics.load(layout.STATISTICS)
    policy = new_policy(task, statistics, config, stage.weights_generator(name)).to(stage.device)
    stage.train(name, clone(policy, offline, expert, config, stage.generator(name)), config.steps)
    return policy
