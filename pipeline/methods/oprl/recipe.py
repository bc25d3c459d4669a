"""OPRL (Shin et al., 2023) with MILO's optimiser: maximise the learned reward inside the model.

It reads no expert, no simulator and no true reward. The chosen clips take the expert's place.
"""

from dataclasses import replace

import torch

from ...core.files import read_json
from ...core.preferences import Preferences
from ...core.statistics import Statistics
from ...core.task import Task
from ...core.types import Demonstrations, Transitions
from ...datasets.store import read_batch
from ...dynamics.config import ThresholdConfig
from ...dynamics.coverage import disagreements, negligible, threshold_at
from ...dynamics.stored_ensembles import read_ensemble
from ...learners.cloning import clone, new_policy
from ...learners.config import CloningConfig, WarmstartConfig
from ...nets.actor import Actor
from ...nets.policy import NetPolicy
from ...offline.config import OptimizeConfig
from ...project import layout
from ...rewards.config import PessimismConfig
from ...rewards.pessimistic import PessimisticReward
from ...rewards.reward_model import RewardModel
from ..common.prepared_task import task_prepared_for
from ..milo.imagination import Imagination, read_problem
from ..milo.policy_gradient import Milo
from ..preferences.feedback import PREFERENCES_FILE, REWARD_MODEL_FILE
from ..stage import Stage
from .delivery import deliver
from .verdict import CHOSEN_CLONE, ends_are_goals


def _chosen_steps(asked: Preferences, logs: Transitions) -> Demonstrations:
    strict = asked.strict
    winners = torch.arange(len(strict)).to(strict.starts), strict.labels.long()
    steps = logs[strict.times[winners][strict.present[winners]].unique()]
    always = torch.ones_like(steps.ended)
    return Demonstrations(steps.observations, steps.actions, steps.next_observations, always)


def _world(stage: Stage, task: Task) -> Imagination:
    problem = read_problem(task, stage.device, stage.root)
    asked = read_batch(stage.outputs.policy.with_name(PREFERENCES_FILE), Preferences, stage.device)
    model = read_ensemble(stage.outputs.ensemble, stage.device)
    level = stage.config("threshold", ThresholdConfig).quantile
    usual = disagreements(model, problem.logs, stage.remember)
    threshold = threshold_at(usual, level, negligible(model, problem.logs))
    problem = replace(problem, expert=_chosen_steps(asked, problem.logs))
    return Imagination(problem, model, threshold, stage.root)


def _clone(
    stage: Stage, task: Task, world: Imagination, name: str, config: CloningConfig
) -> NetPolicy:
    statistics = Statistics.load(stage.root / layout.STATISTICS)
    policy = new_policy(task, statistics, config, stage.weights_generator(name)).to(stage.device)
    training = clone(policy, world.offline, world.expert, config, stage.generator(name))
    stage.follow(name, training, config.steps)
    return policy


def _optimised(
    stage: Stage, task: Task, world: Imagination, reward: PessimisticReward, config: OptimizeConfig
) -> Actor:
    """Use policy gradients. Gradients through the model give a worse policy on a learned reward."""
    cloning, generator = stage.config("warmstart", WarmstartConfig), stage.generator("learning")
    start = _clone(stage, task, world, "warmstart", cloning)
    if cloning.log_std is not None:
        start.reset_log_std(cloning.log_std)
    env = world.env(config.imagination, generator)
    milo = Milo(task, start, env, reward, world.expert, config, generator)
    stage.train("train", milo, config.iterations)
    return milo.policy


def train(stage: Stage) -> None:
    task, config = task_prepared_for(stage, stage.device), stage.config("optimize", OptimizeConfig)
    world = _world(stage, task)
    answers = read_json(stage.outputs.reports / "reward.json")
    reward = PessimisticReward(
        RewardModel.load(stage.outputs.policy.with_name(REWARD_MODEL_FILE), stage.device),
        world.offline,
        stage.config("pessimism", PessimismConfig),
        ends_are_goals(answers),
        stage.weights_generator("anchors"),
    )
    chosen = _clone(stage, task, world, CHOSEN_CLONE, stage.config("baseline", CloningConfig))
    chosen.save(stage.outputs.policy.with_stem(CHOSEN_CLONE))

    policy = _optimised(stage, task, world, reward, config)
    deliver(stage, task, world, reward, answers, policy, chosen)
