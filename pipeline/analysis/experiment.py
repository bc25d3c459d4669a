"""Choose the offsets to record next, where the model's doubt costs the aims most.

1. Plan commands that meet the aims in the model. They show where a good controller would go.
2. Treat the model as a linear regression, and weigh its uncertainty by how far it moves those runs.
3. Play square waves of many speeds and levels in the model, and take those that lower it most.

This is task-oriented experiment design (Wagenmaker, Simchowitz and Jamieson, 2021).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..core.errors import UnderstudyError
from ..core.seeds import make_generator
from ..core.types import Transitions, thinned
from ..nets.optimisers import Adam
from ..offline.model import linear_feedback, longest_replay, replaying
from ..offline.simulator import Rollout, Simulator
from .plant import Plant

NOISY_SHARE = 0.3  # With noise in this share of the steps, it has about a full wave's power.
_LOGGED_ROWS, _WAVES_AT_ONCE = 20_000, 50
_PLANS, _PLANNED_STEPS, _UPDATES, _RATE = 192, 48, 12, 0.02  # The rate is a share of the range.
_RUNS, _PLAYED_STEPS, _PARTS = 2, 300, 4
_HOLDS, _JITTER = (1, 2, 3, 5, 8, 13, 20, 30, 45, 65, 100), 0.25
# Each is a wave's two levels, as shares of the largest offset.
_LEVELS = [(-x, x) for x in (1, 0.5, 0.2)]
_LEVELS += [(a * s, b * s) for a, b in ((0, 1), (0.6, 1), (0, 0.4)) for s in (1, -1)]
_SINGLED_OUT = 4  # More commands than these are only varied together.
_MARGIN = 0.2  # This share of the way from a limit to the logs' median is avoided.
# These are shares of the logs. Training draws rows at random, and would hardly notice fewer.
_DURATIONS, _MOST_OF_THE_GAIN = (0.2, 0.5, 1.0), 0.8


class Wave(NamedTuple):
    """Each command switches between its two levels, after about `hold` steps on each.

    Some steps are white noise instead. A slow wave alone would carry the system far, but would not
    show a network what a quick change of the command does.
    """

    levels: Tensor  # (2, A)
    hold: int

    def offsets(self, steps: int, runs: int, generator: torch.Generator) -> Tensor:
        """Draw (T, runs, A) offsets. The holds vary, so that no two commands move in step."""
        size = self.levels.shape[1]
        draws = torch.rand(runs * size, 2 * steps // self.hold + 4, generator=generator)
        switches = (1 + _JITTER * (2 * draws - 1)).double().cumsum(1) - 2 * draws[:, -1:] - 1
        times = (torch.arange(steps).double() / self.hold).repeat(runs * size, 1)
        is_second = torch.searchsorted(switches, times).T.reshape(steps, runs, size) % 2 == 1
        wave, largest = self.levels[1].where(is_second, self.levels[0]), self.levels.abs().amax(0)
        draws = torch.rand(wave.shape, generator=generator)
        return wave.where(draws >= NOISY_SHARE, largest.where(2 * draws < NOISY_SHARE, -largest))


@dataclass(frozen=True)
class Design:
    parts: list[tuple[Wave, int]]  # Each wave comes with its number of steps.
    offsets: Tensor  # (T, A)
    spans: Tensor  # (2, O). They are the observations' 1st and 99th percentiles in the model.
    # These shares of the present standard deviation are left, with the offsets and without them.
    doubt_after: float
    doubt_otherwise: float


def _safe_box(plant: Plant) -> Tensor:
    """Return the user's (2, O + A) limits less a margin, since the model may be wrong near them."""
    problem, columns = plant.problem, plant.columns
    commands = torch.tensor([[-torch.inf], [torch.inf]]).expand(-1, plant.task.action_size)
    box = torch.cat([plant.restored(torch.stack(plant.task.healthy_box())), commands], 1)
    for name, limits in problem.goal.within.items():
        column = columns.find(name, "within", with_actions=True)
        box[0, column].clamp_(min=-torch.inf if limits.low is None else limits.low)
        box[1, column].clamp_(max=torch.inf if limits.high is None else limits.high)
    middle = columns.values(thinned(problem.logs, _LOGGED_ROWS)).median(0).values
    return (1 - _MARGIN) * box + _MARGIN * middle


