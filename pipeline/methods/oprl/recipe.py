"""OPRL (Shin et al., 2023) with MILO's optimiser: maximise the learned reward inside the model.

It reads no expert, no simulator and no true reward. The chosen clips take the expert's place.
"""

import torch

from ...core.files import read_json
from ...core.preferences import Preferences
from ...core.statistics import Statistics
from ...core.task import Task
from ...core.types import Demonstrations, Transitions
from ...datasets.store import read_batch
from ...dynamics.config import ThresholdConfig
from ...dynamics.coverage import disagreements, threshold_at
from ...dynamics.stored_ensembles import read_ensemble
from ...learners.cloning import clone, new_policy
from ...learners.config import CloningConfig, WarmstartConfig
from ...nets.policy import NetPolicy
from ...project import layout
from ...rewards.config import PessimismConfig
from ...rewards.pessimistic import PessimisticReward
from ...rewards.reward_model import RewardModel
from ..common.prepared_task import task_prepared_for
from ..milo.config import OptimizeConfig
from ..milo.imagination import Imagination
from ..milo.recipe import Milo
from ..preferences.files import preferences_path, reward_model_path
from ..stage import Stage
from .delivery import deliver
from .files import chosen_clone_path, reward_metrics_path
from .verdict import ends_are_goals


def _chosen_steps(asked: Preferences, logs: Transitions) -> Demonstrations:
    strict = asked.strict
    winners = torch.arange(len(strict)).to(strict.starts), strict.labels.long()
    steps = logs[strict.times[winners][strict.present[winners]].unique()]
    always = torch.ones_like(steps.ended)
    return Demonstrations(steps.observations, steps.actions, steps.next_observations, always)


def _world(stage: Stage, task: Task) -> Imagination:
    logs = read_batch(stage.root / layout.TRAIN, Transitions, stage.device)
    asked = read_batch(preferences_path(stage.outputs), Preferences, stage.device)
    model = read_ensemble(stage.outputs.ensemble, stage.device)
    level = stage.config("threshold", ThresholdConfig).quantile
    threshold = threshold_at(disagreements(model, logs, stage.remember), level)
    own = _chosen_steps(asked, logs), model, threshold
    return Imagination(task, stage.device, stage.root, own)


def _clone(
    stage: Stage, task: Task, world: Imagination, name: str, config: CloningConfig
) -> NetPolicy:
    statistics = Statistics.load(stage.root / layout.STATISTICS)
    policy = new_policy(task, statistics, config, stage.weights_generator(name)).to(stage.device)
    training = clone(policy, world.offline, world.expert, config, stage.generator(name))
    stage.follow(name, training, config.steps)
    return policy


def train(stage: Stage) -> None:
    task, config = task_prepared_for(stage, stage.device), stage.config("optimize", OptimizeConfig)
    world, generator = _world(stage, task), stage.generator("learning")
    answers = read_json(reward_metrics_path(stage.outputs))
    reward = PessimisticReward(
        RewardModel.load(reward_model_path(stage.outputs), stage.device),
        world.offline,
        stage.config("pessimism", PessimismConfig),
        ends_are_goals(answers),
        stage.weights_generator("anchors"),
    )
    chosen = _clone(stage, task, world, "bc_preferred", stage.config("baseline", CloningConfig))
    chosen.save(chosen_clone_path(stage.outputs))

    warmstart = stage.config("warmstart", WarmstartConfig)
    start = _clone(stage, task, world, "warmstart", warmstart)
    if warmstart.log_std is not None:
        start.reset_log_std(warmstart.log_std)
    env = world.env(config.imagination, generator)
    milo = Milo(task, start, env, reward, world.expert, config, generator)
    stage.train("train", milo, config.iterations)
    deliver(stage, task, world, reward, answers, milo.policy, chosen)
