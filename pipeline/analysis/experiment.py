"""Choose the offsets to record next, where the model's doubt costs the aims most.

The members' last layers make the model a linear regression on their features, whose doubt follows
from the features that the logs hold. The aims' gradient through the model weighs that doubt, and
each candidate is played in the model to see which features it would add. This is c-optimal design
(Elfving, 1952), for the purpose of control (Hjalmarsson, 2005).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.seeds import make_generator
from ..core.types import Transitions, thinned
from ..nets.actor import Actor
from ..offline.model import linear_feedback, longest_replay, replaying
from ..offline.simulator import Respond, Rollout, Simulator
from .plant import Plant

USUAL_SIZE = 0.1  # of a command's range
_LOGGED_ROWS, _CANDIDATE_ROWS, _FEATURED_MEMBERS = 20_000, 800, 2
_PROBES, _PROBED_STEPS, _RUNS, _PLAYED_STEPS = 192, 48, 2, 200
_HOLDS = 1, 2, 4, 8, 16, 32, 64
# Each is a mean and a swing about it, as shares of the largest offset.
_SHAPES = [(0, 1), (0, 0.5), (0, 0.2), *((x * s, x) for x in (0.5, 0.2) for s in (1, -1))]
_SINGLED_OUT = 4  # More commands than these are only varied together.
_MARGIN = 0.2  # of the way from a limit to the logs' median
_DURATIONS, _MOST_OF_THE_GAIN = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0), 0.8  # shares of the logs


class Signal(NamedTuple):
    """Each varied command jumps at random between its mean plus and minus its swing."""

    means: Tensor
    swings: Tensor
    hold: int  # steps between chances to jump

    def offsets(self, steps: int, runs: int, generator: torch.Generator) -> Tensor:
        shape = steps // self.hold + 1, runs, len(self.means)
        signs = 2 * torch.randint(2, shape, generator=generator) - 1
        return self.means + self.swings * signs.repeat_interleave(self.hold, 0)[:steps]


@dataclass(frozen=True)
class Design:
    signal: Signal
    offsets: Tensor  # (T, A)
    column: int  # The observation that it moves furthest,
    span: list[float]  # and its 5th, 50th and 95th percentile in the model.
    doubted: Tensor  # (O,): the observation around which the doubt costs most.
    doubt_after: float  # A standard deviation, as a share of the present one.
    doubt_otherwise: float  # Likewise, after as many rows without offsets.


class _Designer:
    def __init__(self, plant: Plant, policy: Actor | None):
        self._plant, self._problem, self._policy = plant, plant.problem, policy
        self._model = plant.ensemble.reunited().requires_grad_(False)
        self._model.net.mixed_precision = False
        # Where the linear part is exact, the members have no say, and no gradient would pass.
        self._model.changes.scale.clamp_(min=1e-9)
        self.generator = make_generator(plant.seed, "experiment")
        self._window, self._feedback = plant.task.state_layout, linear_feedback(plant.problem.logs)

    @cached_property
    def _reach(self) -> Tensor:
        """Observations that span the recordings and the targets. An experiment stays near these."""
        aims, recorded = self._problem.aims, self._problem.ranges
        wanted, places = recorded.clone(), range(len(aims.tracked))
        wanted[:, aims.tracked] -= aims.errors(recorded) / aims.errors.weights[aims.tracked, places]
        return torch.cat([recorded, wanted])

    def _simulator(self, recorded: Transitions) -> Simulator:
        problem = self._problem
        parts = recorded, self.generator, problem.aims.set_points
        return Simulator(self._model, problem.task, *parts, range_of=self._reach)

    @contextmanager
    def _tapped(self) -> Iterator[tuple[list[Tensor], list[Tensor]]]:
        """Each step's inputs to the members, and zeros that are added to their outputs."""
        inputs, errors = list[Tensor](), list[Tensor]()

        def tap(_: object, given: tuple[Tensor], outputs: Tensor) -> Tensor:
            inputs.append(given[0].detach().flatten(0, 1))
            errors.append(torch.zeros_like(outputs, requires_grad=True))
            return outputs + errors[-1]

        with self._model.net.register_forward_hook(tap):
            yield inputs, errors

    @torch.no_grad()
    def features(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        hidden = self._model.net.with_last_hidden(rows.expand(self._model.members, -1, -1))[1]
        parts = [torch.ones_like(rows[:, :1]), rows, *hidden[:_FEATURED_MEMBERS]]
        return torch.cat(parts, 1).double().view(*inputs.shape[:-1], -1)

    def information(self, inputs: Tensor) -> Tensor:
        """What an average one of these rows tells about the regression's weights."""
        features = self.features(inputs)
        return features.T @ features / len(features)

    def logged_information(self) -> Tensor:
        """With a prior that is worth one row."""
        logs = thinned(self._problem.logs, _LOGGED_ROWS)
        each = self.information(self._model.inputs(logs.observations, logs.actions))
        return len(self._problem.logs) * each + torch.eye(len(each))

    def _stakes(self, rollout: Rollout) -> Tensor:
        """(T, B): what must come out right. Random signs keep errors from cancelling out."""
        aims, reached = self._problem.aims, self._window.observations(rollout.next_observations)
        if aims.goal.has_aims and not aims.tracked:
            return aims.cost(rollout)
        spreads = self._problem.ranges.std(0).clamp(min=1e-12)
        errors = aims.misses(rollout) if aims.tracked else reached / spreads
        signs = 2 * torch.randint(2, errors.shape[1:], generator=self.generator) - 1
        return (errors * signs).sum(-1)

    def sensitivities(self, recorded: Transitions, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """(B, O, F): the stakes' gradient in the weights, and (B, O): where each rollout went."""
        simulator = self._simulator(recorded)
        rows, policy = simulator.draw_rows(_PROBES, 0.3), self._policy
        respond: Respond = replaying(simulator, rows, self._feedback)
        if policy:
            respond = policy.respond
        episodes = simulator.reset(rows, policy.memory if policy else 1)
        if not policy:  # A better controller would give other commands than the logged one.
            draws = 2 * torch.rand(episodes.loads.shape, generator=self.generator) - 1
            episodes = replace(episodes, loads=sizes * draws)
        with self._tapped() as (inputs, errors):
            steps = min(_PROBED_STEPS, self._problem.task.horizon)
            rollout = simulator.rollout(respond, episodes, steps, 0, doubts=False)[0]
        total = (self._stakes(rollout) * rollout.alive).sum()
        slopes = torch.stack(torch.autograd.grad(total, errors)).flatten(1, 2).nan_to_num(0, 0, 0)
        # One rollout that an unstable plant blows up must not decide.
        sizes = slopes.norm(dim=(0, 2), keepdim=True).clamp(min=1e-30)
        slopes = slopes * (sizes.quantile(0.75) / sizes).clamp(max=1)
        weights = torch.einsum("tbo,tbf->bof", slopes.double(), self.features(torch.stack(inputs)))
        return weights, self._window.observations(rollout.observations.detach()).median(0).values

    def _is_outside(self, rollout: Rollout) -> Tensor:
        """Of the user's limits, less a margin, since the model is least sure where it is sent."""
        problem, columns = self._problem, self._plant.columns
        box = torch.stack(problem.task.healthy_box())
        commands = torch.tensor([[-torch.inf], [torch.inf]]).expand(-1, problem.task.action_size)
        box = torch.cat([self._plant.restored(box), commands], 1)
        for name, limits in problem.goal.within.items():
            column = columns.find(name, "within", with_actions=True)
            box[0, column].clamp_(min=-torch.inf if limits.low is None else limits.low)
            box[1, column].clamp_(max=torch.inf if limits.high is None else limits.high)
        middle = columns.values(thinned(problem.logs, _LOGGED_ROWS)).median(0).values
        low, high = (1 - _MARGIN) * box + _MARGIN * middle
        values = columns.values(rollout)
        is_beyond: Tensor = ((values < low) | (values > high)).any(-1)
        return is_beyond | rollout.terminated | rollout.diverged

    @torch.no_grad()
    def play(self, signals: list[Signal]) -> tuple[Tensor, Tensor, Tensor]:
        """The logged controller with each signal added, from the same starts in every member.

        By signal, it gives the members' inputs, the observations, and the share of unsafe steps.
        """
        simulator, members = self._simulator(self._problem.logs), self._model.members
        steps = longest_replay(simulator, _PLAYED_STEPS)
        usable = (simulator.steps_left >= steps).nonzero()[:, 0]
        starts = usable[torch.linspace(0, len(usable) - 1, members * _RUNS).long()]
        rows = starts.view(members, 1, _RUNS).expand(-1, len(signals), -1).flatten()
        drawn = [x.offsets(steps, members * _RUNS, self.generator) for x in signals]
        offsets = torch.stack([x.unflatten(1, (members, -1)) for x in drawn], 2).flatten(1, 3)
        respond, episodes = replaying(simulator, rows, self._feedback), simulator.reset(rows, 1)
        episodes.seen.copy_(episodes.plant)
        taken = []
        with self._tapped() as (inputs, _):
            for loads in offsets:
                step, episodes = simulator.rollout(
                    respond, replace(episodes, loads=loads), 1, noise=0, doubts=False
                )
                taken.append(replace(step, actions=step.actions + loads))
        rollout = Rollout.concatenate(taken)

        def by_signal(values: Tensor) -> Tensor:
            return (
                torch.unflatten(values, 1, (members, len(signals), -1)).movedim(2, 0).flatten(1, 3)
            )

        unsafe = by_signal(self._is_outside(rollout)).float().mean(1)
        reached = self._window.observations(rollout.next_observations)
        return by_signal(torch.stack(inputs)), by_signal(reached), unsafe


def _candidates(sizes: Tensor, longest: int) -> list[Signal]:
    """The first has no offsets."""
    varied = sizes.nonzero()[:, 0]
    singles = [*torch.diag(sizes)[varied]] if 1 < len(varied) <= _SINGLED_OUT else []
    holds = [x for x in _HOLDS if x == 1 or 3 * x <= longest]
    return [Signal(0 * sizes, 0 * sizes, 1)] + [
        Signal(mean * own, swing * own, hold)
        for own, (mean, swing), hold in product([sizes, *singles], _SHAPES, holds)
    ]


def design(plant: Plant, policy: Actor | None, sizes: Tensor, rows: int | None) -> Design:
    """`sizes` has each command's largest offset. Without a policy, the logged controller plays."""
    problem, designer = plant.problem, _Designer(plant, policy)
    sources = [problem.logs, *([problem.runs] if problem.runs else [])]
    probed = (designer.sensitivities(x, sizes) for x in sources)
    slopes, places = map(torch.cat, zip(*probed, strict=True))
    known = designer.logged_information()
    costs = torch.einsum("bof,fg,bog->b", slopes, known.inverse(), slopes)
    stakes = slopes.flatten(0, 1).T @ slopes.flatten(0, 1)

    longest = min(_PLAYED_STEPS, problem.task.horizon)
    inputs, reached, unsafe = designer.play(signals := _candidates(sizes, longest))
    kept = torch.randperm(inputs.shape[1], generator=designer.generator)[:_CANDIDATE_ROWS]
    safe = (unsafe <= unsafe[0]).nonzero()[:, 0].tolist()
    if len(safe) < 2:
        raise UnderstudyError(
            "in the model, even the smallest offsets bring the system nearer to its limits than "
            "your controller does. Give a smaller size"
        )
    added = {x: designer.information(inputs[x, kept]) for x in safe}

    def doubt(index: int, count: int) -> float:
        left = torch.linalg.solve(known + count * added[index], stakes).trace()
        return float((left / costs.sum().clamp(min=1e-30)).sqrt())

    counts = [rows] if rows else [max(longest, round(x * len(problem.logs))) for x in _DURATIONS]
    best = min(safe[1:], key=lambda x: doubt(x, counts[len(counts) // 2]))
    enough = _MOST_OF_THE_GAIN * (1 - doubt(best, counts[-1]))
    count = next(x for x in counts if 1 - doubt(best, x) >= enough or x == counts[-1])
    moves = (reached[best] - reached[0]).std(0) / problem.ranges.std(0).clamp(min=1e-12)
    column = problem.aims.tracked[0] if len(problem.aims.tracked) == 1 else int(moves.argmax())
    span = plant.restored(reached[best].quantile(torch.tensor([0.05, 0.5, 0.95]), 0))[:, column]
    return Design(
        signals[best],
        signals[best].offsets(count, 1, designer.generator)[:, 0],
        column,
        span.tolist(),
        plant.restored(places[costs.argsort()[-len(costs) // 20]]),
        doubt(best, count),
        doubt(0, count),
    )