class _Rig:
    """The model under the logged controller, to whose commands offsets can be added."""

    def __init__(self, plant: Plant):
        self._plant, self._problem, self._window = plant, plant.problem, plant.task.state_layout
        self._model = plant.ensemble.reunited().requires_grad_(False)
        self._model.net.mixed_precision = False
        self._feedback, self._safe_box = linear_feedback(plant.problem.controlled), _safe_box(plant)
        self.generator = make_generator(plant.seed, "experiment")
        # Rollouts stop one range beyond these observations: the recorded ones, stretched to reach
        # the targets. Every column is stretched, since speeds grow with distances.
        aims, recorded = plant.problem.aims, plant.problem.ranges
        distances = recorded - (middle := recorded.median(0).values)
        own, weights = distances[:, aims.tracked], aims.errors.weights[aims.tracked].diagonal()
        wanted = (own - aims.errors(recorded) / weights).abs().amax(0)
        growths = (wanted / own.abs().amax(0)).nan_to_num(0, 0).tolist()
        self._reach = middle + max([1, *growths]) * distances

    def _simulator(self, recorded: Transitions) -> Simulator:
        parts = recorded, self.generator, self._problem.aims.set_points
        return Simulator(self._model, self._problem.task, *parts, range_of=self._reach)

    def _rollout(self, simulator: Simulator, rows: Tensor, offsets: Tensor) -> Rollout:
        """Roll out with these offsets. The controller learns of them only by their effect."""
        window, bounds = self._window, self._problem.task.action_bounds()
        controller, episodes = replaying(simulator, rows, self._feedback), simulator.reset(rows, 1)
        episodes.seen.copy_(episodes.plant)
        seen, commands, turns = episodes.plant, None, iter(offsets.unbind())

        def respond(states: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
            nonlocal seen, commands
            if commands is not None:
                seen = window.after(seen, commands, window.observations(states))
            commands, time = controller(seen, time)
            commands = commands.clamp(*bounds)
            total = commands + next(turns)
            # The gradient passes the bounds, since the model's errors matter there too.
            return total.detach().clamp(*bounds) + (total - total.detach()), time

        return simulator.rollout(respond, episodes, len(offsets), noise=0, doubts=False)[0]

    def plans(self, recorded: Transitions, sizes: Tensor) -> tuple[Transitions, Tensor]:
        """Plan runs that meet the aims, and give their errors' (T, B, A) gradient by each command.

        Without aims, each run only has a random constant offset.
        """
        task, aims, simulator = self._problem.task, self._problem.aims, self._simulator(recorded)
        rows, (low, high) = simulator.draw_rows(_PLANS, 0.3), task.action_bounds()
        draws = 2 * torch.rand(len(rows), len(sizes), generator=self.generator) - 1
        shares = torch.zeros(min(_PLANNED_STEPS, task.horizon), *draws.shape, requires_grad=True)

        def planned() -> Rollout:
            return self._rollout(simulator, rows, sizes * draws + (high - low) * shares)

        def slopes(rollout: Rollout, costs: Tensor) -> Tensor:
            return torch.autograd.grad((costs * rollout.alive).sum(), shares)[0].nan_to_num(0, 0, 0)

        optimiser = Adam([shares], _RATE, (0.5, 0.9), fused=True)
        for _ in range(_UPDATES * aims.goal.has_aims):
            shares.grad = slopes(rollout := planned(), aims.cost(rollout))
            optimiser.step()
        reached = self._window.observations((rollout := planned()).next_observations)
        spreads = self._reach.std(0).clamp(min=1e-12)
        errors = aims.misses(rollout) if aims.tracked else reached / spreads
        # With random signs, the gradient's square estimates the Hessian of the squared errors.
        signs = 2 * torch.randint(2, errors.shape, generator=self.generator) - 1
        found = slopes(rollout, (errors * signs).sum(-1))
        # One run that an unstable plant blows up must not decide.
        lengths = found.norm(dim=(0, 2), keepdim=True).clamp(min=1e-30)
        return rollout.map(Tensor.detach), found * (lengths.quantile(0.75) / lengths).clamp(max=1)

    def unsafe_share(self, rollout: Rollout) -> float:
        """Measure the share of steps that come near the limits, or go far beyond the data."""
        values, (low, high) = self._plant.columns.values(rollout), self._safe_box
        is_beyond = ((values < low) | (values > high)).any(-1)
        return float((is_beyond | rollout.terminated | rollout.diverged).float().mean())

    @torch.no_grad()
    def play(self, waves: list[Wave]) -> Iterator[Rollout]:
        """Yield each wave's steps in a row. All start alike, and are played in every member."""
        simulator, members = self._simulator(self._problem.controlled), self._model.members
        steps, runs = longest_replay(simulator, _PLAYED_STEPS), members * _RUNS
        usable = (simulator.steps_left >= steps).nonzero()[:, 0]
        starts = usable[torch.linspace(0, len(usable) - 1, runs).long()]
        for first in range(0, len(waves), _WAVES_AT_ONCE):
            some = waves[first : first + _WAVES_AT_ONCE]
            offsets = torch.stack([x.offsets(steps, runs, self.generator) for x in some], 2)
            rows = starts.repeat_interleave(len(some))
            played = self._rollout(simulator, rows, offsets.flatten(1, 2))
            played = played.map(lambda x: x.flatten(0, 1))
            yield from (played[place :: len(some)] for place in range(len(some)))


class _Doubt:
    """The variance that the model's errors give the planned runs, as rows are added to the logs.

    The errors are taken to be linear in the state and the command, with a prior worth one row.
    """

    def __init__(self, plant: Plant, rig: _Rig, sizes: Tensor):
        problem, logs = plant.problem, thinned(plant.problem.logs, _LOGGED_ROWS)
        plans = [rig.plans(x, sizes) for x in (problem.controlled, problem.runs) if x]
        planned = torch.cat([self._inputs(x) for x, _ in plans], 1)
        variances, self._centre = torch.var_mean(planned.flatten(0, 1), 0)
        self._scale = (variances + self._inputs(logs).var(0)).rsqrt().nan_to_num(posinf=0)
        slopes = torch.cat([x for _, x in plans], 1).double()
        weights = torch.einsum("tba,tbf->baf", slopes, self._features(planned)).flatten(0, 1)
        self._hessian = weights.T @ weights
        self._known = len(problem.logs) * self.information(logs) + torch.eye(weights.shape[1])
        self._at_first = self._variance(self._known).clamp(min=1e-300)

    def _inputs(self, steps: Transitions) -> Tensor:
        return torch.cat([steps.observations, steps.actions], -1)

    def _features(self, inputs: Tensor) -> Tensor:
        return functional.pad((inputs - self._centre) * self._scale, (0, 1), value=1).double()

    def _variance(self, information: Tensor) -> Tensor:
        variance: Tensor = torch.linalg.solve(information, self._hessian).trace()
        return variance

    def information(self, steps: Transitions) -> Tensor:
        """Compute the Fisher information of an average one of these steps."""
        features = self._features(self._inputs(steps))
        return features.T @ features / len(features)

    def left(self, added: Tensor) -> float:
        """Find the share of the present standard deviation that this information would leave."""
        return float((self._variance(self._known + added) / self._at_first).sqrt())


def _candidates(sizes: Tensor, longest: int) -> list[Wave]:
    """List the waves to choose from. The first has no offsets."""
    varied = sizes.nonzero()[:, 0]
    singles = [*torch.diag(sizes)[varied]] if 1 < len(varied) <= _SINGLED_OUT else []
    holds = [x for x in _HOLDS if x == 1 or 3 * x <= longest]
    return [Wave(0 * sizes.expand(2, -1), 1)] + [
        Wave(torch.outer(torch.tensor(sorted(levels)), own), hold)
        for own, levels, hold in product([sizes, *singles], _LEVELS, holds)
    ]


def design(plant: Plant, sizes: Tensor, rows: int | None) -> Design:
    """Design offsets of at most `sizes`. Without `rows`, it finds out how many rows pay."""
    rig, longest = _Rig(plant), min(_PLAYED_STEPS, plant.task.horizon)
    doubt, waves = _Doubt(plant, rig, sizes), _candidates(sizes, longest)
    each, unsafe = zip(
        *((doubt.information(x), rig.unsafe_share(x)) for x in rig.play(waves)), strict=True
    )
    if not (safe := [x for x in range(1, len(waves)) if unsafe[x] <= unsafe[0]]):
        raise UnderstudyError(
            "in the model, even the smallest offsets bring the system nearer to its limits than "
            "your controller does, or far beyond your logs. Give a smaller size"
        )
    logged = len(plant.problem.logs)
    counts = [rows] if rows else [max(longest, round(x * logged)) for x in _DURATIONS]
    fewest, chosen = counts[0], list[int]()
    for _ in range(parts := min(_PARTS, max(1, fewest // longest))):
        before = sum(each[x] for x in chosen)
        chosen.append(min(safe, key=lambda x: doubt.left((before + each[x]) * fewest / parts)))
    mixed = torch.stack([each[x] for x in chosen]).mean(0)
    gains = {x: 1 - doubt.left(x * mixed) for x in counts}
    count = next((x for x in counts if gains[x] >= _MOST_OF_THE_GAIN * gains[counts[-1]]), fewest)

    steps = torch.tensor(chosen)[torch.arange(count) * parts // count].bincount().tolist()
    found = [(waves[x], steps[x]) for x in dict.fromkeys(chosen)]
    states = torch.cat([x.next_observations for x in rig.play([x for x, _ in found])])
    reached = plant.task.state_layout.observations(states)
    return Design(
        found,
        torch.cat([wave.offsets(length, 1, rig.generator)[:, 0] for wave, length in found]),
        plant.restored(reached.quantile(torch.tensor([0.01, 0.99]), 0)),
        1 - gains[count],
        doubt.left(count * each[0]),
    )
