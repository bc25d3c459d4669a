"""Load a trained policy and step it, with NumPy arrays in and out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..core.errors import UnderstudyError
from ..core.files import atomic_path
from ..core.observations import rows_by_name, table_by_name
from ..core.trail import Trail
from ..core.verdict import Verdict
from ..nets.actor import Actor
from ..nets.controller import Controller
from ..nets.stored_actors import read_actor
from ..nets.weights import read_origin
from ..project import layout


class TrainedPolicy:
    def __init__(self, net: Actor, verdict: Verdict | None = None, trail: Trail | None = None):
        self._net, self._controller = net, Controller(net)
        self.verdict, self.trail = verdict, trail
        self.observation_size: int = net.window.observation_size
        # For dict observations: their keys in the order of the flat row, with their widths.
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
        self._state: torch.Tensor | None = None

    def reset(self) -> None:
        """Make a policy with memory forget, as it must before each episode."""
        self._state = None

    def _rows(self, observation: Any, must_be_finite: bool = True) -> torch.Tensor:
        if hasattr(observation, "iloc"):
            observation = table_by_name(observation, self.observation_parts)
        elif self.observation_parts and (
            isinstance(observation, Mapping) or self._is_tuple(observation)
        ):
            observation = rows_by_name(observation, self.observation_parts)
        rows = np.array(observation, self.observation_dtype, ndmin=1)
        if self.image_shape and rows.ndim > 1 and rows.shape[-1] != self.observation_size:
            rows = self._pixels_in_rows(rows)
        is_refused = must_be_finite and not (np.abs(rows) <= np.finfo(np.float32).max).all()
        if rows.shape[-1] != self.observation_size or is_refused:
            raise UnderstudyError(
                f"an observation must be {self.observation_size} finite numbers; got {rows!r}"
            )
        return torch.from_numpy(rows)

    def _action_rows(self, action: Any, rows: torch.Tensor) -> torch.Tensor:
        size, values = self._controller.window.action_size, np.array(action, np.float32)
        if self._net.choices:
            values = (values[..., None] == self._net.choices).astype(np.float32)
        if values.size != size * rows[..., 0].numel() or not np.isfinite(values).all():
            raise UnderstudyError(f"last_action must be what `act` returns; got {action!r}")
        return torch.from_numpy(values).view(*rows.shape[:-1], size)

    def act(
        self, observation: Any, last_action: Any = None, sample: bool | None = None
    ) -> NDArray[Any] | np.int64:
        """The action for one observation (a row, dict or picture), or one for each of N.

        Continuous actions are within their bounds and their rate limit. Discrete ones are integers.
        `last_action` is what the system was given a step ago, if that was not this policy's action.
        `sample` draws a discrete action, or if False takes the likeliest. It overrides `samples`.
        """
        rows, state = self._rows(observation), self._state
        if state is not None and state.shape[:-1] != rows.shape[:-1]:
            raise UnderstudyError("the number of observations changed: call reset() first")
        if last_action is not None and self.memory:
            given = self._action_rows(last_action, rows)
            state = self._controller.with_last_action(given, rows, state)
        with torch.no_grad():
            commands, state = self._controller(rows, state, sample)
        self._state = state if self.memory else None
        actions: NDArray[Any] = commands.numpy()
        return actions[()]

    def familiarity(self, observation: Any) -> NDArray[np.float32] | np.float32:
        """From 0 to 1. Under 0.5, it lies further out than nearly all of the training data."""
        rows = self._rows(observation, must_be_finite=False)
        values: NDArray[np.float32] = self._controller.familiarity(rows).numpy()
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
        """As safetensors, which `load_policy` reads. The trail and the verdict are inside."""
        self._net.save(Path(path), self.trail, self.verdict)

    def export_onnx(
        self, path: Path | str, familiarity: bool = False, sample: bool | None = None
    ) -> None:
        """With the normalisation and the limits inside, and `familiarity` as a further output."""
        from ..nets.onnx_export import to_onnx  # Acting needs no onnx package.

        model = to_onnx(self._net, self.verdict, familiarity, sample, self.trail)
        with atomic_path(Path(path)) as partial:
            partial.write_bytes(model.SerializeToString())


def load_policy(path: Path | str = "data/models/policy.safetensors") -> TrainedPolicy:
    """From the safetensors file that any method wrote."""
    trail, verdict = read_origin(path := Path(path))
    if not trail and layout.runs_folder().is_dir():
        # DVC shares a stage's output among runs, so only their records know its trail.
        from ..runtime.records.index import run_that_made

        trail, verdict = (
            read_origin(run.policy) if (run := run_that_made(path)) else (None, verdict)
        )
    return TrainedPolicy(read_actor(path), verdict or Verdict.beside(path), trail)
