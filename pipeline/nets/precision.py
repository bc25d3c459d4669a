"""Mixed precision: weights stay float32, and products are taken in the fastest type at hand."""

import torch


def fastest_type(device: torch.device) -> torch.dtype:
    """A CPU without bfloat16 instructions emulates them, and a GPU is idle on nets this small."""
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32
