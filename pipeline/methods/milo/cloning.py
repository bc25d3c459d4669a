"""Behaviour cloning: the warm start, and the baselines."""

from contextlib import nullcontext
from functools import partial

from torch import Tensor

from ...core.errors import UnderstudyError
from ...core.statistics import Statistics
from ...core.task import Task
from ...core.threads import single_threaded
from ...core.types import Demonstrations, Metrics, Transitions
from ...datasets.store import read_batch
from ...envs.workers import in_processes
from ...learners.cloning import clone, new_policy
from ...learners.config import BaselinesConfig, CloningConfig, WarmstartConfig
from ...nets.actor import Actor
from ...nets.fit import Fit
from ...nets.policy import NetPolicy
from ...nets.precision import is_wide
from ...offline import train
from ...project import layout
from ...project.curves import write_curve
from ...rewards.config import RewardConfig
from ...rewards.ranking import most_like_the_expert
from ...rewards.space import MatchingSpace
from ..common.parallel import has_spare_core
from ..common.prepared_task import task_prepared_for
from ..stage import Stage
from .imagination import has_aims, read_problem, with_goal


class PreparedData:
    def __init__(self, stage: Stage):
        self._stage, self._task = stage, task_prepared_for(stage)
        self._offline = read_batch(stage.root / layout.TRAIN, Transitions, stage.device)
        self.expert = read_batch(stage.root / layout.EXPERT, Demonstrations, stage.device)
        self._statistics = Statistics.load(stage.root / layout.STATISTICS)

    def keep_best(self, share: float) -> None:
        """Leave out the logged episodes that are least like the expert's."""
        if share < 1 and self.expert:
            task, generator = self._task, self._stage.generator("ranking")
            space = MatchingSpace(
                self.expert, self._statistics, RewardConfig(), generator, task.window
            )
            self._offline = most_like_the_expert(self._offline, space, share, task.horizon)

    def _training(self, name: str, config: CloningConfig) -> tuple[NetPolicy, Fit]:
        stage = self._stage
        policy = new_policy(self._task, self._statistics, config, stage.weights_generator(name))
        data = self._offline, self.expert
        return policy, clone(policy.to(stage.device), *data, config, stage.generator(name))

    def clone(self, name: str, config: CloningConfig) -> NetPolicy:
        policy, training = self._training(name, config)
        with nullcontext() if is_wide(policy.net) else single_threaded():
            self._stage.train(name, training, config.steps)
        return policy

    def clone_all(self, configs: dict[str, CloningConfig]) -> list[NetPolicy]:
        """A narrow net gains nothing from threads, so each is trained in a process of its own."""
        policies, trainings = zip(*(self._training(*x) for x in configs.items()), strict=True)
        if not has_spare_core(self._stage) or any(is_wide(x.net) for x in policies):
            return [self.clone(*x) for x in configs.items()]

        def trained(place: int) -> tuple[list[Metrics], dict[str, Tensor]]:
            return list(trainings[place]), policies[place].state_dict()

        with single_threaded():
            results = in_processes([partial(trained, x) for x in range(len(configs))])
        for name, policy, (curve, weights) in zip(configs, policies, results, strict=True):
            policy.load_state_dict(weights)
            self._stage.train(name, curve, configs[name].steps)
        return list(policies)


def follows_gradients(learner: str | None, task: Task, has_aims: bool) -> bool:
    """Choose gradients through the model only for aims with continuous actions, unless told."""
    if learner == "gradients" and task.is_discrete:
        raise UnderstudyError("optimize.learner: `gradients` needs continuous actions")
    return learner == "gradients" if learner else has_aims and not task.is_discrete


def warm_start(stage: Stage) -> None:
    """Clone a first policy. For policy gradients, reset its log std so that it can explore."""
    if stage.settings.get("model_only"):
        raise UnderstudyError("model_only: is true, so no policy is trained. Set it to false")
    config, task = stage.config("warmstart", WarmstartConfig), task_prepared_for(stage)
    policy: Actor
    if follows_gradients(stage.settings["learner"], task, has_aims(stage.root)):
        problem = with_goal(
            read_problem(task, stage.device, stage.root), stage.settings, stage.root
        )
        has_state, generator = stage.settings["system"]["history"] != 0, stage.generator("cloning")
        with single_threaded():
            policy = train.warm_start(problem, config, has_state, generator, stage.train)
    else:
        data = PreparedData(stage)
        data.keep_best(config.best_share)
        share = config.expert_share * data.expert.has_actions
        policy = data.clone("warmstart", config.model_copy(update={"expert_share": share}))
        if config.log_std is not None:
            policy.reset_log_std(config.log_std)
    policy.save(stage.root / layout.WARMSTART)


def clone_baselines(stage: Stage) -> None:
    data = PreparedData(stage)
    (stage.root / layout.BASELINES).mkdir(parents=True, exist_ok=True)
    wanted = {}
    for name, config in stage.config("baselines", BaselinesConfig).cloning().items():
        if data.expert.has_actions or not config.expert_share:
            wanted[name] = config
        else:
            (stage.root / layout.policy_path(name)).unlink(missing_ok=True)
            write_curve(name, [], columns=["step", "train_loss"], outputs=stage.outputs)
    for name, policy in zip(wanted, data.clone_all(wanted) if wanted else (), strict=True):
        policy.save(stage.root / layout.policy_path(name))
