"""MBPO (Janner et al., 2019): online SAC, mostly on short rollouts of a model that it refits."""

from dataclasses import replace

import torch

from ..core.seeds import weights_generator
from ..core.task import Task
from ..core.types import Experience, Metrics
from ..datasets.endings import Endings
from ..dynamics.probabilistic import ProbabilisticEnsemble
from ..dynamics.probabilistic_training import EnsembleFit
from ..dynamics.termination import learn_rule
from ..envs.play import RandomPolicy
from ..envs.recorder import Recorder
from .imagined_replay import ImaginedReplay
from .model_based_config import MBPOConfig
from .off_policy import OffPolicyLoop
from .online import new_sac

# By place in the buffer, so that a step which is held out once never trains the model.
_HELD_OUT_EVERY = 10


class MBPOLoop(OffPolicyLoop):
    """Unless the task has a termination rule, one is learned from the real steps at each refit."""

    changing = (*OffPolicyLoop.changing, "_model", "elites", "_imagined", "_refit_at", "_fitted")

    def __init__(self, task: Task, env: Recorder, config: MBPOConfig, generator: torch.Generator):
        sac, normalises = config.sac.for_run(config.total_steps), config.normalise_observations
        learner = new_sac(task, config.policy.hidden, sac, generator, normalises)
        explorer = RandomPolicy(task, generator.device)
        super().__init__(env, learner, explorer, config.rollout_steps, sac, generator, normalises)
        self._task, self._recipe, model = task, config, config.model
        shape = task.observation_size, task.action_size, model.members, model.hidden
        self._model = ProbabilisticEnsemble(*shape, "silu", weights_generator(generator), True)
        self.elites = self._model.to(generator.device).hold_out(model.members - model.elites)
        self._imagined, self._refit_at = ImaginedReplay(config.branches, generator), 0
        self._fitted: Metrics = {}

    def _with_rule(self, real: Experience) -> Task:
        if self._task.healthy or self._task.ends or not real.terminated.any():
            return self._task
        rule = learn_rule(Endings.of_steps(real), weights_generator(self._generator))
        ends = rule.classifier and rule.classifier.to(self._generator.device)
        return replace(self._task, healthy=rule.healthy, ends=ends)

    def _refit(self, real: Experience) -> None:
        is_held = torch.arange(len(real), device=real.rewards.device) % _HELD_OUT_EVERY == 0
        self._model.adopt_statistics(real)
        config, generator = self._recipe, self._generator
        list(
            fit := EnsembleFit(self._model, real[~is_held], real[is_held], config.model, generator)
        )
        self.elites, self._fitted = fit.elites(), {"holdout_loss": float(fit.errors.mean())}
        progress = self._seen / config.total_steps
        self._imagined.branch(self.elites, self._with_rule(real), real, self.policy, progress)

    def _minibatch(self) -> Experience:
        real = self._buffer.contents()
        if self._seen >= self._refit_at:
            self._refit(real)
            self._refit_at = self._seen + self._recipe.branches.every
        return self._imagined.sample(real, self._config.batch_size)

    def advance(self, progress: float) -> Metrics:
        return super().advance(progress) | self._fitted | self._imagined.metrics
