"""Networks on disk: safetensors, with the constructor's arguments in the header."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from ..core.errors import UnderstudyError
from ..core.files import atomic_path, check_version
from ..core.trail import Trail
from ..core.verdict import Verdict

# Versions only add: 2 windows, periods and familiarity; 3 centring and ranges; 4 `delivery`;
# 5 tracking policies, guards, moving averages and a model's linear part.
WEIGHTS_VERSION = 5
# One key only: safetensors writes several in a random order, and files should repeat exactly.
_HEADER_KEY = "understudy"


def copy_weights(module: nn.Module) -> dict[str, Tensor]:
    """Copy the weights, since later training would change those that `state_dict` returns."""
    return {name: tensor.clone() for name, tensor in module.state_dict().items()}


@contextmanager
def _header_of(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the file's header. Whatever goes wrong within the block is blamed on the file."""
    try:
        with safe_open(path, "pt") as file:
            yield json.loads((file.metadata() or {}).get(_HEADER_KEY, "{}"))
    except (OSError, SafetensorError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise UnderstudyError(f"{path}: cannot load these weights ({error})") from None


def stored_kind(path: Path) -> str | None:
    with _header_of(path) as header:
        return header.get("kind")


def _write(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(save(tensors, {_HEADER_KEY: json.dumps(header)}))


def origin_header(trail: Trail | None, verdict: Verdict | None) -> dict[str, Any]:
    """Return the keys that weights and exports add to their header. Old releases ignore them."""
    found = {"trail": trail and trail.model_dump(), "verdict": verdict and asdict(verdict)}
    return {key: x for key, x in found.items() if x}


def origin_in(header: dict[str, Any]) -> tuple[Trail | None, Verdict | None]:
    trail, verdict = header.get("trail"), header.get("verdict")
    return Trail.model_validate(trail) if trail else None, Verdict(**verdict) if verdict else None


def read_origin(path: Path) -> tuple[Trail | None, Verdict | None]:
    with _header_of(path) as header:
        return origin_in(header)


def write_origin(source: Path, target: Path, trail: Trail | None, verdict: Verdict | None) -> None:
    """Copy weights of any kind, with where they came from and how far they can be trusted."""
    with _header_of(source) as header:
        tensors = load_file(source)
    _write(target, tensors, header | origin_header(trail, verdict))


class StoredModule(nn.Module):
    """Loading rebuilds such a module as `cls(**config, generator=...)`."""

    kind: ClassVar[str]

    def __init__(self, **config: Any):
        super().__init__()
        self.config = config

    def save(self, path: Path, trail: Trail | None = None, verdict: Verdict | None = None) -> None:
        header = {"kind": self.kind, "version": WEIGHTS_VERSION, "config": self.config}
        tensors = {name: x.cpu().contiguous() for name, x in self.state_dict().items()}
        _write(path, tensors, header | origin_header(trail, verdict))

    @classmethod
    def load(cls, path: Path | str, device: torch.device | str = "cpu") -> Self:
        path = Path(path)
        with _header_of(path) as header:
            if header.get("kind") != cls.kind:
                found = header.get("kind", "weights from another program")
                raise UnderstudyError(f"{path}: expected {cls.kind}, found {found}")
            check_version(path, header.get("version"), WEIGHTS_VERSION)
            module = cls(**header["config"], generator=torch.Generator())
            module.load_state_dict(load_file(path))
        return module.to(device)
