"""A dynamics model and a termination rule as a `BatchEnv`."""

import math

import torch
from torch import Tensor

from ..core.protocols import Dynamics
from ..core.seeds import random_rows
from ..core.state import Stateful
from ..core.task import Task
from ..core.types import Demonstrations, Step, Transitions
from .config import ImaginationConfig
from .history import as_keyword, history_of

_NOISE_RISE = 0.004  # per step in which nothing falls
_EARLY_STEPS = 50


class ModelEnv(Stateful):
    """One member plays each episode, in turn. No step reads a value back from the device."""

    state_fields = (
        "observations",
        "noise",
        "_members",
        "_episode_steps",
        "_limits",
        "_past",
        "_generator",
    )

    def __init__(
        self,
        model: Dynamics,
        threshold: float,
        task: Task,
        offline: Transitions,
        expert: Demonstrations | Transitions,
        config: ImaginationConfig,
        generator: torch.Generator,
    ):
        self._model, self._threshold, self._task = model, threshold, task
        self._config, self._generator = config, generator
        self._bounds = task.action_bounds(generator.device)
        self._first_states = offline.observations[offline.early_rows(1)]
        if config.early_starts:
            self._early_states = offline.observations[offline.early_rows(_EARLY_STEPS)]
        self._expert_states = expert.observations
        self._norm_limit = 2 * max(
            float(x.observations.norm(dim=1).max()) for x in (offline, expert)
        )
        self._slots = torch.arange(config.episodes, device=generator.device)
        self._members = self._slots % model.members
        self._episode_steps = torch.zeros_like(self._slots)
        # First episodes are cut at random, or all would restart in the same update for ever.
        self._limits = 1 + random_rows(config.horizon, (config.episodes,), generator)
        self.observations = self._draw_starts()
        self._history = history_of(model)
        self._past = self._history.unknown(self.observations)
        first_noise = 0.0 if config.fall_rate else config.noise
        self.noise = torch.tensor(first_noise, device=generator.device)

    def _draw_starts(self) -> Tensor:
        count, generator = self._config.episodes, self._generator
        first, expert = (
            states[random_rows(len(states), (count,), generator)]
            for states in (self._first_states, self._expert_states)
        )
        draws = torch.rand(count, 1, generator=generator, device=generator.device)
        if share := self._config.early_starts * (1 - self._config.expert_starts):
            early = self._early_states[random_rows(len(self._early_states), (count,), generator)]
            first = torch.where(draws >= 1 - share, early, first)
        return torch.where(draws < self._config.expert_starts, expert, first)

    def _draw_noise(self, predictions: Tensor) -> Tensor:
        """Gaussian with the members' covariance, so the state moves only in ways they propose."""
        members, count, _ = predictions.shape
        weights = torch.randn(
            members, count, 1, generator=self._generator, device=predictions.device
        )
        mixed = ((predictions - predictions.mean(0)) * weights).sum(0)
        return mixed * (self.noise / math.sqrt(members - 1))

    def _adapt_noise(self, terminated: Tensor) -> None:
        """Noise that no policy can withstand would teach it to crouch instead of imitating."""
        if self._config.fall_rate:
            slack = 1 - terminated.float().mean() / self._config.fall_rate
            self.noise = (self.noise + _NOISE_RISE * slack).clamp(0, self._config.noise)

    def _imagine(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Next observations, rewards and disagreement."""
        predictions, disagreement = self._model.predict(
            self.observations, actions, **as_keyword(self._past)
        )
        successors = predictions[self._members, self._slots]
        if self._config.noise:
            successors = self._model.saturate(successors + self._draw_noise(predictions))
        return successors, torch.zeros_like(disagreement), disagreement

    def step(self, actions: Tensor) -> Step:
        actions = actions.clamp(*self._bounds)
        successors, rewards, disagreement = self._imagine(actions)
        # Written so that NaN counts as diverged. The last sound state stands in for the successor.
        diverged = ~(successors.norm(dim=1) <= self._norm_limit)
        terminated = self._task.terminated(successors)
        successors = torch.where(diverged[:, None], self.observations, successors)
        episode_steps = self._episode_steps + 1
        most = self._config.max_uncertainty
        step = Step(
            observations=self.observations,
            actions=actions,
            next_observations=successors,
            terminated=terminated,
            truncated=(diverged | (episode_steps >= self._limits)) & ~terminated,
            rewards=rewards,
            uncertainty=(disagreement / self._threshold).nan_to_num(most).clamp(max=most),
            diverged=diverged,
            episode_steps=episode_steps,
        )
        self._adapt_noise(terminated)
        ended = step.ended
        past = self._history.after(self._past, successors - self.observations, actions)
        self._past = past.masked_fill(ended[:, None], 0)
        self.observations = torch.where(ended[:, None], self._draw_starts(), successors)
        self._members = (self._members + ended) % self._model.members
        self._episode_steps = episode_steps.masked_fill(ended, 0)
        self._limits = self._limits.masked_fill(ended, self._config.horizon)
        return step
