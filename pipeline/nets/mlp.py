"""Multilayer perceptrons, alone or stacked. Initial weights come from a CPU generator."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layer_hooks import LayerUse, RecordableLayer
from .precision import fastest_type

Activation = Literal["tanh", "relu", "leaky_relu", "silu"]
_FEW_NUMBERS = 16_384


def _tanh(rows: Tensor) -> Tensor:
    """Compute a large tanh through a sigmoid, which is ten times as fast as MKL's on AMD's CPUs."""
    is_traced = torch._C._get_tracing_state()  # For ONNX.
    if not is_traced and rows.numel() > _FEW_NUMBERS and rows.is_cpu and rows.itemsize == 4:
        return _TanhBySigmoid.apply(rows)  # type: ignore[no-untyped-call, no-any-return]
    return rows.tanh_()


class _TanhBySigmoid(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor) -> Tensor:
        context.mark_dirty(rows.mul_(2).sigmoid_().mul_(2).sub_(1))
        context.save_for_backward(rows)
        return rows

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> Any:
        return torch.ops.aten.tanh_backward.default(slopes, *context.saved_tensors)


_ACTIVATIONS = {
    "tanh": _tanh,
    "relu": torch.relu_,
    "leaky_relu": functional.leaky_relu_,
    "silu": functional.silu,
}
# Each takes the slopes and what its activation left in the layer's outputs.
_BACKWARD: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "tanh": torch.ops.aten.tanh_backward.default,
    "relu": lambda slopes, rows: slopes * (rows > 0),
    "leaky_relu": lambda slopes, rows: slopes.where(rows > 0, 0.01 * slopes),
    "silu": torch.ops.aten.silu_backward.default,
}


class MLP(RecordableLayer):
    """(..., in) -> (..., out). With `members`, M nets run as one: (M, N, in) -> (M, N, out)."""

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Activation,
        generator: torch.Generator,
        members: int | None = None,
        output_gain: float = 1.0,
        mixed_precision: bool = False,
        exact_outputs: bool = False,  # the last layer is never in mixed precision
    ):
        super().__init__()
        self._exact_layer = len(sizes) - 2 if exact_outputs else None
        self.activation, self._activation_name = _ACTIVATIONS[activation], activation
        self._hidden: list[Tensor] | None = None
        self.stacked, self.mixed_precision = members is not None, mixed_precision
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for layer, (inputs, outputs) in enumerate(pairwise(sizes), start=2):
            gain = output_gain if layer == len(sizes) else 1.0
            shape = (inputs, outputs) if members is None else (members, inputs, outputs)
            self.weights.append(torch.randn(shape, generator=generator) * gain / math.sqrt(inputs))
            self.biases.append(torch.zeros(outputs if members is None else (members, 1, outputs)))

    @torch.no_grad()
    def draw_uniform(self, generator: torch.Generator) -> None:
        """Draw new weights and biases as `nn.Linear` does."""
        for weight, bias in zip(self.weights, self.biases, strict=True):
            bound = 1 / math.sqrt(weight.shape[-2])
            weight.uniform_(-bound, bound, generator=generator)
            bias.uniform_(-bound, bound, generator=generator)

    def forward(self, rows: Tensor, mixed_precision: bool = False) -> Tensor:
        return self._run(rows, mixed_precision or self.mixed_precision)[0]

    def with_last_hidden(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        outputs, hidden = self._run(rows, self.mixed_precision)
        return outputs, hidden.view(*rows.shape[:-1], -1)

    @contextmanager
    def recording(self) -> Iterator[list[Tensor]]:
        """Collect the hidden layers' outputs of each call, for `pull_back`."""
        self._hidden = []
        try:
            yield self._hidden
        finally:
            self._hidden = None

    def pull_back(
        self, slopes: Tensor, transposed: Sequence[Tensor], hidden: Sequence[Tensor]
    ) -> Tensor:
        """Backpropagate the outputs' gradients through the later layers to the first one."""
        backward = _BACKWARD[self._activation_name]
        for weight, rows in zip(reversed(transposed), reversed(hidden), strict=True):
            slopes = backward(slopes @ weight, rows)
        return slopes

    def _run(self, rows: Tensor, mixed_precision: bool) -> tuple[Tensor, Tensor]:
        affine = torch.baddbmm if self.stacked else torch.addmm
        dtype = fastest_type(rows.device) if mixed_precision else rows.dtype
        is_flat, is_cast = self.stacked or rows.dim() == 2, dtype != rows.dtype
        x = rows if is_flat else rows.reshape(-1, rows.shape[-1])
        # On nets this small, iterating a ParameterList or a needless cast costs as much as a layer.
        layers: Any = zip(
            self.weights._parameters.values(), self.biases._parameters.values(), strict=True
        )
        for layer, (weight, bias) in enumerate(layers):
            inputs = self.activation(x) if layer else x
            if layer and self._hidden is not None:
                self._hidden.append(x)
            if is_cast and layer == self._exact_layer:
                inputs, is_cast = inputs.to(rows.dtype), False
            terms = (bias, inputs, weight)
            x = affine(*(term.to(dtype) for term in terms) if is_cast else terms)
            if self.uses is not None:
                self.uses.append(LayerUse(weight, bias, partial(inputs.detach().unsqueeze, 1), x))
                x = x.clone()  # Activations work in place.
        x = x.to(rows.dtype) if is_cast else x
        return x if is_flat else x.view(*rows.shape[:-1], x.shape[-1]), inputs
