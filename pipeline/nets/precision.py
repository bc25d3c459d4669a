"""How matrix products are taken. In mixed precision, weights stay float32 and products need not."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import nn

_WIDE_LAYER = 128 * 128  # weights
_MATMUL: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]


def fastest_type(device: torch.device) -> torch.dtype:
    """Choose bfloat16 only on a CPU with instructions for it. A GPU gains nothing on small nets."""
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32


@cache
def _is_onednn_faster() -> bool:
    cpu = torch.cpu.get_capabilities()
    has_bfloat16 = cpu.get("avx512_bf16") and not cpu.get("amx_bf16")
    return bool("AMD" in cpu.get("cpu_name", "") and has_bfloat16)


@contextmanager
def large_products(are_large: bool = True) -> Iterator[None]:
    """On AMD's CPUs, torch's default, MKL, leaves AVX-512 unused, and oneDNN is twice as fast.

    Allowing bfloat16 is torch's only way to choose oneDNN. It rounds nothing without AMX.
    Each call of it takes longer to start, so it slows products smaller than 256 x 64 x 64.
    """
    before = _MATMUL.fp32_precision
    if _is_onednn_faster():
        _MATMUL.fp32_precision = "bf16" if are_large else "none"
    try:
        yield
    finally:
        _MATMUL.fp32_precision = before


def is_wide(module: nn.Module) -> bool:
    """Whether its products are large even on a minibatch."""
    return any(x.numel() >= _WIDE_LAYER for x in module.parameters())
