"""The simplest policy that may do the job: a linear law with integral action."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..core.names import column_names, split_unit
from ..dynamics.ensemble import Ensemble
from ..maths.linear import ridge
from ..nets.actor import Actor
from ..nets.tracking_policy import INTEGRAL_LIMIT, INTEGRAL_RATE, TrackingPolicy
from ..project.console import aligned
from .config import OptimizeConfig
from .optimise import Optimiser
from .problem import Problem
from .simulator import Simulator

AS_GOOD = 1.03  # The law is preferred while its cost is within this factor of the lowest.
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


def _named_terms(policy: TrackingPolicy) -> Iterator[tuple[int, str, float, float]]:
    """Each feature's place and name, and the factor and offset that give it from the true term."""
    window, count, size = policy.window, policy.config["errors"], policy.window.observation_size
    full = column_names(policy.config.get("observation_parts", {}), size, "observation")
    names, period = [split_unit(x)[0] for x in full], policy.config.get("period")
    units, origins = policy.centring.unit or [1.0] * size, policy.centring.origin or [0.0] * size
    angles = {x.column: x for x in window.angles}

    def labelled(term: str, column: int, time: str = "") -> str:
        unit = split_unit(full[column])[1]
        return f"{term} [{unit}{time}]" if unit else term

    for place, weights in enumerate(policy.errors.weights.T):
        column, slope = int(weights.argmax()), float(weights.max())
        level = origins[column] - float(policy.errors.offsets[place]) * units[column] / slope
        target = names[int(weights.argmin())] if weights.min() < 0 else f"{level:z.6g}"
        error, factor = f"{names[column]} - {target}", slope / units[column]
        yield window.state_size + place, labelled(error, column), factor, 0.0
        reach = INTEGRAL_LIMIT / (rate := INTEGRAL_RATE * factor / (period or 1))
        name = labelled(f"integral of ({error})", column, " s" if period else " steps")
        yield window.state_size + 2 * count + place, f"{name}, up to {reach:.3g}", rate, 0.0
    for column in range(size):
        if column not in angles:
            yield column, full[column], 1 / units[column], -origins[column] / units[column]
    for place, angle in enumerate(window.angles, size):
        turned = f"{names[angle.column]} - {angle.centre:z.4g}"
        yield from ((angle.column, f"cos({turned})", 1.0, 0.0), (place, f"sin({turned})", 1.0, 0.0))
    for place, column in enumerate(window.predicted if window.steps else (), window.present_size):
        name = labelled(f"rate of {names[column]}", column, "/s" if period else "/step")
        yield place, name, (period or 1) / units[column], 0.0


@torch.no_grad()
def gains(policy: Actor) -> dict[str, list[float]] | None:
    """For each term of a linear law in the user's units, what one unit of it adds to each command.

    It is None for any other policy.
    """
    if not isinstance(policy, TrackingPolicy) or policy.config["hidden"]:
        return None
    slopes = policy.normaliser.rescale((policy.linear + policy.net.weights[0]).T).T.double()
    slopes *= policy.commands.scale
    constant = (
        policy.commands.invert(policy.net.biases[0]) - policy.normaliser.centre.double() @ slopes
    )
    found = {}
    for place, name, factor, offset in _named_terms(policy):
        if policy.normaliser.scale[place]:
            found[name], constant = (
                (factor * slopes[place]).tolist(),
                constant + offset * slopes[place],
            )
    return found | {"constant": constant.tolist()}


def gains_in_words(policy: Actor) -> list[str]:
    """The lines that show a linear law to a reviewer. Any other policy has none."""
    if not (found := gains(policy)):
        return []
    config = policy.config
    names = column_names(config.get("action_parts", {}), config["action_size"], "action")
    rows = [[term, *(f"{x:z.5g}" for x in values)] for term, values in found.items()]
    title = "The policy is a linear law. Each command is the sum of these terms times these gains:"
    return [title, *aligned([["Term", *names], *rows]).splitlines()]
