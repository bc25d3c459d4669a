"""Short-horizon actor-critic (Xu et al., 2022): follow the cost's gradient through the model."""

import copy
import math
from collections.abc import Iterator
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.seeds import random_rows, weights_generator
from ..core.state import Training
from ..core.threads import single_threaded
from ..core.types import Metrics, Transitions
from ..evaluation.selection import has_plateaued
from ..nets.descent import Descent, average_into
from ..nets.mlp import MLP
from ..nets.precision import large_products
from ..nets.soap import SOAP
from ..nets.tracking_policy import TrackingPolicy
from .adjoint import Adjoint, ThroughPolicy
from .config import OptimizeConfig
from .objectives.objective import FAILURE_COST, Objective
from .simulator import Episodes, Rollout, Simulator

_FIRST_STARTS, _LIFE = 0.5, 300  # the share of rollouts from an episode's start; their mean steps
_CRITIC_WIDTHS = 64, 64
_CRITIC_STEPS, _CRITIC_RATE, _TRACE_DECAY = 4, 3e-3, 0.95
# The learning rate and the trust in the critic rise over these shares of the first updates.
_WARM_UP, _CRITIC_TRUSTED, _FIRST_UPDATES = 0.04, 0.15, 250
_DOUBTS_EVERY = 4  # steps. The disagreement changes slowly, and costs as much as the step itself.
# Training stops early once its cost is under half of the logs', and falls by less than this share.
_GOOD_ENOUGH, _LEAST_GAIN = 0.5, 0.025
# A cost this share above the best shows that the steps are too long. They shrink by this factor.
_SETBACK, _SHRINKING = 0.15, 0.25
_BATCH, _BEYOND_BOUNDS_WEIGHT, _LARGEST_SLOPE = 256, 0.01, 2.0
_WAITING = 0.2  # the share of rollouts whose inputs come later than they were recorded
_MOMENTUM, _BASIS_EVERY = 0.8, 20


