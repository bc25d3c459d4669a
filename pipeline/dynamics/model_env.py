"""A dynamics model and a termination rule as a `BatchEnv`."""

import math
from collections.abc import Callable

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
    """The members play episodes in turn, or their mean plays. No step waits for the device.

    Its observations are the task's states. Inputs follow the recording from where an episode began.
    `further_starts` are steps, with the share of episodes that start at one of them.
    """

    state_fields = (
        "observations",
        "noise",
        "_members",
        "_episode_steps",
        "_limits",
        "_past",
        "_rows",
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
        further_starts: tuple[Transitions, float] | None = None,
    ):
        self._model, self._threshold, self._task = model, threshold, task
        self._config, self._generator = config, generator
        self._bounds = task.action_bounds(generator.device)
        self._window, self._sensor_noise = task.state_layout, getattr(model, "sensor_noise", None)
        self._logged_states, self._expert_states = offline.observations, expert.observations
        self._first_rows = offline.early_rows(1)
        if config.early_starts:
            self._early_rows = offline.early_rows(_EARLY_STEPS)
        further, self._further_share = further_starts or (offline[:0], 0.0)
        self._further_states = further.observations
        self._inputs = torch.cat(
            [self._window.inputs_of(x.observations) for x in (offline, expert, further)]
        )
        self._norm_limit = 2 * max(
            float(x.observations.norm(dim=1).max()) for x in (offline, expert)
        )
        self._slots = torch.arange(config.episodes, device=generator.device)
        self._members = self._slots % model.members
        self._episode_steps = torch.zeros_like(self._slots)
        # First episodes are cut at random, or all would restart in the same update for ever.
        self._limits = 1 + random_rows(config.horizon, (config.episodes,), generator)
        self.observations, self._rows = self._draw_starts()
        self._history = history_of(model)
        self._past = self._history.unknown(self.observations)
        # (K, O), added to the steps in turn. A policy must then hold its course against a bias.
        self.drifts: Tensor | None = None
        # An episode that reaches its goal is cut short, so that it loses nothing by ending.
        self.succeeds: Callable[[Tensor], Tensor] | None = None
        first_noise = 0.0 if config.fall_rate else config.noise
        self.noise = torch.tensor(first_noise, device=generator.device)

    def _draw_starts(self) -> tuple[Tensor, Tensor]:
        """Draw starting states, and their rows in the joined logs, expert and further starts."""
        count, generator = self._config.episodes, self._generator
        logged = self._first_rows[random_rows(len(self._first_rows), (count,), generator)]
        shown = random_rows(len(self._expert_states), (count,), generator)
        draws = torch.rand(count, generator=generator, device=generator.device)
        if share := self._config.early_starts * (1 - self._config.expert_starts):
            early = self._early_rows[random_rows(len(self._early_rows), (count,), generator)]
            logged = torch.where(draws >= 1 - share, early, logged)
        is_expert = draws < self._config.expert_starts
        states = torch.where(
            is_expert[:, None], self._expert_states[shown], self._logged_states[logged]
        )
        rows = torch.where(is_expert, len(self._logged_states) + shown, logged)
        if not self._further_share:
            return states, rows
        further = random_rows(len(self._further_states), (count,), generator)
        draws = torch.rand(count, generator=generator, device=generator.device)
        is_further = draws < self._further_share
        return (
            torch.where(is_further[:, None], self._further_states[further], states),
            torch.where(is_further, len(self._inputs) - len(self._further_states) + further, rows),
        )

    def detach(self) -> None:
        """Keep the gradients of later steps from reaching earlier ones."""
        self.observations, self._past = self.observations.detach(), self._past.detach()

    def _draw_noise(self, predictions: Tensor) -> Tensor:
        """Draw noise with the members' covariance, so states move only in ways they propose."""
        members, count, _ = predictions.shape
        weights = torch.randn(
            members, count, 1, generator=self._generator, device=predictions.device
        )
        mixed = ((predictions - predictions.mean(0)) * weights).sum(0)
        return mixed * (self.noise / math.sqrt(members - 1))

    def _adapt_noise(self, terminated: Tensor) -> None:
        """Raise the noise while falls are rare. Too much would teach the policy to crouch."""
        if self._config.fall_rate:
            slack = 1 - terminated.float().mean() / self._config.fall_rate
            self.noise = (self.noise + _NOISE_RISE * slack).clamp(0, self._config.noise)

    def _imagine(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the next observations, the rewards and the members' disagreement."""
        predictions, disagreement = self._model.predict(
            self.observations, actions, **as_keyword(self._past)
        )
        if self._config.averaged:
            successors = predictions[: self._model.members].mean(0)
        else:
            successors = predictions[self._members, self._slots]
        if self._config.noise:
            successors = self._model.saturate(successors + self._draw_noise(predictions))
        if self.drifts is not None:
            places = (
                self._slots * len(self.drifts) // len(self._slots) + self._episode_steps
            ) % len(self.drifts)
            successors = self._model.saturate(successors + self.drifts[places])
        if self._sensor_noise is not None:  # The policy must learn to cope with real noise.
            draws = torch.randn(successors.shape, generator=self._generator, device=actions.device)
            successors = self._model.saturate(successors.addcmul(draws, self._sensor_noise))
        return successors, torch.zeros_like(disagreement), disagreement

    def step(self, actions: Tensor) -> Step:
        window, self._rows = self._window, (self._rows + 1) % len(self._inputs)
        actions = window.limited(self.observations, actions).clamp(*self._bounds)
        observed, rewards, disagreement = self._imagine(actions)
        observed = window.wrapped(window.with_inputs(observed, self._inputs[self._rows]))
        successors = window.after(self.observations, actions, observed)
        # Written so that NaN counts as diverged. The last sound state stands in for the successor.
        diverged = ~(successors.norm(dim=1) <= self._norm_limit)
        terminated = self._task.terminated(observed)
        successors = torch.where(diverged[:, None], self.observations, successors)
        episode_steps = self._episode_steps + 1
        is_cut = diverged | (episode_steps >= self._limits)
        is_cut = is_cut | self.succeeds(observed) if self.succeeds else is_cut
        most = self._config.max_uncertainty
        step = Step(
            observations=self.observations,
            actions=actions,
            next_observations=successors,
            terminated=terminated,
            truncated=is_cut & ~terminated,
            rewards=rewards,
            uncertainty=(disagreement / self._threshold).nan_to_num(most).clamp(max=most),
            diverged=diverged,
            episode_steps=episode_steps,
        )
        self._adapt_noise(terminated)
        ended = step.ended
        past = self._history.after(self._past, successors - self.observations, actions)
        self._past = past.masked_fill(ended[:, None], 0)
        starts, rows = self._draw_starts()
        self.observations = torch.where(ended[:, None], starts, successors)
        self._rows = torch.where(ended, rows, self._rows)
        self._members = (self._members + ended) % self._model.members
        self._episode_steps = episode_steps.masked_fill(ended, 0)
        self._limits = self._limits.masked_fill(ended, self._config.horizon)
        return step
