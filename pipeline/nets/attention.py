"""Gated self-attention (Zhang et al., 2019), over a picture's places or a vector's entries."""

import torch
from torch import Tensor, nn

from .mlp import MLP

_TOKEN_WIDTH = 16


class SelfAttention(nn.Module):
    """(N, tokens, C) -> the same. Its gate starts shut, so at first it changes nothing."""

    def __init__(self, channels: int, generator: torch.Generator):
        super().__init__()
        self._widths = [max(1, channels // 8)] * 2 + [channels]
        self.projection = MLP([channels, sum(self._widths)], "relu", generator)
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self.projection(tokens).split(self._widths, -1)
        mixed: Tensor = (queries @ keys.transpose(1, 2)).softmax(-1) @ values
        return tokens + self.gate * mixed


class AttentiveEncoder(nn.Module):
    """Each entry of a vector becomes a token, so that attention has something to choose among."""

    def __init__(self, inputs: int, features: int, generator: torch.Generator):
        super().__init__()
        self.slopes, self.offsets = (
            nn.Parameter(gain * torch.randn(inputs, _TOKEN_WIDTH, generator=generator))
            for gain in (1.0, 0.3)
        )
        self.attention = SelfAttention(_TOKEN_WIDTH, generator)
        self.dense = MLP([inputs * _TOKEN_WIDTH, features], "tanh", generator, output_gain=0.5)

    def forward(self, rows: Tensor) -> Tensor:
        tokens = rows.reshape(-1, rows.shape[-1], 1) * self.slopes + self.offsets
        features: Tensor = self.dense(self.attention(tokens).flatten(1)).tanh()
        return features.view(*rows.shape[:-1], features.shape[-1])
