"""Load a trained policy and step it, with NumPy arrays in and out."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..core.errors import UnderstudyError
from ..core.observations import rows_by_name, table_by_name
from ..core.trail import Trail
from ..core.verdict import Verdict
from ..export.targets import Format, format_of
from ..nets.actor import Actor
from ..nets.controller import Controller
from ..nets.guard import Fault, Mode
from ..nets.stored_actors import read_actor
from ..nets.weights import read_origin
from ..offline.gains import gains, gains_in_words
from ..project import layout
from ..project.console import warn

if TYPE_CHECKING:
    from ..export.description import Description

_MODES = {Mode.BRIDGING: "The guard is bridging a fault", Mode.SAFE: "The safe action applies"}
_FAULTS = {
    Fault.NOT_FINITE: "is not finite",
    Fault.OUT_OF_RANGE: "is far outside the data",
    Fault.JUMPED: "has jumped",
    Fault.STUCK: "is stuck",
    Fault.CONTRADICTS: "contradicts the commands",
    Fault.RECOVERING: "is recovering",
}


class TrainedPolicy:
    """A policy with its guard. It keeps its state from one call of `act` to the next."""

    def __init__(self, net: Actor, verdict: Verdict | None = None, trail: Trail | None = None):
        self._net, self._controller = net, Controller(net)
        self.verdict, self.trail = verdict, trail
        self.observation_size: int = net.window.observation_size
        # For dict observations, these give the keys in the order of the flat row, and their widths.
        self.observation_parts: Mapping[str, int] = net.config.get("observation_parts", {})
        self.action_parts: Mapping[str, int] = net.config.get("action_parts", {})
        described = self._controller.description()
        self.observation_names: list[str] = described["observation_names"]
        self.action_names: list[str] = described["action_names"]
        self.choices = net.choices  # the discrete actions; empty if they are continuous
        self.samples = net.samples  # whether it draws them by default
        # Each is [lowest, highest], with a value for every column; or None.
        self.action_bounds: list[list[float]] | None = described.get("action_bounds")
        self.training_range: list[list[float]] | None = described.get("training_range")
        self.observation_dtype = np.dtype(np.float64 if any(net.centring.origin) else np.float32)
        self.image_shape = tuple(net.config.get("trunk", {}).get("image_shape", ()))
        self.period: float | None = net.config.get("period")  # seconds between calls of `act`
        self.history = net.window.steps  # the earlier steps that it keeps and sees
        self.memory = self._controller.memory  # the width of its state; 0 if it has none
        self.state_layout = self._controller.layout  # the widths of the state's parts
        self.safe_action: list[float] = described["safe_action"]
        # The ONNX model takes each observation column minus this.
        self.observation_origin: list[float] = described["observation_origin"]
        self.reset()

    def reset(self) -> None:
        """Make the policy and its guard forget, as they must before each episode."""
        self._state: torch.Tensor | None = None
        self._has_warned = False
        # `act` sets the guard's mode and then each column's fault. Zeros mean that all is well.
        self.status = np.zeros(1 + self.observation_size, np.int32)

    def _rows(self, observation: Any) -> torch.Tensor:
        if hasattr(observation, "iloc"):
            observation = table_by_name(observation, self.observation_parts)
        elif self.observation_parts and (
            isinstance(observation, Mapping) or self._is_tuple(observation)
        ):
            observation = rows_by_name(observation, self.observation_parts)
        with np.errstate(over="ignore"):
            rows = np.array(observation, self.observation_dtype, ndmin=1)
        if self.image_shape and rows.ndim > 1 and rows.shape[-1] != self.observation_size:
            rows = self._pixels_in_rows(rows)
        if rows.shape[-1] != self.observation_size:
            raise UnderstudyError(
                f"an observation must be {self.observation_size} numbers; got {rows!r}"
            )
        return self._controller.relative(torch.from_numpy(rows))

    def _action_rows(self, action: Any, count: int) -> torch.Tensor:
        values = torch.from_numpy(np.array(action, np.float32))
        if values.numel() != count * len(self.action_names):
            raise UnderstudyError(f"last_action must be what `act` returns; got {action!r}")
        return values.view(count) if self.choices else values.view(count, -1)

    @torch.no_grad()
    def act(
        self, observation: Any, last_action: Any = None, sample: bool | None = None
    ) -> NDArray[Any] | np.int64:
        """Return the action for one observation (a row, dict or picture), or one for each of N.

        Whatever comes in, continuous actions are within their bounds and their rate limit, and
        `status` then says what the guard found. Discrete actions are integers.
        `last_action` is what the system was given a step ago, if another controller gave it.
        `sample` draws a discrete action, or if False takes the likeliest. It overrides `samples`.
        """
        controller, rows = self._controller, self._rows(observation)
        shape, rows = rows.shape[:-1], rows.reshape(-1, self.observation_size)
        if self._state is not None and len(self._state) != len(rows):
            if controller.needs_past:
                raise UnderstudyError("the number of observations changed: call reset() first")
            self.reset()
        state = torch.zeros(len(rows), self.memory) if self._state is None else self._state
        if last_action is not None:
            state = controller.with_last_action(self._action_rows(last_action, len(rows)), state)
        commands, self._state, status = controller.step(rows, state, sample)
        self.status = status.view(*shape, 1 + self.observation_size).numpy().astype(np.int32)
        if not self._has_warned and self.status.any():
            self._has_warned = True
            warnings.warn(f"{self.status_text()} `status` reports later steps.", stacklevel=3)
        actions: NDArray[Any] = commands.view(shape + commands.shape[1:]).numpy()
        return actions[()]

    def status_text(self) -> str:
        """Put the last step's status into words. Of several rows, the worst is described."""
        rows = self.status.reshape(-1, self.status.shape[-1])
        mode, *faults = rows[rows[:, 0].argmax()]
        pairs = zip(self.observation_names, faults, strict=True)
        causes = ", ".join(f"`{name}` {_FAULTS[x]}" for name, x in pairs if x)
        return f"{_MODES[mode]}: {causes}." if causes else "The readings look sound."

    def familiarity(self, observation: Any) -> NDArray[np.float32] | np.float32:
        """Rate it from 0 to 1. Under 0.5, it lies further out than nearly all training data."""
        values: NDArray[np.float32] = self._controller.familiarity(self._rows(observation)).numpy()
        return values[()]

    __call__ = act

    def _pixels_in_rows(self, pictures: NDArray[Any]) -> NDArray[Any]:
        for shape in (self.image_shape, self.image_shape[:2] if self.image_shape[2] == 1 else ()):
            if shape and pictures.shape[-len(shape) :] == shape:
                return pictures.reshape(*pictures.shape[: -len(shape)], -1)
        raise UnderstudyError(f"a picture must have shape {self.image_shape}; got {pictures.shape}")

    def _is_tuple(self, observation: Any) -> bool:
        return isinstance(observation, tuple) and min(self.observation_parts).startswith("_index_")

    def save(self, path: Path | str) -> None:
        """Write safetensors for `load_policy`. The trail and the verdict are inside."""
        self._net.save(Path(path), self.trail, self.verdict)

    def export(
        self,
        path: Path | str,
        format: Format | None = None,
        *,
        familiarity: bool = False,
        sample: bool | None = None,
        allow_untrusted: bool = False,
    ) -> list[Path]:
        """Write it with its guard, in the format that the name implies, and return the files."""
        from ..export.writers import write  # Acting needs no onnx package.

        format = format_of(path := Path(path), format)
        if self.verdict and self.verdict.level == "untrusted" and not allow_untrusted:
            raise UnderstudyError(
                f"this policy is untrusted, so it was not exported.\n{self.verdict}\n"
                "`understudy trial plan` exports it for supervised trials. To export it all the "
                "same, give --allow-untrusted, or allow_untrusted=True in Python"
            )
        return write(self.description(sample), path, format, familiarity)

    @property
    def gains(self) -> dict[str, list[float]] | None:
        """For a linear law, this says what one unit of each term adds to each command."""
        return gains(self._net)

    def review(self) -> str:
        """Say what to check before it runs: its safe action, and a linear law's gains."""
        return "\n".join([*self.description().guard_notes(), *gains_in_words(self._net)])

    def description(self, sample: bool | None = None) -> "Description":
        """Return the description that every export is written from."""
        from ..export.description import Description

        return Description(self._net, self.verdict, self.trail, sample)

    def export_onnx(
        self, path: Path | str, familiarity: bool = False, sample: bool | None = None
    ) -> None:
        """Write it as ONNX, whatever the file's name. An untrusted policy only gets a warning."""
        from ..export.writers import write

        if self.verdict and self.verdict.level == "untrusted":
            warn(f"{path}: this policy is untrusted. Do not run it on hardware unsupervised")
        write(self.description(sample), Path(path), "onnx", familiarity)


def load_policy(path: Path | str = "data/models/policy.safetensors") -> TrainedPolicy:
    """Read the safetensors file that any method wrote."""
    trail, verdict = read_origin(path := Path(path))
    if not trail and layout.runs_folder().is_dir():
        # DVC shares a stage's output among runs, so only their records know its trail.
        from ..runtime.records.index import run_that_made

        if run := run_that_made(path):
            trail, verdict = read_origin(run.policy)
    return TrainedPolicy(read_actor(path), verdict or Verdict.beside(path), trail)
