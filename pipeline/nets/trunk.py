"""What an actor and its critic share: an encoder, then perhaps a GRU (Cho et al., 2014)."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .attention import AttentiveEncoder, SelfAttention
from .backbone import Backbone
from .layer_hooks import LayerUse, RecordableLayer
from .mlp import MLP

_KERNEL = 3


class Convolution(RecordableLayer):
    def __init__(
        self, inputs: int, outputs: int, stride: int, generator: torch.Generator, gain: float = 1.0
    ):
        super().__init__()
        draws = torch.randn(inputs, _KERNEL, _KERNEL, outputs, generator=generator)
        self.weight = nn.Parameter(draws * gain * math.sqrt(2 / (inputs * _KERNEL**2)))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self._stride = stride

    def forward(self, images: Tensor) -> Tensor:
        weight = self.weight.permute(3, 0, 1, 2)
        outputs = functional.conv2d(images, weight, self.bias, self._stride, padding=1)
        if self.uses is None:
            return outputs

        def patches() -> Tensor:
            return functional.unfold(images.detach(), _KERNEL, padding=1, stride=self._stride).mT

        self.uses.append(LayerUse(self.weight, self.bias, patches, outputs))
        return outputs


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, generator: torch.Generator):
        super().__init__()
        self.first = Convolution(channels, channels, 1, generator)
        self.second = Convolution(channels, channels, 1, generator, gain=0.1)

    def forward(self, images: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(images.relu()).relu())
        return images + change


class ImageEncoder(nn.Module):
    """Flat rows of (H, W, C) pixels -> features. Each stage halves the picture's sides."""

    def __init__(
        self,
        shape: Sequence[int],
        channels: Sequence[int],
        features: int,
        is_residual: bool,
        generator: torch.Generator,
        attention: bool = False,
        backbone: str | None = None,  # instead of the stages that `channels` would make
    ):
        super().__init__()
        self._shape, self.stages = tuple(shape), nn.Sequential()
        if backbone:
            self.stages.append(net := Backbone(backbone, shape, generator))
            depth, *sides = net.map_shape
        else:
            for inputs, outputs in pairwise([shape[2], *channels]):
                self.stages.append(Convolution(inputs, outputs, 2, generator))
                if is_residual:
                    self.stages.append(ResidualBlock(outputs, generator))
                self.stages.append(nn.ReLU())
            depth, sides = channels[-1], [math.ceil(x / 2 ** len(channels)) for x in shape[:2]]
        self.attention = SelfAttention(depth, generator) if attention else nn.Identity()
        self.dense = MLP([math.prod(sides) * depth, features], "relu", generator)

    def forward(self, rows: Tensor) -> Tensor:
        maps = self.stages(rows.reshape(-1, *self._shape).permute(0, 3, 1, 2))
        places = self.attention(maps.permute(0, 2, 3, 1).flatten(1, 2))
        features: Tensor = self.dense(places.flatten(1)).relu()
        return features.view(*rows.shape[:-1], features.shape[-1])


class GRU(nn.Module):
    def __init__(self, inputs: int, size: int, generator: torch.Generator):
        super().__init__()
        self.input_weight, self.state_weight = (
            nn.Parameter(torch.randn(3 * size, width, generator=generator) / math.sqrt(width))
            for width in (inputs, size)
        )
        self.input_bias = nn.Parameter(torch.zeros(3 * size))
        self.state_bias = nn.Parameter(torch.zeros(3 * size))

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        weights = self.input_weight, self.state_weight, self.input_bias, self.state_bias
        rows = inputs.reshape(-1, inputs.shape[-1]), state.reshape(-1, state.shape[-1])
        return torch.gru_cell(*rows, *weights).view_as(state)


class Trunk(nn.Module):
    """Without `features` or `memory` it passes its inputs on. A GRU's features are its state."""

    def __init__(
        self,
        inputs: int,
        generator: torch.Generator,
        encoder: str = "mlp",
        features: int = 0,
        memory: int = 0,
        image_shape: Sequence[int] = (),
        channels: Sequence[int] = (),
        attention: bool = False,
        backbone: str | None = None,
        frames: int = 1,  # observations side by side in a row, which share the encoder
    ):
        super().__init__()
        encoded, self._frames = frames * features or inputs, frames
        self.memory, self.width = memory, memory or encoded
        self.encoder: nn.Module | None = None
        if encoder != "mlp":
            shape = image_shape, channels, features, encoder == "residual"
            self.encoder = ImageEncoder(*shape, generator, attention, backbone)
        elif attention:
            self.encoder = AttentiveEncoder(inputs // frames, features, generator)
        elif features:
            layer = MLP([inputs // frames, features], "tanh", generator)
            self.encoder = nn.Sequential(layer, nn.Tanh())
        self.gru = GRU(encoded, memory, generator) if memory else None

    def _encode(self, inputs: Tensor) -> Tensor:
        if self.encoder is None:
            return inputs
        is_one = self._frames == 1
        encoded: Tensor = self.encoder(
            inputs if is_one else inputs.unflatten(-1, (self._frames, -1))
        )
        return encoded if is_one else encoded.flatten(-2)

    def forward(self, inputs: Tensor, state: Tensor | None = None) -> Tensor:
        """Encode one step of (..., in) inputs. Without a state, a GRU starts from zeros."""
        encoded = self._encode(inputs)
        if self.gru is None:
            return encoded
        state = inputs.new_zeros(*inputs.shape[:-1], self.memory) if state is None else state
        features: Tensor = self.gru(encoded, state)
        return features

    def unroll(self, inputs: Tensor, state: Tensor, starts: Tensor) -> Tensor:
        """Run (S, L, in) sequences from an (S, memory) state, cleared where `starts` is true."""
        assert self.gru is not None
        states = []
        for encoded, goes_on in zip(
            self._encode(inputs).unbind(1), (~starts).unbind(1), strict=True
        ):
            states.append(state := self.gru(encoded, state * goes_on[:, None]))
        return torch.stack(states, 1)
