"""MBPO (Janner et al., 2019): online SAC, mostly on short rollouts of a model that it refits."""

from dataclasses import replace

import torch

from ...core.seeds import weights_generator
from ...core.state import Stateful
from ...core.task import Task
from ...core.types import Experience, Metrics
from ...datasets.endings import Endings
from ...dynamics.probabilistic import ProbabilisticEnsemble
from ...dynamics.probabilistic_training import EnsembleFit
from ...dynamics.termination import learn_rule
from ...envs.config import SystemConfig
from ...envs.recorder import Recorder
from ...envs.rules import with_given_rule
from ..common.recipe import open_simulator, train_loop
from ..common.training import sac_loop
from ..loops.imagined_replay import ImaginedReplay
from ..stage import Stage
from .config import MBPOConfig

# Steps are held out by their place in the buffer, so that none of them ever trains the model.
_HELD_OUT_EVERY = 10


class MBPOLoop(Stateful):
    """Unless the task has a termination rule, one is learned from the real steps at each refit."""

    state_fields = ("_loop", "_model", "elites", "_imagined", "_refit_at", "_fitted")

    def __init__(
        self, system: SystemConfig, env: Recorder, config: MBPOConfig, generator: torch.Generator
    ):
        task = with_given_rule(env.task, system)
        # An empty list of bounds says that nothing can fail.
        self._has_rule = bool(task.healthy or task.ends) or system.healthy == []
        self._loop = sac_loop(env, config, config.sac, generator, self._minibatch)
        self.policy, self._generator = self._loop.policy, generator
        self._task, self._config, model = task, config, config.model
        shape = task.observation_size, task.action_size, model.members, model.hidden
        self._model = ProbabilisticEnsemble(*shape, "silu", weights_generator(generator), True)
        self.elites = self._model.to(generator.device).hold_out(model.members - model.elites)
        self._imagined, self._refit_at = ImaginedReplay(config.branches, generator), 0
        self._fitted: Metrics = {}

    def _with_rule(self, real: Experience) -> Task:
        if self._has_rule or not real.terminated.any():
            return self._task
        rule = learn_rule(Endings.of_steps(real), weights_generator(self._generator))
        ends = rule.classifier and rule.classifier.to(self._generator.device)
        return replace(self._task, healthy=rule.healthy, ends=ends)

    def _refit(self, real: Experience, seen: int) -> None:
        is_held = torch.arange(len(real), device=real.rewards.device) % _HELD_OUT_EVERY == 0
        self._model.adopt_statistics(real)
        config, generator = self._config, self._generator
        fit = EnsembleFit(self._model, real[~is_held], real[is_held], config.model, generator)
        list(fit)
        self.elites, self._fitted = fit.elites(), {"holdout_loss": float(fit.errors.mean())}
        progress = seen / config.total_steps
        self._imagined.branch(self.elites, self._with_rule(real), real, self.policy, progress)

    def _minibatch(self, real: Experience, seen: int) -> Experience:
        if seen >= self._refit_at:
            self._refit(real, seen)
            self._refit_at = seen + self._config.branches.every
        return self._imagined.sample(real, self._config.sac.batch_size)

    def advance(self, progress: float) -> Metrics:
        return self._loop.advance(progress) | self._fitted | self._imagined.metrics


def train(stage: Stage) -> None:
    """The last model is kept beside the policy."""
    config = stage.config("online", MBPOConfig)
    with open_simulator(stage, config) as env:
        system = stage.config("system", SystemConfig)
        loop = MBPOLoop(system, env, config, stage.generator("learning"))
        train_loop(stage, config, loop, [env.task], env.take_outcomes)
    loop.elites.save(stage.outputs.ensemble)
