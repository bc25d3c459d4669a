"""Independent random streams from one root seed."""

import hashlib

import torch
from torch import Tensor


def derive_seed(seed: int, name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}/{name}".encode()).digest()[:7], "big")


def make_generator(seed: int, name: str, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(derive_seed(seed, name))


def random_rows(rows: int, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """Indices below `rows`, drawn with replacement on the generator's device."""
    return torch.randint(rows, shape, generator=generator, device=generator.device)


def weights_generator(generator: torch.Generator) -> torch.Generator:
    """Seed a CPU generator for initial weights from a generator on any device."""
    return torch.Generator().manual_seed(int(random_rows(2**62, (), generator)))


def random_subset(rows: int, at_most: int, generator: torch.Generator) -> Tensor:
    """Distinct indices below `rows`, on the generator's device."""
    return torch.randperm(rows, generator=generator, device=generator.device)[:at_most]
