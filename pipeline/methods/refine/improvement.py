"""Improve a tried policy in the model, without leaving what its trials have shown."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from ...core.protocols import Reward
from ...core.state import Training
from ...core.types import Metrics, Rollout, Transitions
from ...dynamics.coverage import COVERAGE_QUANTILE, disagreements, threshold_at
from ...dynamics.member_pairs import MemberPairs
from ...dynamics.model_env import ModelEnv
from ...learners.config import SHACConfig
from ...learners.shac import SHAC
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
from .config import RefineConfig

_CRITIC_SHARE = 0.08  # Extra iterations, as a share, first train only the new critic.
_WHITENING_RIDGE, _FEATURE_MEMORY = 0.003, 0.9
_EPISODES, _LONGEST = 252, 1000
_EXPERT_STARTS, _TRIAL_STARTS = 0.2, 0.1  # These are shares of the imagined episodes.
_PENALTY, _KL_FIRST, _KL_LAST = 0.5, 0.02, 0.003
_THRESHOLD_ROWS, _RATE_SHARE = 12_000, 0.3
_SHAC_PER_NPG = 5  # This many SHAC iterations take as long as one of NPG.


def _generator(stage: Stage, trials: Transitions) -> torch.Generator:
    return stage.generator(f"learning/{len(trials)}")


def _for_aims(
    stage: Stage,
    world: Imagination,
    start: TrackingPolicy,
    trials: Transitions,
    errors: Tensor,
    config: RefineConfig,
) -> Actor:
    """Go on with the offline optimiser, in smaller steps since it begins at a good policy."""
    usual, generator = stage.config("optimize", OptimizeConfig), _generator(stage, trials)
    rate = {"learning_rate": usual.gradients.learning_rate * _RATE_SHARE}
    iterations = math.ceil(config.iterations / usual.inner_steps)
    changes = {"iterations": iterations, "gradients": usual.gradients.model_copy(update=rate)}
    repeated = [trials] * math.ceil(_TRIAL_STARTS * len(world.offline) / len(trials))
    parts = world.problem, world.model.reunited(), world.threshold, copy.deepcopy(start)
    training = optimiser(*parts, usual.model_copy(update=changes), generator, repeated)
    training.simulator.drifts = errors
    stage.train("optimize", training, iterations)
    return training.policy


class ThroughModel(Training):
    """Imagined episodes go on from one update to the next, and their gradients do not."""

    state_fields = ("learner", "_env", "_reward", "_iteration")

    def __init__(self, learner: SHAC, env: ModelEnv, reward: Reward, steps: int, iterations: int):
        self.learner, self._env, self._reward = learner, env, reward
        self._steps, self._iterations = steps, iterations
        self._iteration = -int(_CRITIC_SHARE * iterations)

    def _rollout(self) -> tuple[Rollout, Metrics]:
        env, rows = self._env, []
        for _ in range(self._steps):
            actions = self.learner.actions(env.observations)
            rows.append(Rollout(**env.step(actions).columns(), unclipped_actions=actions))
        env.detach()
        rewards, metrics = self._reward.relabel(rollout := Rollout.stack(rows))
        return replace(rollout, rewards=rewards), metrics

    def steps(self) -> Iterator[Metrics]:
        while self._iteration < self._iterations:
            with torch.set_grad_enabled(self._iteration >= 0):
                rollout, metrics = self._rollout()
            metrics |= self.learner.update(rollout, self._iteration / self._iterations)
            metrics["falls"] = float(rollout.terminated.sum())
            self._iteration += 1
            yield {"step": self._iteration, **metrics} if self._iteration > 0 else {}


def _through_model(
    stage: Stage,
    world: Imagination,
    start: GaussianPolicy,
    trials: Transitions,
    errors: Tensor,
    config: RefineConfig,
) -> NetPolicy:
    """Follow the gradient of the reward for likeness, near a policy that has been tried.

    Policy gradients mend a gait too slowly for a few rounds. The offline optimiser trains another
    kind of policy, on another cost, and topples a walker.
    """
    generator = _generator(stage, trials)
    world = copy.copy(world)
    pairs = MemberPairs(world.model.reunited())
    spread = disagreements(pairs, world.logged_sample(_THRESHOLD_ROWS))
    world.threshold = threshold_at(spread, COVERAGE_QUANTILE)
    # Whole episodes, mostly from their start: a fall often follows speed that builds up slowly.
    imagination = stage.config("optimize", OptimizeConfig).imagination.model_copy(
        update={"episodes": _EPISODES, "horizon": _LONGEST, "noise": 0.0}
        | {"expert_starts": _EXPERT_STARTS, "fall_rate": None}
    )
    env = world.env(imagination, generator, (trials, _TRIAL_STARTS), pairs)
    env.drifts = errors
    usual = stage.config("reward", RewardConfig)
    # Gradients find a model's faults quickly, so every bit of disagreement costs.
    rewarding = usual.model_copy(
        update={"penalty_weight": 0.0, "tolerated_uncertainty": 0.0, "survival_bonus": 0.0}
        | {"excess_penalty": _PENALTY, "feature_memory": _FEATURE_MEMORY}
        | {"whitening_ridge": usual.whitening_ridge and _WHITENING_RIDGE}
    )
    reward = SmallBatchReward(world.space(rewarding, generator), rewarding)
    learner = SHAC(copy.deepcopy(start), SHACConfig(), generator)
    training = ThroughModel(learner, env, reward, imagination.steps, config.iterations)
    stage.train("optimize", training, config.iterations)
    return learner.policy


def _by_policy_gradient(
    stage: Stage,
    world: Imagination,
    start: NetPolicy,
    trials: Transitions,
    errors: Tensor,
    config: RefineConfig,
) -> NetPolicy:
    """Go on by natural policy gradient, once a new critic has caught up with the policy."""
    usual, generator = stage.config("optimize", OptimizeConfig), _generator(stage, trials)
    env = world.env(usual.imagination, generator, (trials, _TRIAL_STARTS))
    env.drifts = errors
    parts = env, reward_for(stage, world, generator), world.expert

    def milo(iterations: int, first: float, last: float) -> Milo:
        # Its cloning term has faded already, as far as it is meant to.
        weight = usual.npg.cloning_weight * (1 - usual.npg.cloning_fade)
        steps = {"kl_first": first, "kl_last": last, "cloning_weight": weight, "cloning_fade": 0.0}
        changes = {
            "learner": "npg",
            "npg": usual.npg.model_copy(update=steps),
            "iterations": iterations,
            "averaging": min(usual.averaging, 1 - 4 / max(iterations, 4)),
        }
        return Milo(world.problem.task, start, *parts, usual.model_copy(update=changes), generator)

    iterations = config.iterations // _SHAC_PER_NPG + 1
    waiting = int(_CRITIC_SHARE * iterations) + 1
    stage.follow("critic", first := milo(waiting, 1e-9, 1e-9), waiting)
    second = milo(iterations, _KL_FIRST, _KL_LAST)
    second.learner.critic.load_state_dict(first.learner.critic.state_dict())
    stage.train("optimize", second, iterations)
    return second.policy


def improve(
    stage: Stage,
    world: Imagination,
    start: Actor,
    trials: Transitions,
    errors: Tensor,
    config: RefineConfig,
) -> Actor:
    """Optimise `start` further by the method that suits it. `errors` disturb the imagined steps."""
    if isinstance(start, TrackingPolicy):
        return _for_aims(stage, world, start, trials, errors, config)
    if isinstance(start, GaussianPolicy) and not world.has_aims:
        return _through_model(stage, world, start, trials, errors, config)
    assert isinstance(start, NetPolicy)
    return _by_policy_gradient(stage, world, start, trials, errors, config)
