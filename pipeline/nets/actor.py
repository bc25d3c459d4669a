"""What every stored policy has: its own normaliser and action space, so that weights alone act."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from ..core.centring import Centring
from ..core.task import Task
from ..core.window import Window
from .familiarity import Familiarity
from .mlp import MLP, Activation
from .normaliser import Normaliser
from .trunk import Trunk
from .weights import StoredModule


class Actor(StoredModule, ABC):
    """Observations -> standardised inputs -> the trunk's features -> an MLP's outputs."""

    activation: ClassVar[Activation] = "tanh"
    outputs_per_action: ClassVar[int] = 1

    def __init__(
        self,
        observation_size: int,
        action_size: int,
        hidden: Sequence[int],
        generator: torch.Generator,
        observation_parts: Mapping[str, int] | None = None,
        trunk: Mapping[str, Any] | None = None,
        raw_inputs: bool = False,
        **config: Any,
    ):
        config |= {"raw_inputs": True} if raw_inputs else {}
        optional = {"observation_parts": observation_parts, "trunk": trunk}
        super().__init__(
            observation_size=observation_size,
            action_size=action_size,
            hidden=list(hidden),
            **config,
            **{key: dict(x) for key, x in optional.items() if x},
        )
        self.normaliser = Normaliser(observation_size)
        self.familiarity = Familiarity(**config["familiarity"]) if "familiarity" in config else None
        self.trunk = Trunk(observation_size, generator, **(trunk or {}))
        self.memory = self.trunk.memory
        sizes = [self.trunk.width, *hidden, self.outputs_per_action * action_size]
        self.net = MLP(sizes, self.activation, generator, output_gain=0.01, exact_outputs=True)

    @classmethod
    def for_task(
        cls, task: Task, hidden: Sequence[int], generator: torch.Generator, **config: Any
    ) -> Self:
        known = {
            "action_parts": dict(task.action_parts),
            "period": task.period,
            "choices": list(task.choices),
            "window": task.window and task.window.record(),
            "familiarity": task.familiarity and task.familiarity.config,
            "guard": dict(task.guard),
            "centring": task.centring.record(),
            "training_range": [list(x) for x in task.training_range],
        }
        config |= {key: x for key, x in known.items() if x}
        sizes = task.state_layout.state_size, task.action_size
        policy = cls(*sizes, hidden, generator, task.observation_parts, **config)
        if policy.familiarity and task.familiarity:
            policy.familiarity.load_state_dict(task.familiarity.state_dict())
        return policy

    @property
    def window(self) -> Window:
        """The window whose states this policy takes as observations. A `Controller` builds them."""
        if "window" in self.config:
            return Window.from_record(self.config["window"])
        return Window(self.config["observation_size"], self.config["action_size"])

    @property
    def centring(self) -> Centring:
        """The centring that the `Controller` applies to observations before the window."""
        return Centring.from_record(self.config.get("centring", {}))

    @property
    def choices(self) -> list[int]:
        """The discrete actions, in the order of its outputs. Empty if actions are continuous."""
        if (first := self.config.get("first_action")) is None:
            return []
        return list(self.config.get("choices") or range(first, first + self.config["action_size"]))

    @property
    def samples(self) -> bool:
        """Whether the `Controller` draws its actions, unless it is told otherwise."""
        return bool(self.config.get("delivery", {}).get("sample"))

    def inputs(self, observations: Tensor) -> Tensor:
        if "raw_inputs" in self.config:  # Raw inputs may be of any size, so they are not clipped.
            return observations
        return self.normaliser.clipped(observations)

    def features(self, observations: Tensor, state: Tensor | None = None) -> Tensor:
        features: Tensor = self.trunk(self.inputs(observations), state)
        return features

    def outputs(self, observations: Tensor) -> Tensor:
        outputs: Tensor = self.net(self.features(observations))
        return outputs

    def forward(self, observations: Tensor) -> Tensor:
        """Greedy actions, as the real system takes them."""
        return self.command(self.features(observations))

    @abstractmethod
    def command(self, features: Tensor) -> Tensor:
        """Return the greedy actions for these features, as the real system takes them."""

    @abstractmethod
    def choose(self, features: Tensor, generator: torch.Generator | None) -> Tensor:
        """Return actions in the pipeline's form. Samples stay unclipped, as learners need."""

    @torch.no_grad()
    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        features = self.features(observations, state)
        return self.choose(features, generator), features if self.memory else state

    def respond(self, states: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return greedy commands and the policy's next state, with their gradients."""
        features = self.features(states, state)
        return self.command(features), features if self.memory else features[..., :0]

    @property
    def kept(self) -> int:
        """The width of what `propose` keeps from one step to the next."""
        return self.memory

    @property
    def max_moves(self) -> Tensor | None:
        """The most that it lets each command change in one step, if it has such a limit."""
        return None

    def propose(self, states: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
        """Act like `respond`, but leave the last command and move limits to the `Controller`."""
        return self.respond(states, kept)

    def with_last_action(self, actions: Tensor, has_begun: Tensor, state: Tensor) -> Tensor:
        """Return the policy's state as if the system had been given these actions instead."""
        return state

    def to_units(self, actions: Tensor) -> Tensor:
        """Convert actions to the units of the policy's distribution."""
        return actions


class BoundedActor(Actor, ABC):
    """A policy for continuous actions. It works in units where their bounds are -1 and 1."""

    action_low: Tensor
    action_high: Tensor

    def __init__(self, observation_size: int, action_size: int, *rest: Any, **config: Any):
        super().__init__(observation_size, action_size, *rest, **config)
        self.register_buffer("action_low", -torch.ones(action_size))
        self.register_buffer("action_high", torch.ones(action_size))

    @classmethod
    def for_task(
        cls, task: Task, hidden: Sequence[int], generator: torch.Generator, **config: Any
    ) -> Self:
        policy = super().for_task(task, hidden, generator, **config)
        policy.action_low, policy.action_high = (x.clone() for x in task.action_bounds())
        return policy

    def to_units(self, actions: Tensor) -> Tensor:
        return 2 * (actions - self.action_low) / (self.action_high - self.action_low) - 1

    def from_units(self, units: Tensor) -> Tensor:
        return self.action_low.lerp(self.action_high, (units + 1) / 2)
