"""A linear law's gains, by the names and in the units of the user's columns."""

from collections.abc import Iterator

import torch

from ..core.names import column_names, split_unit
from ..nets.actor import Actor
from ..nets.tracking_policy import INTEGRAL_LIMIT, INTEGRAL_RATE, TrackingPolicy
from ..project.console import aligned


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
