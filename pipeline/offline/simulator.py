"""The learned model as a simulator, and the one function that rolls a policy out in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from ..core.seeds import random_rows
from ..core.task import Task
from ..core.types import Batch, Transitions
from ..dynamics.ensemble import Ensemble
from ..nets.actor import Actor
from ..nets.mlp import MLP
from .config import GradientsConfig

# From states and its own state, a controller gives commands and its next state.
Respond = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
_LONGEST_EPISODE, _RESTING_STEPS = 2000, 5
LARGEST_OUTPUT = 50.0  # in standard deviations of a member's targets


def greedy(policy: Actor) -> Respond:
    def respond(states: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
        actions, later = policy.act(states, None, own if policy.memory else None)
        return actions, own if later is None else later

    return respond


@dataclass(frozen=True)
class Episodes(Batch):
    """Rollouts under way. Each has a plant of its own, of which the policy is told nothing."""

    rows: Tensor  # The recorded step whose inputs it follows next.
    ages: Tensor
    plant: Tensor  # The model's state, which remembers the commands as they took effect.
    past: Tensor  # What a model with a history of its own keeps.
    seen: Tensor  # The policy's state, which remembers the commands as they were given.
    memory: Tensor  # What the policy keeps for itself.
    last: Tensor  # The latest commands in one row, newest first, as many as its delay needs.
    waits: Tensor  # Its inputs stay as they are for the next rollout.
    gains: Tensor
    loads: Tensor
    delays: Tensor  # In steps.


@dataclass(frozen=True)
class Rollout(Transitions):
    """(T, B) steps, in the policy's states. They go on after an episode's end."""

    memories: Tensor  # What the policy keeps for itself, after each step.
    diverged: Tensor  # The model has run far out of the range of the data.
    uncertainty: Tensor  # Two members' disagreement, over the threshold.

    @property
    def alive(self) -> Tensor:
        """Whether no earlier step has ended the episode."""
        return self.ended.cumsum(0) - self.ended.long() == 0

    def episodes(self) -> list[Self]:
        """Split the rollout into episodes, each cut off at its end."""
        by_episode, lengths = self.map(lambda x: x.transpose(0, 1)), self.alive.sum(0).tolist()
        return [by_episode[torch.tensor(row)][:length] for row, length in enumerate(lengths)]


class Trace(NamedTuple):
    """The (T, B, .) values of a rollout. The first two also hold those after its last step."""

    states: Tensor
    memories: Tensor
    commands: Tensor
    inputs: Tensor  # (T, M, N, .), of the members
    outputs: Tensor
    driven: Tensor  # The commands as they took effect, before their bounds.
    unbounded: Tensor  # The next observations, before their bounds.
    layers: list[list[Tensor]]  # Each step's hidden layers, if `Simulator.trace` made it.


class Simulator:
    """The rows are shared equally among the members of `net`.

    A rollout begins at a recorded step. The columns in `given` then follow that recording.
    """

    def __init__(
        self,
        model: Ensemble,
        task: Task,
        recorded: Transitions,
        generator: torch.Generator,
        given: Sequence[int] = (),
        threshold: float = 1.0,
        net: MLP | None = None,
        range_of: Tensor | None = None,  # observations that span the data, if `recorded` does not
        is_averaged: bool = False,  # The members' mean plays every row. `Adjoint` cannot follow.
    ):
        self._is_averaged = is_averaged
        self.model, self.net, self._threshold = model, net or model.net, threshold
        self._task, self.window, self._generator = task, task.state_layout, generator
        self.recorded, self.members = recorded, len(self.net.biases[0])
        self.bounds = task.action_bounds(generator.device)
        before, after = map(
            self.window.observations, (recorded.observations, recorded.next_observations)
        )
        is_given = torch.zeros_like(before[0])
        is_given[[*self.window.inputs, *given]] = 1
        self._given_changes = self.window.change(before, after) * is_given
        self.is_predicted, self._has_moving_inputs = 1 - is_given, self._given_changes.any()
        self.noise = getattr(model, "sensor_noise", 0) * self.is_predicted
        # Far outside the data a member may run away, and infinities would poison the gradients.
        spanning = before if range_of is None else range_of
        (low, high), self.spread = spanning.aminmax(dim=0), spanning.std(0)
        self._far = 2 * low - high, 2 * high - low
        self.box = model.saturate(self._far[0]), model.saturate(self._far[1])
        self._centre = recorded.actions.median(0).values
        self.action_spread = 1.5 * (recorded.actions - self._centre).abs().median(0).values
        places = torch.arange(len(recorded), device=generator.device)
        ends = places.masked_fill(~recorded.ended, len(recorded) - 1)
        self.steps_left = ends.flip(0).cummin(0).values.flip(0) - places + 1
        self._places, self._past = recorded.steps_into_episode(), model.history.before(recorded)
        self._firsts = recorded.early_rows(1)
        self.drifts: Tensor | None = None  # (K, O): errors that are added to the steps in turn.

    def draw_rows(self, count: int, first_share: float) -> Tensor:
        """Draw equally many starts for each member. In long recordings, most are mid-episode."""
        shape, generator = (self.members * max(1, count // self.members),), self._generator
        firsts = self._firsts[random_rows(len(self._firsts), shape, generator)]
        share = first_share * min(1, _LONGEST_EPISODE * len(self._firsts) / len(self.recorded))
        is_first = torch.rand(shape, generator=generator, device=generator.device) < share
        return firsts.where(is_first, random_rows(len(self.recorded), shape, generator))

    def reset(self, rows: Tensor, memory: int = 0) -> Episodes:
        """Start episodes at these rows. At a recording's start, the policy knows no past."""
        window, states = self.window, self.recorded.observations[rows]
        is_first = self._places[rows, None] == 0
        seen = window.first(window.observations(states)).where(is_first, states)
        actions = self.recorded.actions[rows]
        zeros = torch.zeros_like(actions)
        own = states.new_zeros(len(rows), memory)
        unvaried = {"waits": rows < 0, "gains": zeros + 1, "loads": zeros, "delays": zeros}
        return Episodes(rows, 0 * rows, states, self._past[rows], seen, own, actions, **unvaried)

    def varied(self, episodes: Episodes, most: GradientsConfig) -> Episodes:
        """Draw a gain, load and delay for each episode. Many are small, and a few reach `most`."""
        shape, generator = episodes.last.shape, self._generator
        draws = 2 * torch.rand(4, *shape, generator=generator, device=generator.device) - 1
        draws = draws[:3] * (2 * draws[3, :, :1] + 0.6).clamp(0, 1)
        gains = 1 + most.gain * draws[0]
        loads = (1 - gains) * self._centre + most.load * draws[1] * self.action_spread
        return replace(episodes, gains=gains, loads=loads, delays=most.delay * draws[2].abs())

    def changed(self, episodes: Episodes, gains: Tensor, delays: Tensor, loads: Tensor) -> Episodes:
        """Set each episode's gain, delay and load, all (B, 1). A load is a share of the range.

        A gain scales a command about zero, or about its usual value if zero is out of its range.
        """
        low, high = self.bounds
        pivots = self._centre * ((low > 0) | (high < 0))
        loads = (1 - gains) * pivots + loads * (high - low)
        last = episodes.last.repeat(1, max(1, int(delays.max().ceil())))
        return replace(episodes, gains=gains, loads=loads, delays=delays, last=last)

    def with_waits(self, episodes: Episodes, share: float) -> Episodes:
        """Hold some resting inputs for longer, so that a policy cannot learn the logs' timing."""
        rows, generator = episodes.rows, self._generator
        recent = (rows - torch.arange(_RESTING_STEPS).to(rows)[:, None]).clamp(min=0)
        is_resting = ~self._given_changes[recent].any(-1).any(0)
        draws = torch.rand(rows.shape, generator=generator, device=generator.device)
        return replace(episodes, waits=is_resting & (draws < share))

    def steps_to_go(self, episodes: Episodes) -> Tensor:
        """Count each episode's remaining steps. Moving inputs last only as long as their log."""
        left = self._task.horizon - episodes.ages
        return left.minimum(self.steps_left[episodes.rows]).where(self._has_moving_inputs, left)

    def _outside(self, episodes: Episodes, steps: int, noise: float) -> Tensor:
        """(T, B, O): the part of each change that does not come from the model."""
        times, generator = torch.arange(steps).to(episodes.rows)[:, None], self._generator
        left = self.steps_left[episodes.rows]
        changes = self._given_changes[episodes.rows + times.minimum(left - 1)]
        changes *= ((times < left) & ~episodes.waits)[..., None]
        if self.drifts is not None:
            firsts = random_rows(len(self.drifts), episodes.rows.shape, generator)
            changes += self.drifts[(firsts + times) % len(self.drifts)] * self.is_predicted
        if noise:
            draws = torch.randn(changes.shape, generator=generator, device=generator.device)
            changes.addcmul_(draws, self.noise, value=noise)
        return changes

    def _disagreement(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """Measure the (T, B) disagreement between each row's own member and the next one."""
        others = self.net(inputs.transpose(0, 1).flatten(1, 2).roll(1, 0)).roll(-1, 0)
        others = others.unflatten(1, (len(inputs), -1)).transpose(0, 1)
        gaps = (outputs - others[..., : outputs.shape[-1]]) * self.is_predicted
        lengths: Tensor = (gaps.square().sum(-1) + 1e-12).sqrt()
        return lengths.flatten(1) / self._threshold

    def _trace(
        self, respond: Respond, episodes: Episodes, steps: int, noise: float
    ) -> tuple[Trace, Episodes]:
        model, window, history = self.model, self.window, self.model.history
        plant, past, seen, memory = episodes.plant, episodes.past, episodes.seen, episodes.memory
        queue = list(episodes.last.split(window.action_size, -1))
        shares = [(episodes.delays - age).clamp(0, 1) for age in range(len(queue))]
        observations, outsides = window.observations(plant), self._outside(episodes, steps, noise)
        predict = model.predictor(self.net, self.is_predicted, LARGEST_OUTPUT, self._is_averaged)

        before, during = [(seen, memory)], []
        with torch.inference_mode(not torch.is_grad_enabled()):
            for outside in outsides:
                commands, memory = respond(seen, memory)
                driven = commands = window.limited(seen, commands)
                for earlier, share in zip(queue, shares, strict=True):
                    driven = driven.lerp(earlier, share)
                driven = episodes.loads.addcmul(driven, episodes.gains)
                changes, inputs, outputs = predict(
                    plant, applied := driven.clamp(*self.bounds), past
                )
                unbounded = window.wrapped(observations + changes + outside)
                later = unbounded.clamp(*self.box)
                if window.steps or history.steps:
                    changes = window.change(observations, later)
                plant = window.after(plant, applied, later, changes)
                past = history.after(past, changes, applied)
                seen = window.after(seen, commands, later, changes) if window.steps else plant
                observations, queue = later, [commands, *queue[:-1]]
                before.append((seen, memory))
                during.append((commands, inputs, outputs, driven, unbounded))

        columns: Any = map(torch.stack, (*zip(*before, strict=True), *zip(*during, strict=True)))
        moves = (self.steps_left[episodes.rows] - 1).clamp(max=steps) * ~episodes.waits
        last = torch.cat(queue, -1)
        kept = {"plant": plant, "past": past, "seen": seen, "memory": memory, "last": last}
        after = replace(episodes, rows=episodes.rows + moves, ages=episodes.ages + steps, **kept)
        return Trace._make([*columns, []]), after.map(lambda x: x.detach().clone())

    @torch.no_grad()
    def trace(
        self, respond: Respond, episodes: Episodes, steps: int, noise: float = 1.0
    ) -> tuple[Trace, Episodes]:
        """Record a rollout for `Adjoint` without a graph. Also return the episodes after it."""
        with self.net.recording() as hidden:
            trace, after = self._trace(respond, episodes, steps, noise)
        for values in (trace.states, trace.memories, trace.commands, trace.inputs, trace.outputs):
            values.requires_grad_()
        depth = len(hidden) // steps
        trace.layers.extend(hidden[x : x + depth] for x in range(0, len(hidden), depth))
        return trace, after

    def steps_of(self, trace: Trace, starts: Episodes, doubts_every: int = 1) -> Rollout:
        """Turn a trace into steps. The disagreement is measured every so many, or for 0 never."""
        states, successors = trace.states[:-1], trace.states[1:]
        times = torch.arange(1, len(states) + 1).to(starts.rows)[:, None]
        reached = self.window.observations(successors.detach())
        terminated = self._task.terminated(reached)
        is_far = ((reached <= self._far[0]) | (reached >= self._far[1])) & (self.spread > 0)
        uncertainty = torch.zeros_like(reached[..., 0])
        if doubts_every:
            gaps = self._disagreement(trace.inputs[::doubts_every], trace.outputs[::doubts_every])
            uncertainty = gaps.repeat_interleave(doubts_every, 0)[: len(states)]
        ends = terminated, (times >= self.steps_to_go(starts)) & ~terminated
        steps = states, trace.commands, successors, *ends
        return Rollout(*steps, trace.memories[1:], is_far.any(-1), uncertainty)

    def rollout(
        self,
        respond: Respond,
        episodes: Episodes,
        steps: int,
        noise: float = 1.0,
        doubts: bool = True,
    ) -> tuple[Rollout, Episodes]:
        """Roll a controller out. Also return the episodes after it, detached from the graph."""
        trace, after = self._trace(respond, episodes, steps, noise)
        return self.steps_of(trace, episodes, int(doubts)), after
