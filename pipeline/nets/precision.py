"""How matrix products are taken. In mixed precision, weights stay float32 and products need not."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


def fastest_type(device: torch.device) -> torch.dtype:
    """A CPU without bfloat16 instructions emulates them, and a GPU is idle on nets this small."""
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32


@contextmanager
def fastest_float32_kernels() -> Iterator[None]:
    """On AMD's CPUs, torch's default, MKL, leaves AVX-512 unused, and oneDNN is twice as fast.

    Allowing bfloat16 is torch's only way to choose oneDNN. It rounds nothing without AMX.
    """
    cpu = torch.cpu.get_capabilities()
    settings: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before = settings.fp32_precision
    if "AMD" in cpu.get("cpu_name", "") and cpu.get("avx512_bf16") and not cpu.get("amx_bf16"):
        settings.fp32_precision = "bf16"
    try:
        yield
    finally:
        settings.fp32_precision = before
