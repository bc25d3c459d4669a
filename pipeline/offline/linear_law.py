"""The simplest policy that may do the job: a linear law with integral action."""

from typing import Any

import torch
from torch import Tensor

from ..dynamics.ensemble import Ensemble
from ..maths.linear import ridge
from ..nets.tracking_policy import TrackingPolicy
from .config import OptimizeConfig
from .optimise import Optimiser
from .problem import Problem
from .simulator import Simulator

_EPISODES, _STEPS, _FIRST_STARTS, _PENALTY, _AT_LIMIT = 64, 128, 0.5, 1e-4, 0.01
_UPDATE_SHARE, _MOST_UPDATES, _RATE = 0.12, 40, 0.05


def _terms(policy: TrackingPolicy) -> Tensor:
    """Which features the law keeps: the errors, their integrals, the other readings, and the
    latest change of each reading.
    """
    window, count = policy.window, policy.config["errors"]
    is_kept = torch.zeros_like(policy.normaliser.scale, dtype=torch.bool)
    is_kept[: window.motion_size] = True
    is_kept[window.state_size : window.state_size + count] = True
    is_kept[window.state_size + 2 * count :] = bool(policy.memory)
    tracked = policy.errors.weights.argmax(0).tolist()  # Their errors stand for them.
    sines = enumerate(window.angles, window.observation_size)
    is_kept[[*tracked, *(place for place, x in sines if x.column in tracked)]] = False
    return is_kept


@torch.no_grad()
def _imitation(
    network: TrackingPolicy, simulator: Simulator, config: OptimizeConfig
) -> TrackingPolicy:
    """Fit a linear law to the network's own rollouts, on plants varied as in its training."""
    shape: dict[str, Any] = network.config | {"hidden": []}
    law = TrackingPolicy(**shape, generator=torch.Generator()).to(network.linear.device)
    weights = network.state_dict()
    law.load_state_dict(
        {k: x for k, x in weights.items() if not k.startswith("net.")}, strict=False
    )
    law.normaliser.scale *= _terms(law)  # A feature without a scale is always zero.
    starts = simulator.reset(simulator.draw_rows(_EPISODES, _FIRST_STARTS), network.memory)
    starts = simulator.varied(starts, config.gradients)
    rollout, _ = simulator.rollout(network.respond, starts, _STEPS, doubts=False)
    memories = torch.cat([starts.memory[None], rollout.memories[:-1]])
    features = law.features(rollout.observations, memories)[rollout.alive]
    commands = rollout.actions[rollout.alive]
    law.net.weights[0].zero_()
    # A command at its bound only says "at least this far", so such steps are left out.
    for column, is_free in enumerate((law.to_units(commands).abs() < 1 - _AT_LIMIT).T):
        rows = is_free | (is_free.sum() <= features.shape[1])
        targets = law.commands(commands)[rows, column, None]
        slopes, bias, _ = ridge(features[rows], targets, _PENALTY)
        law.linear[:, column], law.net.biases[0][column] = slopes[:, 0], bias[0]
    return law


def linear_law(
    problem: Problem,
    model: Ensemble,
    threshold: float,
    network: TrackingPolicy,
    config: OptimizeConfig,
    generator: torch.Generator,
) -> TrackingPolicy:
    """Fit a linear law to the optimised network, and then optimise it briefly in the same way."""
    parts = problem.task, problem.recorded, generator, problem.aims.set_points, threshold
    simulator = Simulator(model.requires_grad_(False), *parts)
    law = _imitation(network, simulator, config)
    updates = min(_MOST_UPDATES, round(_UPDATE_SHARE * config.iterations * config.inner_steps))
    gradients = config.gradients.model_copy(update={"learning_rate": _RATE})
    brief = config.model_copy(
        update={"iterations": updates, "inner_steps": 1, "gradients": gradients}
    )
    # With so few weights, a cloning loss would pin the law to the expert's gains.
    list(Optimiser(law, simulator, problem.objective, None, brief, generator))
    return law
