"""A picture encoder from timm (Wightman, 2019), which is an extra."""

import importlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..core.errors import UnderstudyError
from ..core.seeds import random_rows


def _create(name: str, channels: int, pretrained: bool) -> Any:
    try:
        timm = importlib.import_module("timm")
    except ModuleNotFoundError:
        raise UnderstudyError(f"the backbone {name} needs timm: pip install timm") from None
    # A name with a prefix would fetch a model's definition, even for a stored policy.
    if ":" in name or not timm.is_model(name):
        raise UnderstudyError(f"backbone: timm has no model {name!r}")
    try:
        return timm.create_model(
            name, pretrained=pretrained, in_chans=channels, features_only=True, out_indices=(-1,)
        )
    except Exception as error:  # The hub's client raises kinds of its own.
        raise UnderstudyError(f"backbone: {name} cannot be made: {error}") from None


class Backbone(nn.Module):
    """(N, C, H, W) in [0, 1] -> its last feature maps. Batch statistics stay as they were."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, shape: Sequence[int], generator: torch.Generator):
        super().__init__()
        self._name, self._channels = name, shape[2]
        with torch.random.fork_rng([]):  # timm draws from the global stream.
            torch.default_generator.manual_seed(int(random_rows(2**62, (), generator)))
            self.net = _create(name, self._channels, pretrained=False).eval()
        for key in ("mean", "std"):
            values = torch.tensor(self.net.pretrained_cfg[key])
            values = values if len(values) == self._channels else values.mean()
            self.register_buffer(key, values.view(-1, 1, 1))
        try:
            self.map_shape = self(torch.zeros(1, shape[2], *shape[:2])).shape[1:]
        except (AssertionError, RuntimeError) as error:
            raise UnderstudyError(
                f"backbone: {name} does not take pictures of shape {tuple(shape)}: {error}"
            ) from None

    def load_pretrained(self) -> None:
        self.net.load_state_dict(_create(self._name, self._channels, pretrained=True).state_dict())

    def forward(self, images: Tensor) -> Tensor:
        maps: Tensor = self.net((images - self.mean) / self.std)[0]
        return maps
