"""The backward pass of a rollout, written out because autograd takes three times as long.

Apart from its nets and its limits a step is linear, so all that is linear is found once, as a few
matrices. A slope is the gradient of the cost by one of the rollout's values.
"""

from collections.abc import Callable, Sequence
from math import tau
from typing import NamedTuple

import torch
from torch import Tensor

from ..nets.normaliser import INPUT_LIMIT
from ..nets.tracking_policy import INTEGRAL_LIMIT, INTEGRAL_RATE, TrackingPolicy
from .simulator import LARGEST_OUTPUT, Episodes, Simulator, Trace

# From a step's number and its commands' slopes, a controller's backward pass adds to the slopes of
# the state that it saw, which are followed in each row by those of the observation.
PullBack = Callable[[int, Tensor, Tensor], object]


class _Step(NamedTuple):
    """The columns of a step's values. The first five are passed on from step to step."""

    seen: Tensor
    observations: Tensor
    took_effect: Tensor  # The plant's state differs from `seen` only in these earlier actions.
    past: Tensor
    last: Tensor
    later: Tensor
    applied: Tensor
    commands: Tensor


def _within(values: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    return (values >= low) & (values <= high)


class Adjoint:
    """Backpropagates through the rollouts of one simulator, with delays of at most one step."""

    def __init__(self, simulator: Simulator):
        self._simulator, model, window = simulator, simulator.model, simulator.window
        size, actions, columns = window.observation_size, window.action_size, window.action_columns
        passed_on = [window.state_size, size, len(columns), model.history.width, actions]
        self._widths, self._passed_on = [*passed_on, size, actions, actions], sum(passed_on)
        sources = [*range(size), *(x.column for x in window.angles)]

        def plant(step: _Step) -> Tensor:
            states = step.seen.clone()
            states[:, columns] = step.took_effect
            return states

        def advance(step: _Step) -> Tensor:
            later, changes = step.later, step.later - step.observations
            seen = window.after(step.seen, step.commands, later, changes)
            # An angle's cosine and sine stand for the angle here, and `_turn` makes up for that.
            seen = torch.cat([later[:, sources], seen[:, window.present_size :]], 1)
            took_effect = window.after(plant(step), step.applied, later, changes)[:, columns]
            past = model.history.after(step.past, changes, step.applied)
            return torch.cat([seen, later, took_effect, past, step.commands], 1)

        def inputs(step: _Step) -> Tensor:
            return model.inputs(plant(step), step.applied, step.past)

        def linear(step: _Step) -> Tensor:
            return step.observations + model.linear_changes(inputs(step)) * simulator.is_predicted

        self._advance = self._jacobian(advance, self._passed_on)
        self._inputs = self._jacobian(inputs, simulator.net.weights[0].shape[1])
        self._linear = self._jacobian(linear, size)

    @torch.enable_grad()
    def _jacobian(self, linear: Callable[[_Step], Tensor], outputs: int) -> Tensor:
        rows = self._simulator.spread.new_zeros(outputs, sum(self._widths), requires_grad=True)
        return torch.autograd.grad(linear(_Step(*rows.split(self._widths, 1))).trace(), rows)[0]

    def _turn(self, states: Tensor) -> Tensor:
        """How fast each of a state's first columns changes with the observation behind it."""
        window = self._simulator.window
        rates = torch.ones_like(states[..., : window.present_size])
        for place, (column, turn, _) in enumerate(window.angles, window.observation_size):
            rates[..., column] = states[..., place] * (-tau / turn)
            rates[..., place] = states[..., column] * (tau / turn)
        return rates

    def _is_held(self, trace: Trace) -> Tensor:
        """Whether the rate limit has set each command."""
        window = self._simulator.window
        last = trace.states[:-1, :, window.motion_size :][..., : window.action_size]
        most = last.new_tensor(window.max_change)
        return (trace.commands == last - most) | (trace.commands == last + most)

    @torch.no_grad()
    def pull_back(self, trace: Trace, starts: Episodes, controller: PullBack) -> Tensor:
        """Go back through a trace on which `backward` has left the cost's direct slopes.

        It returns the slopes of the members' outputs.
        """
        simulator, window, net = self._simulator, self._simulator.window, self._simulator.net
        (steps, count, _), members = trace.commands.shape, simulator.members
        table = trace.states.new_zeros(steps + 1, count, sum(self._widths))
        slopes = _Step(*table.split(self._widths, -1))
        by_outputs = torch.zeros_like(trace.outputs)
        for into, leaf in (
            (slopes.seen, trace.states),
            (slopes.commands[:-1], trace.commands),
            (by_outputs, trace.outputs),
        ):
            into += 0 if leaf.grad is None else leaf.grad
        if trace.inputs.grad is not None:
            table[:-1].flatten(0, 1).addmm_(trace.inputs.grad.flatten(0, 2), self._inputs)

        is_free = _within(trace.unbounded, *simulator.box).float()
        scales = simulator.model.changes.scale * simulator.is_predicted
        scales = scales * _within(trace.outputs, -LARGEST_OUTPUT, LARGEST_OUTPUT)
        gains = starts.gains * _within(trace.driven, *simulator.bounds)
        late = gains * starts.delays.clamp(0, 1)
        prompt, is_held = gains - late, self._is_held(trace) if window.max_change else None
        turns = self._turn(trace.states) if window.angles else None
        first, *middle, final = net.weights
        weights = [x.mT.contiguous() for x in (*middle, final[..., : window.observation_size])]
        first = first.mT @ self._inputs

        rows, passed_on = table.unbind(), table[..., : self._passed_on].unbind()
        visible = table[..., : window.state_size + window.observation_size].unbind()
        last, later, applied, commands = (x.unbind() for x in slopes[4:])
        for time in reversed(range(steps)):
            if turns is not None:
                rows[time + 1][:, : window.present_size] *= turns[time + 1]
            row = rows[time].addmm_(passed_on[time + 1], self._advance)
            row.addmm_(by_sum := later[time] * is_free[time], self._linear)
            own = by_outputs[time].addcmul_(
                by_sum.view(members, count // members, -1), scales[time]
            )
            own = net.pull_back(own, weights, trace.layers[time])
            row.view(members, count // members, -1).baddbmm_(own, first)
            last[time].addcmul_(applied[time], late[time])
            own = commands[time].addcmul_(applied[time], prompt[time])
            if is_held is not None:
                row[:, window.motion_size :][:, : window.action_size].addcmul_(own, is_held[time])
                own = own * ~is_held[time]
            controller(time, own, visible[time])
        return by_outputs


def through_gains(gains: Tensor) -> PullBack:
    """The backward pass of a linear law."""
    return lambda _, slopes, into: into[:, : len(gains)].addmm_(slopes, gains.T)


class ThroughPolicy:
    """The backward pass of `TrackingPolicy.respond`. It leaves the slopes of `wanted` in `slopes`.

    `features`, `wanted` and the net's `layers` are those of all steps together.
    """

    @torch.no_grad()
    def __init__(
        self,
        policy: TrackingPolicy,
        trace: Trace,
        features: Tensor,
        wanted: Tensor,
        layers: Sequence[Tensor],
    ):
        self._net, count, size = policy.net, policy.config["errors"], trace.states.shape[-1]
        saturated = policy.errors(policy.window.observations(trace.states[:-1])).tanh()
        bounded = wanted.clamp(policy.action_low, policy.action_high)
        is_free = wanted == bounded
        self._by_integrals = saturated.new_zeros(len(saturated) + 1, *saturated.shape[1:])
        self._is_summing = torch.zeros_like(saturated)
        if policy.memory:
            last, has_begun, integrals = policy.parts(trace.memories[:-1])
            is_free &= (has_begun <= 0) | ((bounded - last).abs() <= policy.max_change)
            self._is_summing += (integrals + INTEGRAL_RATE * saturated).abs() <= INTEGRAL_LIMIT
            if trace.memories.grad is not None:
                self._by_integrals += policy.parts(trace.memories.grad)[2]
        self._is_free, self._steepness = is_free.float(), 1 - saturated.square()
        self._factors = policy.normaliser.rescale((features.abs() < INPUT_LIMIT).float())
        self._layers = [x.view(*wanted.shape[:2], -1).unbind() for x in layers]
        self._weights = [x.T.contiguous() for x in policy.net.weights]
        self._weights[-1] = self._weights[-1] * policy.commands.scale[:, None]
        self._linear, self._errors = (
            (policy.linear * policy.commands.scale).T,
            policy.errors.weights.T,
        )
        self._sizes, self.slopes = [size, count, count, count], torch.zeros_like(wanted)

    def __call__(self, time: int, slopes: Tensor, into: Tensor) -> None:
        slopes = torch.mul(slopes, self._is_free[time], out=self.slopes[time])
        hidden = self._net.pull_back(slopes, self._weights[1:], [x[time] for x in self._layers])
        features = (
            (hidden @ self._weights[0]).addmm_(slopes, self._linear).mul_(self._factors[time])
        )
        states, errors, saturated, integrals = features.split_with_sizes(self._sizes, 1)
        summed = self._by_integrals[time + 1] * self._is_summing[time]
        self._by_integrals[time].add_(integrals.add_(summed))
        errors.addcmul_(saturated.add_(summed, alpha=INTEGRAL_RATE), self._steepness[time])
        by_states, by_observations = into.tensor_split([self._sizes[0]], 1)
        by_states += states
        by_observations.addmm_(errors, self._errors)
