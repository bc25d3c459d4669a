"""A view of what goes into and comes out of each layer, which K-FAC needs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from torch import Tensor, nn


@dataclass(frozen=True)
class LayerUse:
    weight: Tensor | None  # any shape that ends in the outputs; None for a bare bias
    bias: Tensor
    inputs: Callable[[], Tensor]  # (N, places, in), made only when asked for
    outputs: Tensor  # (N, out), or (N, out, H, W)


class RecordableLayer(nn.Module):
    uses: list[LayerUse] | None = None


@contextmanager
def recording_layers(*modules: nn.Module) -> Iterator[list[LayerUse]]:
    uses: list[LayerUse] = []
    layers = [x for module in modules for x in module.modules() if isinstance(x, RecordableLayer)]
    for layer in layers:
        layer.uses = uses
    try:
        yield uses
    finally:
        for layer in layers:
            layer.uses = None
