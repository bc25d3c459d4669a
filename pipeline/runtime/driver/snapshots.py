"""A tree of tensors and plain values as one safetensors file, with a checksum before it."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor

from ...core.files import atomic_path
from ...project.console import warn

_HEADER = b"understudy snapshot 1\n"
_TREE = "tree"


def _encode(value: Any, tensors: dict[str, Tensor]) -> Any:
    """Move tensors into `tensors`. A recursive closure would keep them alive, being a cycle."""
    if isinstance(value, Tensor):
        # Its strides are kept: a matmul may round differently on another memory layout.
        order = sorted(range(value.dim()), key=value.stride().__getitem__, reverse=True)
        packed = value.detach().cpu().permute(order).clone(memory_format=torch.contiguous_format)
        tensors[name := str(len(tensors))] = packed
        axes = [order.index(axis) for axis in range(value.dim())]
        return {"tensor": name, "axes": axes, "device": str(value.device)}
    if isinstance(value, dict):
        return {"items": [[key, _encode(x, tensors)] for key, x in value.items()]}
    return [_encode(x, tensors) for x in value] if isinstance(value, list | tuple) else value


def write_snapshot(path: Path, content: object) -> None:
    tensors: dict[str, Tensor] = {}
    tree = bytearray(json.dumps(_encode(content, tensors)).encode())
    body = save(tensors | {_TREE: torch.frombuffer(tree, dtype=torch.uint8)})
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.writelines([_HEADER, hashlib.sha256(body).digest(), body])


def read_snapshot(path: Path) -> Any:
    """Return the stored content, or None if the file is missing or damaged."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        header, checksum, body = file.read(len(_HEADER)), file.read(32), file.read()
    if (header, checksum) != (_HEADER, hashlib.sha256(body).digest()):
        warn(f"the checkpoint {path} is corrupt, so that part of the stage starts afresh")
        path.unlink()
        return None
    tensors = load(body)

    def decode(value: Any) -> Any:
        if isinstance(value, dict) and "tensor" in value:
            tensor = tensors[value["tensor"]].to(value.get("device", "cpu"), copy=True)
            return tensor.permute(value["axes"])
        if isinstance(value, dict):
            return {key: decode(x) for key, x in value["items"]}
        return [decode(x) for x in value] if isinstance(value, list) else value

    return decode(json.loads(tensors[_TREE].numpy().tobytes()))
