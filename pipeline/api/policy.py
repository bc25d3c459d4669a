"""Load a trained policy and step it, with NumPy arrays in and out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..core.errors import UnderstudyError
from ..core.files import atomic_path
from ..core.observations import flatten_observation
from ..core.verdict import Verdict
from ..nets.actor import Actor
from ..nets.stored_actors import read_actor


class TrainedPolicy:
    def __init__(self, net: Actor, verdict: Verdict | None = None):
        self._net, self.verdict = net, verdict
        self.observation_size: int = net.config["observation_size"]
        # For dict observations: their keys in the order of the flat row, with their widths.
        self.observation_parts: Mapping[str, int] = net.config.get("observation_parts", {})
        self.image_shape = tuple(net.config.get("trunk", {}).get("image_shape", ()))
        self.memory = net.memory  # the width of a recurrent policy's state; else 0
        self._state: torch.Tensor | None = None

    def reset(self) -> None:
        """Make a recurrent policy forget, as it must before each episode."""
        self._state = None

    def act(self, observation: Any) -> NDArray[Any] | np.int64:
        """The greedy action for one observation (a row, dict or picture), or one for each of N.

        Continuous actions are within their bounds. Discrete ones are integers.
        """
        if self.observation_parts and (
            isinstance(observation, Mapping) or self._is_tuple(observation)
        ):
            observation = flatten_observation(observation, self.observation_parts)
        rows = np.array(observation, np.float32, ndmin=1)
        if self.image_shape and rows.ndim > 1 and rows.shape[-1] != self.observation_size:
            rows = self._pixels_in_rows(rows)
        if rows.shape[-1] != self.observation_size or not np.isfinite(rows).all():
            raise UnderstudyError(
                f"an observation must be {self.observation_size} finite numbers; got {rows!r}"
            )
        if self._state is not None and self._state.shape[:-1] != rows.shape[:-1]:
            raise UnderstudyError("the number of observations changed: call reset() first")
        with torch.no_grad():
            features = self._net.features(torch.from_numpy(rows), self._state)
            actions: NDArray[Any] = self._net.command(features).numpy()
        self._state = features if self.memory else None
        return actions[()]

    __call__ = act

    def _pixels_in_rows(self, pictures: NDArray[Any]) -> NDArray[Any]:
        for shape in (self.image_shape, self.image_shape[:2] if self.image_shape[2] == 1 else ()):
            if shape and pictures.shape[-len(shape) :] == shape:
                return pictures.reshape(*pictures.shape[: -len(shape)], -1)
        raise UnderstudyError(f"a picture must have shape {self.image_shape}; got {pictures.shape}")

    def _is_tuple(self, observation: Any) -> bool:
        return isinstance(observation, tuple) and min(self.observation_parts).startswith("_index_")

    def save(self, path: Path | str) -> None:
        """As safetensors, which `load_policy` reads. A verdict goes in a file beside it."""
        self._net.save(Path(path))
        if self.verdict:
            self.verdict.save_beside(Path(path))

    def export_onnx(self, path: Path | str) -> None:
        """With the normalisation and the action bounds inside."""
        from ..nets.onnx_export import to_onnx  # Acting needs no onnx package.

        with atomic_path(Path(path)) as partial:
            partial.write_bytes(to_onnx(self._net, self.verdict).SerializeToString())


def load_policy(path: Path | str = "data/models/policy.safetensors") -> TrainedPolicy:
    """From the safetensors file that any method wrote."""
    return TrainedPolicy(read_actor(path), Verdict.beside(Path(path)))
