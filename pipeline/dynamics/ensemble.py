"""Deterministic dynamics models, stacked so that all members run in one batched matmul."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from ..core.statistics import Statistics
from ..core.types import Demonstrations, Transitions, thinned
from ..core.window import Window
from ..maths.kernels import largest_pairwise_distance
from ..maths.linear import ridge
from ..nets.mlp import MLP, Activation
from ..nets.normaliser import Normaliser
from ..nets.weights import StoredModule
from .config import EnsembleConfig
from .history import History

Predictor = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]
_LINEAR_ROWS, _NOISE_ROWS = 50_000, 8192
_RIDGES, _LARGEST_AMPLIFICATION = (1e-7, 1e-5, 1e-4, 1e-3), 2.5
_STD_PER_MEDIAN = 1.4826  # of a Gaussian's absolute values


def sensor_limits(statistics: Statistics) -> tuple[Tensor, Tensor]:
    floor = torch.tensor([-math.inf if x is None else x for x in statistics.floor])
    return floor, torch.tensor([math.inf if x is None else x for x in statistics.ceiling])


def _calm_weights(inputs: Tensor, changes: Tensor, spreads: Tensor) -> Tensor:
    """Fit a linear model with the weakest ridge under which no column amplifies errors much.

    Similar inputs, such as a speed and its averages, can take large weights that cancel on the
    recordings. In a free run they no longer cancel, and the model diverges.
    """
    for penalty in _RIDGES:
        weights = ridge(inputs, changes, penalty)[0].float()
        if (weights.norm(dim=0) <= _LARGEST_AMPLIFICATION * spreads).all():
            break
    return weights


class Ensemble(StoredModule):
    """Each member maps (s, a), and perhaps their past, to the standardised change s' - s.

    With a `window` it takes that window's states, and still predicts observations. If they have a
    past, the members only add to a linear model, which small or noisy logs cannot overfit.
    """

    kind = "dynamics_ensemble"
    floor: Tensor
    ceiling: Tensor
    input_low: Tensor  # These are finite only in some models that release 0.1.0 stored.
    input_high: Tensor
    linear_weights: Tensor
    sensor_noise: Tensor  # (O,): the std of what cannot be predicted. Only with a past.

    def __init__(
        self,
        observation_size: int,
        action_size: int,
        members: int,
        hidden: Sequence[int],
        activation: Activation,
        generator: torch.Generator,
        held_out: int = 0,
        mixed_precision: bool = False,
        outputs: int | None = None,  # for a subclass, whose first ones are the change
        history: int = 0,
        window: Mapping[str, Any] | None = None,
        linear: bool = False,
    ):
        super().__init__(
            observation_size=observation_size,
            action_size=action_size,
            members=members,
            hidden=list(hidden),
            activation=activation,
            **({"held_out": held_out} if held_out else {}),
            **({"mixed_precision": True} if mixed_precision else {}),
            **({"history": history} if history else {}),
            **({"window": dict(window)} if window else {}),
            **({"linear": True} if linear else {}),
        )
        self.window = (
            Window.from_record(window) if window else Window(observation_size, action_size)
        )
        state_size = self.window.state_size
        self.has_linear_part = linear or bool(self.window.steps)
        self.observations = Normaliser(state_size)
        self.actions = Normaliser(action_size)
        self.changes = Normaliser(observation_size)
        sizes = [
            (1 + history) * (state_size + action_size),
            *hidden,
            outputs or observation_size,
        ]
        stack = partial(MLP, sizes, activation, generator, mixed_precision=mixed_precision)
        self.net = stack(members)
        self.held_out_net = stack(held_out) if held_out else None
        limits = ("floor", "ceiling", observation_size), ("input_low", "input_high", state_size)
        for low, high, size in limits:
            self.register_buffer(low, torch.full((size,), -math.inf))
            self.register_buffer(high, torch.full((size,), math.inf))
        if self.has_linear_part:
            self.register_buffer("linear_weights", torch.zeros(sizes[0], observation_size))
            self.register_buffer("sensor_noise", torch.zeros(observation_size))

    @classmethod
    def for_data(
        cls,
        statistics: Statistics,
        config: EnsembleConfig,
        generator: torch.Generator,
        window: Window | None = None,
    ) -> Self:
        model = cls(
            len(statistics.changes.mean),
            len(statistics.actions.mean),
            config.members,
            config.hidden,
            config.activation,
            generator,
            mixed_precision=config.mixed_precision,
            history=config.history or 0,
            window=window.record() if window else None,
            linear=config.linear,
        )
        for name in ("observations", "actions", "changes"):
            setattr(model, name, Normaliser.from_moments(getattr(statistics, name), config.spread))
        if config.saturate:
            model.floor, model.ceiling = sensor_limits(statistics)
        return model

    @property
    def members(self) -> int:
        return int(self.config["members"])

    @property
    def history(self) -> History:
        return History(self.config.get("history", 0), self.changes, self.actions)

    def hold_out(self, count: int, order: Tensor | slice = slice(None)) -> Self:
        """Copy the model, with its members in `order` and the last `count` of them held out."""
        kept, weights = self.members - count, self.state_dict()
        for name, stack in self.net.state_dict().items():
            weights[f"net.{name}"] = stack[order][:kept]
            if count:
                weights[f"held_out_net.{name}"] = stack[order][kept:]
        return self._with(weights, kept, count)

    def reunited(self) -> Self:
        """Copy the model with its held-out members after the others, so that all can be trained."""
        weights, count = self.state_dict(), self.config.get("held_out", 0)
        for name in self.net.state_dict() if count else ():
            weights[f"net.{name}"] = torch.cat(
                [weights[f"net.{name}"], weights.pop(f"held_out_net.{name}")]
            )
        return self._with(weights, self.members + count, 0)

    def _with(self, weights: dict[str, Tensor], members: int, held_out: int) -> Self:
        config: dict[str, Any] = self.config | {"members": members, "held_out": held_out}
        model = type(self)(**config, generator=torch.Generator()).to(self.floor.device)
        model.load_state_dict(weights)
        return model

    def inputs(self, observations: Tensor, actions: Tensor, past: Tensor | None = None) -> Tensor:
        past = self.history.unknown(observations) if past is None else past
        return torch.cat([self.observations(observations), self.actions(actions), past], -1)

    def recorded_changes(self, steps: Transitions | Demonstrations) -> Tensor:
        """Return each step's change in the observation. The inputs' changes count as 0."""
        window = self.window
        changes = window.change(
            *map(window.observations, (steps.observations, steps.next_observations))
        )
        return window.with_inputs(changes, changes.new_zeros(len(window.inputs)))

    def linear_changes(self, inputs: Tensor) -> Tensor:
        return inputs @ self.linear_weights if self.has_linear_part else inputs.new_zeros(())

    def residuals(self, steps: Transitions | Demonstrations) -> Tensor:
        """Return the changes less the linear part's prediction. The members learn these."""
        changes = self.recorded_changes(steps)
        if not self.has_linear_part:
            return changes
        return changes - self.linear_changes(self.inputs(steps.observations, steps.actions))

    def fit_linear_part(self, train: Transitions, shown: Demonstrations | None = None) -> None:
        """Fit the linear part. Expert steps can show an action's effect where feedback hides it."""
        if self.has_linear_part:
            steps = thinned(train, _LINEAR_ROWS)
            if shown:
                steps = Transitions.concatenate(
                    [steps, thinned(shown, _LINEAR_ROWS).as_transitions()]
                )
            inputs = self.inputs(steps.observations, steps.actions)
            spreads = self.observations.scale[: len(self.floor)]
            self.linear_weights = _calm_weights(inputs, self.recorded_changes(steps), spreads)
            self.changes.blend(self.residuals(steps), weight=1)

    def measure_sensor_noise(self, holdout: Transitions) -> None:
        """Estimate the sensor noise from the median error, which a rare jolt does not affect."""
        if self.has_linear_part:
            steps, window = thinned(holdout, _NOISE_ROWS), self.window
            predicted = self.advance(steps.observations, steps.actions).mean(0)
            misses = window.change(predicted, window.observations(steps.next_observations))
            self.sensor_noise = misses.abs().median(0).values * _STD_PER_MEDIAN

    def saturate(self, observations: Tensor) -> Tensor:
        return observations.clamp(self.floor, self.ceiling)

    @torch.no_grad()
    def advance(
        self,
        observations: Tensor,
        actions: Tensor,
        net: MLP | None = None,
        past: Tensor | None = None,
    ) -> Tensor:
        """Predict (M, N, O) next observations from shared (N, .) or per-member (M, N, .) rows."""
        net, inputs = net or self.net, self.clipped_inputs(observations, actions, past)
        outputs = net(inputs.expand(len(net.biases[0]), -1, -1))[..., : len(self.floor)]
        return self.successors(observations, inputs, outputs)

    def clipped_inputs(self, observations: Tensor, actions: Tensor, past: Tensor | None) -> Tensor:
        return self.inputs(observations.clamp(self.input_low, self.input_high), actions, past)

    def successors(self, observations: Tensor, inputs: Tensor, outputs: Tensor) -> Tensor:
        """Turn the members' outputs into next observations."""
        changes = self.changes.invert(outputs)
        if self.has_linear_part:
            changes += self.linear_changes(inputs)
        return self.saturate(self.window.observations(observations) + changes)

    def predictor(
        self, net: MLP, is_predicted: Tensor, largest: float, is_averaged: bool = False
    ) -> Predictor:
        """Make a step function for long rollouts, with its constants worked out once.

        It shares (B, .) rows among the members, and gives their changes, inputs and outputs.
        If it is averaged, the changes are the mean of all members instead.
        """
        members, size = len(net.biases[0]), len(self.floor)
        past = self.history.unknown(self.floor)
        centre = torch.cat([self.observations.centre, self.actions.centre, past])
        factor = torch.cat(
            [x.rescale(torch.ones_like(x.scale)) for x in (self.observations, self.actions)]
        )
        factor = torch.cat([factor, past + 1])
        mean, scale = self.changes.centre * is_predicted, self.changes.scale * is_predicted
        linear = self.linear_weights * is_predicted if self.has_linear_part else None
        has_limits = bool(self.input_low.isfinite().any())

        def predict(states: Tensor, actions: Tensor, past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            states = states.clamp(self.input_low, self.input_high) if has_limits else states
            rows = (torch.cat([states, actions, past], -1) - centre) * factor
            inputs = rows.view(members, -1, len(centre))
            outputs = net(rows.expand(members, -1, -1) if is_averaged else inputs)
            outputs = outputs if outputs.shape[-1] == size else outputs[..., :size]
            played = outputs.mean(0) if is_averaged else outputs.view(-1, size)
            if is_averaged:
                outputs = outputs.unflatten(1, (members, -1)).diagonal().movedim(-1, 0)
            changes = mean.addcmul(played.clamp(-largest, largest), scale)
            return changes if linear is None else changes.addmm(rows, linear), inputs, outputs

        return predict

    def predict(
        self, observations: Tensor, actions: Tensor, past: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Next observations (M, N, O), and their disagreement (N,) in standardised units."""
        successors = self.advance(observations, actions, past=past)
        return successors, self.disagreement(observations, successors)

    def disagreement(self, observations: Tensor, successors: Tensor) -> Tensor:
        changes = self.changes.rescale(successors - self.window.observations(observations))
        return largest_pairwise_distance(changes)


class HeldOutDynamics:
    """Predicts with the held-out members. The others come after, and give the disagreement."""

    def __init__(self, model: Ensemble):
        self._model, self.saturate, self.history = model, model.saturate, model.history
        self.members = int(model.config["held_out"])
        self.sensor_noise = getattr(model, "sensor_noise", None)
        self._net = model.reunited().net
        for stack in self._net.parameters():
            stack.data = stack.data.roll(self.members, 0)

    def predict(
        self, observations: Tensor, actions: Tensor, past: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        successors = self._model.advance(observations, actions, self._net, past)
        return successors, self._model.disagreement(observations, successors[self.members :])
