"""What is known about a control problem without running it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from .centring import NO_CENTRING, Centring
from .files import read_record, write_record
from .types import Transitions
from .window import Window


@dataclass(frozen=True)
class HealthyRange:
    """The episode goes on while these observation columns stay strictly inside (low, high)."""

    columns: slice
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def of(cls, columns: slice, low: float | None, high: float | None) -> Self:
        return cls(columns, -math.inf if low is None else low, math.inf if high is None else high)

    def record(self) -> list[Any]:
        bounds = (bound if math.isfinite(bound) else None for bound in (self.low, self.high))
        return [self.columns.start, self.columns.stop, *bounds]


@dataclass(frozen=True)
class Task:
    name: str
    env_id: str  # what makes its simulator: a Gymnasium id, or `module:name`
    observation_size: int
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    horizon: int
    healthy: tuple[HealthyRange, ...] = ()
    # The task's reward as far as observations show it. It is logged and never learned from.
    estimate_reward: Callable[[Transitions], Tensor] | None = None
    # A further rule besides `healthy`. It maps (N, O) to (N,), and is true where an episode ends.
    ends: Callable[[Tensor], Tensor] | None = None
    has_simulator: bool = True
    kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    # Set for discrete actions. They are then one-hot rows, and column i means first_action + i.
    first_action: int | None = None
    # A dict observation's keys in the order of their columns, with their widths.
    observation_parts: Mapping[str, int] = field(default_factory=dict, hash=False)
    # (height, width, channels), if an observation is a picture's pixels in a row.
    image_shape: tuple[int, ...] = ()
    action_parts: Mapping[str, int] = field(default_factory=dict, hash=False)
    period: float | None = None  # seconds from one step to the next
    window: Window | None = None  # None if an observation is the state, and all of it is predicted
    choices: tuple[int, ...] = ()  # the discrete actions, if they are not consecutive numbers
    familiarity: nn.Module | None = None  # every policy for this task gets a copy
    guard: Mapping[str, Any] = field(default_factory=dict, hash=False)  # the guard's limits
    centring: Centring = NO_CENTRING  # from true observations to those that the pipeline holds
    # The lowest and the highest true value of each observation column in the data.
    training_range: tuple[tuple[float, ...], ...] = ()
    # The bounds that the simulator declares, in the same form. They only serve to check data.
    observation_bounds: tuple[tuple[float, ...], ...] = field(default=(), compare=False)

    @property
    def state_layout(self) -> Window:
        return self.window or Window(self.observation_size, self.action_size)

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    @property
    def is_discrete(self) -> bool:
        return self.first_action is not None

    @property
    def discrete_actions(self) -> list[int]:
        """List them in the order of their one-hot columns. Continuous actions give none."""
        if (first := self.first_action) is None:
            return []
        return list(self.choices or range(first, first + self.action_size))

    def action_bounds(self, device: torch.device | str = "cpu") -> tuple[Tensor, Tensor]:
        low, high = torch.tensor([self.action_low, self.action_high], device=device)
        return low, high

    def healthy_box(self, device: torch.device | str = "cpu") -> tuple[Tensor, Tensor]:
        """The lowest and the highest healthy value of each column, as the pipeline holds them."""
        box = torch.tensor([[-math.inf], [math.inf]]).double().repeat(1, self.observation_size)
        for rule in self.healthy:
            box[0, rule.columns].clamp_(min=rule.low)
            box[1, rule.columns].clamp_(max=rule.high)
        low, high = self.centring.centred(box).float().to(device)
        return low, high

    def terminated(self, observations: Tensor) -> Tensor:
        """(..., O) -> (...) bool. Bounds and a user's function see true values; a classifier sees
        the centred ones that it learned from.
        """
        true = self.centring.restored(observations)
        alive = torch.ones_like(observations[..., 0], dtype=torch.bool)
        for rule in self.healthy:
            values = true[..., rule.columns]
            alive &= ((values > rule.low) & (values < rule.high)).all(-1)
        if self.ends:
            seen = observations if isinstance(self.ends, nn.Module) else true
            alive &= ~self.ends(seen.reshape(-1, self.observation_size)).view_as(alive)
        return ~alive

    def record(self) -> dict[str, Any]:
        """Return the task as plain data, without its functions: a stored file holds no code."""
        unstored = "estimate_reward", "ends", "familiarity", "observation_bounds"
        record = {x.name: getattr(self, x.name) for x in fields(self) if x.name not in unstored}
        record["healthy"] = [rule.record() for rule in self.healthy]
        record["window"] = self.window and self.window.record()
        record["centring"] = self.centring.record()
        optional = "action_parts", "period", "window", "choices", "centring", "training_range"
        return {key: x for key, x in record.items() if x or key not in (*optional, "guard")}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {
            key: tuple(x) if isinstance(x, list) else x for key, x in record.items()
        }
        values["healthy"] = tuple(HealthyRange.of(slice(*x[:2]), *x[2:]) for x in record["healthy"])
        if "window" in record:
            values["window"] = Window.from_record(record["window"])
        values["centring"] = Centring.from_record(record.get("centring", {}))
        values["training_range"] = tuple(map(tuple, record.get("training_range", ())))
        return cls(**values)

    def save(self, path: Path) -> None:
        write_record(path, self.record())

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_record(read_record(path))
