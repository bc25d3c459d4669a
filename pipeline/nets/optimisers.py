"""Torch's optimisers, without the guards for its compiler, which take seconds to import."""

from inspect import unwrap

import torch
from torch.optim import Optimizer


class UncompiledOptimiser(Optimizer):
    add_param_group, zero_grad = unwrap(Optimizer.add_param_group), unwrap(Optimizer.zero_grad)
    state_dict, load_state_dict = unwrap(Optimizer.state_dict), unwrap(Optimizer.load_state_dict)


class Adam(UncompiledOptimiser, torch.optim.Adam):
    step = torch.no_grad()(unwrap(torch.optim.Adam.step))


class AdamW(Adam, torch.optim.AdamW):
    pass
