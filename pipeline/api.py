"""Load a trained policy and step it, with NumPy arrays in and out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .core.errors import UnderstudyError
from .core.files import atomic_path
from .core.observations import flatten_observation
from .nets.policy import NetPolicy, read_policy

__all__ = ["TrainedPolicy", "UnderstudyError", "load_policy"]


class TrainedPolicy:
    def __init__(self, net: NetPolicy):
        self._net = net
        self.observation_size: int = net.config["observation_size"]
        # For dict observations: their keys in the order of the flat row, with their widths.
        self.observation_parts: Mapping[str, int] = net.config.get("observation_parts", {})

    def act(self, observation: Any) -> NDArray[Any] | np.int64:
        """The greedy action for one observation (a row or a dict), or one for each of N rows.

        Continuous actions are within their bounds. Discrete ones are integers.
        """
        if self.observation_parts and (
            isinstance(observation, Mapping) or self._is_tuple(observation)
        ):
            observation = flatten_observation(observation, self.observation_parts)
        rows = np.array(observation, np.float32, ndmin=1)
        if rows.shape[-1] != self.observation_size or not np.isfinite(rows).all():
            raise UnderstudyError(
                f"an observation must be {self.observation_size} finite numbers; got {rows!r}"
            )
        with torch.no_grad():
            actions: NDArray[Any] = self._net(torch.from_numpy(rows)).numpy()
        return actions[()]

    __call__ = act

    def _is_tuple(self, observation: Any) -> bool:
        return isinstance(observation, tuple) and min(self.observation_parts).startswith("_index_")

    def export_onnx(self, path: Path | str) -> None:
        from .nets.onnx_export import to_onnx  # Acting needs no onnx package.

        with atomic_path(Path(path)) as partial:
            partial.write_bytes(to_onnx(self._net).SerializeToString())


def load_policy(path: Path | str = "data/models/policy.safetensors") -> TrainedPolicy:
    return TrainedPolicy(read_policy(path))