class Optimiser(Training):
    """Rollouts go on from one update to the next, and a critic stands for what comes after.

    `policy` is the result so far: a moving average of the weights that are being trained. It
    evens out their large steps, so training can stop at any time.
    """

    state_fields = (
        *("policy", "_learner", "_critic", "_optimiser", "_critic_descent"),
        *("_generator", "_iteration", "last_iteration", "_scores", "_episodes"),
        *("_best", "_best_score", "_must_go_back", "_pace"),
    )

    def __init__(
        self,
        policy: TrackingPolicy,
        simulator: Simulator,
        objective: Objective,
        expert: Transitions | None,
        config: OptimizeConfig,
        generator: torch.Generator,
    ):
        self.policy, self.simulator = policy, simulator
        self._learner, self._averaging = copy.deepcopy(policy).requires_grad_(), config.averaging
        self._objective, self._adjoint = objective, Adjoint(simulator)
        self._config, self._generator, self._iteration = config.gradients, generator, 0
        self.last_iteration, self._inner_steps = config.iterations, config.inner_steps
        self._updates = config.iterations * config.inner_steps
        self._scores, self._patience = list[float](), config.selection.patience
        self._best, self._best_score = copy.deepcopy(policy), -math.inf
        self._must_go_back, self._pace = False, 1.0
        self._steps, self._count = config.imagination.steps, config.imagination.episodes
        self._shown = expert and (policy.features(expert.observations), expert.actions)
        sizes = [len(policy.linear), *_CRITIC_WIDTHS, 1]
        self._critic = MLP(sizes, "silu", weights_generator(generator), output_gain=0.1)
        self._critic_descent = Descent(self._critic.to(generator.device).parameters(), _CRITIC_RATE)
        weights, rate = self._learner.parameters(), self._config.learning_rate
        self._optimiser = SOAP(weights, rate, 0.0, False, _MOMENTUM, _BASIS_EVERY)
        self._episodes = self._fresh().columns()

    def _fresh(self) -> Episodes:
        rows = self.simulator.draw_rows(self._count, _FIRST_STARTS)
        return self.simulator.varied(self.simulator.reset(rows, self.policy.memory), self._config)

    def _restarted(self, episodes: Episodes, rollout: Rollout, costs: Tensor) -> Episodes:
        is_over = rollout.ended.any(0) | (costs[-1] > 2 * FAILURE_COST)
        draws = torch.rand(is_over.shape, generator=self._generator, device=is_over.device)
        is_over |= draws < self._steps / _LIFE
        pairs = zip(self._fresh().columns().values(), episodes.columns().values(), strict=True)
        return Episodes(*(new.where(is_over.view(-1, *[1] * (x.dim() - 1)), x) for new, x in pairs))

    def _values(self, features: Tensor) -> Tensor:
        values: Tensor = self._critic(features)[..., 0]
        return values / (1 - self._config.discount)

    @torch.no_grad()
    def _returns(self, rollout: Rollout, costs: Tensor, values: Tensor) -> Tensor:
        """TD(lambda) estimates of the cost after each step but the last."""
        discount, ended = self._config.discount, rollout.ended
        onward = discount * _TRACE_DECAY * ~ended
        returns = costs + (discount * ~rollout.terminated - onward) * values
        returns[-1] += onward[-1] * values[-1]
        for time in reversed(range(1, len(costs) - 1)):
            returns[time].addcmul_(onward[time], returns[time + 1])
        return returns[1:]

    def _fit_critic(self, features: Tensor, returns: Tensor) -> None:
        scale = 1 - self._config.discount
        for rows in random_rows(len(returns), (_CRITIC_STEPS, 2 * _BATCH), self._generator):
            values = self._values(features.index_select(0, rows))
            self._critic_descent.step(functional.huber_loss(scale * values, scale * returns[rows]))

    def _cost(self, rollout: Rollout, costs: Tensor, features: Tensor, trust: float) -> Tensor:
        """Train the critic, and return the cost per step with its estimate of what follows."""
        discount, alive = self._config.discount, rollout.alive
        costs = costs + rollout.terminated * (FAILURE_COST / (1 - discount))
        with torch.no_grad(), large_products():
            returns = self._returns(rollout, costs, self._values(features[1:]))
        if (goes_on := alive[1:]).any():
            self._fit_critic(features[1:-1][goes_on], returns[goes_on])
        last = alive.sum(0) - 1, torch.arange(alive.shape[1], device=alive.device)
        ends = self.policy.features(rollout.next_observations[last], rollout.memories[last])
        later = self._values(ends) * ~rollout.terminated[last] * discount ** (last[0] + 1)
        weights = alive * discount ** torch.arange(self._steps, device=alive.device)[:, None]
        total = (weights * costs).sum(0) + trust * later
        return total.mean() / self._steps

    def _slopes(self, trust: float) -> tuple[Tensor, Tensor, Metrics]:
        """The commands that the policy wants in a rollout, and the cost's gradient by each."""
        policy, simulator = self._learner, self.simulator
        starts = simulator.with_waits(Episodes(**self._episodes), _WAITING)
        trace, episodes = simulator.trace(policy.respond, starts, self._steps)
        with large_products():
            rollout = simulator.steps_of(trace, starts, _DOUBTS_EVERY)
            costs, metrics = self._objective.costs(rollout)
        metrics["falls"] = float((rollout.terminated & rollout.alive).sum())
        self._episodes = self._restarted(episodes, rollout, costs.detach()).columns()
        features = policy.features(trace.states.detach(), trace.memories.detach())
        cost = self._cost(rollout, costs, features, trust)
        with large_products(), policy.net.recording() as layers:
            cost.backward(inputs=[x for x in trace[:-1] if x.requires_grad])
            wanted = policy.wanted(features[:-1])
        backward = ThroughPolicy(policy, trace, features[:-1], wanted, layers)
        self._adjoint.pull_back(trace, starts, backward)
        return wanted, backward.slopes.nan_to_num(0, 0, 0), metrics

    def _improve(self, update: int) -> Metrics:
        config, policy = self._config, self._learner
        risen = update / min(self._updates, _FIRST_UPDATES)
        wanted, slopes, metrics = self._slopes(min(1, risen / _CRITIC_TRUSTED))
        # One chaotic episode must not decide the update.
        lengths = torch.linalg.vector_norm(slopes * policy.commands.scale, dim=(0, 2), keepdim=True)
        slopes *= (_LARGEST_SLOPE * lengths.quantile(0.75) / (lengths + 1e-20)).clamp(max=1)
        # A clipped command has no gradient, so it is pulled back to its bound.
        beyond = policy.commands.rescale(
            wanted - wanted.clamp(policy.action_low, policy.action_high)
        )
        loss = (wanted * slopes).sum() + _BEYOND_BOUNDS_WEIGHT * beyond.square().mean()
        if self._shown and config.cloning_weight:
            rows = random_rows(len(self._shown[0]), (_BATCH,), self._generator)
            loss += config.cloning_weight * policy.cloning_loss(*(x[rows] for x in self._shown))

        self._optimiser.zero_grad()
        with large_products():
            loss.backward()
        nn.utils.clip_grad_norm_(policy.parameters(), 1.0, foreach=True)
        share = self._pace * min(risen / _WARM_UP + 0.1, 1, 1.5 * (1 - update / self._updates))
        self._optimiser.param_groups[0]["lr"] = config.learning_rate * share
        self._optimiser.step()
        # Small steps need no averaging, which would only lag behind them.
        average_into(self.policy, policy, self._averaging * share)
        return metrics

    def note_score(self, score: float) -> None:
        """Take the score of the start or a checkpoint, which is 1 minus its cost.

        Training goes back to the best one after a setback, and stops once the scores have levelled.
        """
        if score > self._best_score:
            self._best_score = score
            self._best.load_state_dict(self.policy.state_dict())
        self._must_go_back = not self._best_score - score <= _SETBACK * abs(1 - self._best_score)
        if self._iteration:  # Only checkpoints count towards a level score.
            self._scores.append(score)
        if has_plateaued(self._scores, self._patience, _GOOD_ENOUGH, _LEAST_GAIN * (1 - score)):
            self.last_iteration = self._iteration

    def _go_back(self) -> None:
        for net in (self.policy, self._learner):
            net.load_state_dict(self._best.state_dict())
        self._must_go_back, self._pace = False, _SHRINKING * self._pace

    def steps(self) -> Iterator[Metrics]:
        while self._iteration < self.last_iteration:
            if self._must_go_back:
                self._go_back()
            done = self._iteration * self._inner_steps
            with single_threaded():  # Its products are too small to share.
                found = [self._improve(done + x) for x in range(self._inner_steps)]
            self._iteration += 1
            yield {"step": self._iteration, **{k: fmean(x[k] for x in found) for k in found[0]}}
