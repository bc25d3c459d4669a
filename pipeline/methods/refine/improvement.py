"""Improve a tried policy in the model, without leaving what its trials have shown."""

import copy
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ...core.types import Transitions
from ...dynamics.coverage import COVERAGE_QUANTILE, disagreements, threshold_at
from ...dynamics.member_pairs import MemberPairs
from ...nets.actor import Actor
from ...nets.policy import GaussianPolicy, NetPolicy
from ...nets.tracking_policy import TrackingPolicy
from ...offline.config import OptimizeConfig
from ...offline.train import optimiser
from ...rewards.config import RewardConfig
from ...rewards.imitation import SmallBatchReward
from ..milo.imagination import Imagination
from ..milo.policy_gradient import Milo
from ..milo.recipe import reward_for
from ..stage import Stage
from .shac import CRITIC_SHARE, SHAC

_TRIAL_STARTS = 0.1  # This share of the imagined episodes starts within a trial.
_KL_FIRST, _KL_LAST, _WHITENING_RIDGE = 0.02, 0.003, 0.003
_THRESHOLD_ROWS, _LEARNING_RATE = 12_000, 1.2e-3
_SHAC_PER_NPG = 5  # This many SHAC iterations take as long as one of NPG.
# Episodes are whole, and mostly from their start, since a fall often follows a slow gain in speed.
_WHOLE_EPISODES = {
    "episodes": 252,
    "horizon": 1000,
    "expert_starts": 0.2,
    "noise": 0.0,
    "fall_rate": None,
}
# Gradients find a model's faults quickly, so every bit of disagreement costs.
_WARY_REWARD = {
    "penalty_weight": 0.0,
    "tolerated_uncertainty": 0.0,
    "excess_penalty": 0.5,
    "survival_bonus": 0.0,
    "feature_memory": 0.9,
}


@dataclass(frozen=True)
class Improvement:
    """It has an optimiser for each kind of policy. `errors` disturb the imagined steps."""

    stage: Stage
    world: Imagination
    trials: Transitions
    errors: Tensor
    iterations: int

    def improved(self, start: Actor) -> Actor:
        config = self.stage.config("optimize", OptimizeConfig)
        generator = self.stage.generator(f"learning/{len(self.trials)}")
        if isinstance(start, TrackingPolicy):
            return self._for_aims(start, config, generator)
        if isinstance(start, GaussianPolicy) and not self.world.has_aims:
            return self._for_likeness(start, config, generator)
        assert isinstance(start, NetPolicy)
        return self._by_policy_gradient(start, config, generator)

    def _for_aims(
        self, start: TrackingPolicy, usual: OptimizeConfig, generator: torch.Generator
    ) -> Actor:
        """Go on with the offline optimiser, in smaller steps since it begins at a good policy."""
        world, trials = self.world, self.trials
        rate = {"learning_rate": _LEARNING_RATE}
        iterations = math.ceil(self.iterations / usual.inner_steps)
        changes = {"iterations": iterations, "gradients": usual.gradients.model_copy(update=rate)}
        repeated = [trials] * math.ceil(_TRIAL_STARTS * len(world.offline) / len(trials))
        parts = world.problem, world.model.reunited(), world.threshold, copy.deepcopy(start)
        training = optimiser(*parts, usual.model_copy(update=changes), generator, repeated)
        training.simulator.drifts = self.errors
        self.stage.train("optimize", training, iterations)
        return training.policy

    def _for_likeness(
        self, start: GaussianPolicy, usual: OptimizeConfig, generator: torch.Generator
    ) -> Actor:
        """Follow the reward's gradient, since policy gradients mend a gait too slowly."""
        world = copy.copy(self.world)
        pairs = MemberPairs(world.model.reunited())
        spread = disagreements(pairs, world.logged_sample(_THRESHOLD_ROWS))
        world.threshold = threshold_at(spread, COVERAGE_QUANTILE)
        imagination = usual.imagination.model_copy(update=_WHOLE_EPISODES)
        env = world.env(imagination, generator, (self.trials, _TRIAL_STARTS), pairs)
        env.drifts = self.errors
        rewarding = self.stage.config("reward", RewardConfig)
        ridge = {"whitening_ridge": rewarding.whitening_ridge and _WHITENING_RIDGE}
        rewarding = rewarding.model_copy(update=_WARY_REWARD | ridge)
        reward = SmallBatchReward(world.space(rewarding, generator), rewarding)
        training = SHAC(start, env, reward, imagination.steps, self.iterations, generator)
        self.stage.train("optimize", training, self.iterations)
        return training.policy

    def _by_policy_gradient(
        self, start: NetPolicy, usual: OptimizeConfig, generator: torch.Generator
    ) -> Actor:
        """Go on by natural policy gradient, once a new critic has caught up with the policy."""
        stage, world = self.stage, self.world
        env = world.env(usual.imagination, generator, (self.trials, _TRIAL_STARTS))
        env.drifts = self.errors
        parts = world.problem.task, start, env, reward_for(stage, world, generator), world.expert
        # Its cloning term has faded already, as far as it is meant to.
        weight = usual.npg.cloning_weight * (1 - usual.npg.cloning_fade)
        npg = usual.npg.model_copy(update={"cloning_weight": weight, "cloning_fade": 0.0})

        def milo(iterations: int, first: float, last: float) -> Milo:
            changes = {
                "learner": "npg",
                "npg": npg.model_copy(update={"kl_first": first, "kl_last": last}),
                "iterations": iterations,
                "averaging": min(usual.averaging, 1 - 4 / max(iterations, 4)),
            }
            return Milo(*parts, usual.model_copy(update=changes), generator)

        iterations = self.iterations // _SHAC_PER_NPG + 1
        waiting = int(CRITIC_SHARE * iterations) + 1
        stage.follow("critic", first := milo(waiting, 1e-9, 1e-9), waiting)
        second = milo(iterations, _KL_FIRST, _KL_LAST)
        second.learner.critic.load_state_dict(first.learner.critic.state_dict())
        stage.train("optimize", second, iterations)
        return second.policy
