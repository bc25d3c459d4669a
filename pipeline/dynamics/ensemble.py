"""Deterministic dynamics models, stacked so that all members run in one batched matmul."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from ..core.statistics import Statistics
from ..maths.kernels import largest_pairwise_distance
from ..nets.mlp import MLP, Activation
from ..nets.normaliser import Normaliser
from ..nets.weights import StoredModule
from .config import EnsembleConfig
from .history import History


def sensor_limits(statistics: Statistics) -> tuple[Tensor, Tensor]:
    floor = torch.tensor([-math.inf if x is None else x for x in statistics.floor])
    return floor, torch.tensor([math.inf if x is None else x for x in statistics.ceiling])


class Ensemble(StoredModule):
    """Each member maps (s, a), and perhaps their past, to the standardised change s' - s."""

    kind = "dynamics_ensemble"
    floor: Tensor
    ceiling: Tensor
    input_low: Tensor
    input_high: Tensor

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
        )
        self.observations = Normaliser(observation_size)
        self.actions = Normaliser(action_size)
        self.changes = Normaliser(observation_size)
        sizes = [
            (1 + history) * (observation_size + action_size),
            *hidden,
            outputs or observation_size,
        ]
        stack = partial(MLP, sizes, activation, generator, mixed_precision=mixed_precision)
        self.net = stack(members)
        self.held_out_net = stack(held_out) if held_out else None
        for low, high in (("floor", "ceiling"), ("input_low", "input_high")):
            self.register_buffer(low, torch.full((observation_size,), -math.inf))
            self.register_buffer(high, torch.full((observation_size,), math.inf))

    @classmethod
    def for_data(
        cls, statistics: Statistics, config: EnsembleConfig, generator: torch.Generator
    ) -> Self:
        model = cls(
            len(statistics.observations.mean),
            len(statistics.actions.mean),
            config.members,
            config.hidden,
            config.activation,
            generator,
            mixed_precision=config.mixed_precision,
            history=config.history or 0,
        )
        for name in ("observations", "actions", "changes"):
            setattr(model, name, Normaliser.from_moments(getattr(statistics, name), config.spread))
        if config.saturate:
            model.floor, model.ceiling = sensor_limits(statistics)
        if config.clip_inputs:
            model.input_low = torch.tensor(statistics.usual_low)
            model.input_high = torch.tensor(statistics.usual_high)
        return model

    @property
    def members(self) -> int:
        return int(self.config["members"])

    @property
    def history(self) -> History:
        return History(self.config.get("history", 0), self.changes, self.actions)

    def hold_out(self, count: int, order: Tensor | slice = slice(None)) -> Self:
        """A copy whose last `count` members, in that order, only `HeldOutDynamics` can reach."""
        kept, weights = self.members - count, self.state_dict()
        for name, stack in self.net.state_dict().items():
            weights[f"net.{name}"] = stack[order][:kept]
            if count:
                weights[f"held_out_net.{name}"] = stack[order][kept:]
        config: dict[str, Any] = self.config | {"members": kept, "held_out": count}
        model = type(self)(**config, generator=torch.Generator()).to(self.floor.device)
        model.load_state_dict(weights)
        return model

    def inputs(self, observations: Tensor, actions: Tensor, past: Tensor | None = None) -> Tensor:
        past = self.history.unknown(observations) if past is None else past
        return torch.cat([self.observations(observations), self.actions(actions), past], -1)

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
        """(N, .) rows for all members, or (M, N, .) rows of their own -> (M, N, O)."""
        net = net or self.net
        inputs = self.inputs(observations.clamp(self.input_low, self.input_high), actions, past)
        outputs = net(inputs.expand(len(net.biases[0]), -1, -1))[..., : len(self.floor)]
        return self.saturate(observations + self.changes.invert(outputs))

    def predict(
        self, observations: Tensor, actions: Tensor, past: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Next observations (M, N, O), and their disagreement (N,) in standardised units."""
        successors = self.advance(observations, actions, past=past)
        changes = self.changes.rescale(successors - observations)
        return successors, largest_pairwise_distance(changes)


class HeldOutDynamics:
    """Only held-out members play. The others follow in `predict`, and give the disagreement."""

    def __init__(self, model: Ensemble):
        self._model, self.saturate, self.history = model, model.saturate, model.history
        self.members = int(model.config["held_out"])

    def predict(
        self, observations: Tensor, actions: Tensor, past: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        others, disagreement = self._model.predict(observations, actions, past)
        held_out = self._model.advance(observations, actions, self._model.held_out_net, past)
        return torch.cat([held_out, others]), disagreement
