"""Torch's optimisers, without the guards for its compiler, which take seconds to import."""

from inspect import unwrap

import torch
from torch import Tensor
from torch.optim import Optimizer

_SETTINGS = "lr", "betas", "eps", "weight_decay", "decoupled_weight_decay"


class UncompiledOptimiser(Optimizer):
    add_param_group = unwrap(Optimizer.add_param_group)
    state_dict, load_state_dict = unwrap(Optimizer.state_dict), unwrap(Optimizer.load_state_dict)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None


class Adam(UncompiledOptimiser, torch.optim.Adam):
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Call the fused kernel directly. On small nets, torch's dispatch takes longer than it."""
        for group in self.param_groups:
            parameters = [x for x in group["params"] if x.grad is not None]
            states = [self.state[x] for x in parameters]
            for parameter, state in zip(parameters, states, strict=True):
                if not state:
                    state.update(new_moments(parameter))
            fused_adam(
                [x.detach() for x in parameters],
                [x.grad for x in parameters],
                states,
                *(group[key] for key in _SETTINGS),
            )

    step.hooked = True  # type: ignore[attr-defined]  # This stops torch's profiler wrapping it.


class AdamW(Adam, torch.optim.AdamW):
    pass


def new_moments(parameter: Tensor) -> dict[str, Tensor]:
    moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
    return moments | {"step": parameter.new_zeros((), dtype=torch.float32)}


def fused_adam(
    parameters: list[Tensor],
    gradients: list[Tensor],
    states: list[dict[str, Tensor]],
    rate: float,
    betas: tuple[float, float],
    epsilon: float,
    weight_decay: float = 0.0,
    is_decoupled: bool = False,
) -> None:
    """Take one Adam step in place."""
    means, squares, steps = ([x[key] for x in states] for key in ("exp_avg", "exp_avg_sq", "step"))
    torch._foreach_add_(steps, 1)
    (torch._fused_adamw_ if is_decoupled else torch._fused_adam_)(
        *(parameters, gradients, means, squares, [], steps),
        lr=rate,
        beta1=betas[0],
        beta2=betas[1],
        weight_decay=weight_decay,
        eps=epsilon,
        amsgrad=False,
        maximize=False,
    )
