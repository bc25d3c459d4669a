"""Run the model free under recorded commands, and measure how far it drifts on held-out logs."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.types import Transitions
from .plant import Plant
from .step import ModelStep

_PIECES, _LONGEST = 64, 1000


@dataclass(frozen=True)
class Pieces:
    """It holds (T, B) recorded steps. A piece that has ended repeats its last step."""

    observations: Tensor
    actions: Tensor
    is_recorded: Tensor


def steps_left(recorded: Transitions) -> Tensor:
    """Count the steps from each row to the end of its episode, including that row."""
    lengths = torch.tensor([len(x) for x in recorded.episodes()])
    return lengths.repeat_interleave(lengths) - recorded.steps_into_episode()


def pieces_from(plant: Plant, recorded: Transitions, rows: Tensor, longest: int) -> Pieces:
    left = steps_left(recorded)[rows]
    times = torch.arange(min(longest, int(left.max())))[:, None]
    steps = recorded[rows + times.minimum(left - 1)]
    observations = plant.task.state_layout.observations(steps.observations.double())
    return Pieces(observations, steps.actions.double(), times < left)


@torch.no_grad()
def free_run(
    step: ModelStep, observations: Tensor, actions: Tensor, warm_up: int, apart: bool = False
) -> Tensor:
    """Predict (T, B, O) observations, or (T, M, B, O) if each member runs `apart` from the rest.

    After the first `warm_up` observations, only their input columns are read.
    """
    if apart:
        observations, actions = (
            x[:, None].expand(-1, step.model.members, -1, -1) for x in (observations, actions)
        )
    run, state = [observations[0]], actions.new_zeros(*actions.shape[1:-1], step.memory)
    for time, recorded in enumerate(observations[1:], 1):
        later, state = step(run[-1], actions[time - 1], state, apart)
        run.append(later.where((step.is_predicted > 0) & (time >= warm_up), recorded))
    return torch.stack(run)


def _misses(plant: Plant, pieces: Pieces, run: Tensor) -> Tensor:
    misses = plant.step.window.change(pieces.observations, run).abs()
    return misses.masked_fill(~pieces.is_recorded[..., None], torch.nan)


def _held_out(plant: Plant, warm_up: int, steps: int) -> tuple[Pieces, int]:
    """Take pieces from all over the held-out logs, with as much of this warm-up as they allow."""
    left = steps_left(holdout := plant.problem.holdout)
    warm_up = max(1, min(warm_up, int(left.max()) // 2))
    usable = (left >= min(warm_up + steps, (int(left.max()) + warm_up + 1) // 2)).nonzero()[:, 0]
    rows = usable[torch.linspace(0, len(usable) - 1, _PIECES).long().unique()]
    return pieces_from(plant, holdout, rows, warm_up + steps), warm_up


def _spread(step: ModelStep, run: Tensor, pieces: Pieces, warm_up: int) -> Tensor:
    members = free_run(step, pieces.observations, pieces.actions, warm_up, apart=True)
    return step.window.change(run[:, None], members).square().mean(1).sqrt()


def half_widths(plant: Plant, pieces: Pieces, run: Tensor, warm_up: int, level: float) -> Tensor:
    """Size a (T, B, O) band around this free run, so that it holds `level` of held-out readings.

    Its shape is the members' spread plus the held-out error after as many steps. So it widens
    with time, and where the logs have not been.
    """
    step, steps = plant.step, len(run) - warm_up
    held, start = _held_out(plant, warm_up, min(steps, _LONGEST))
    predicted = free_run(step, held.observations, held.actions, start)
    misses = _misses(plant, held, predicted)[start:]
    usual = misses.square().nanmean(1, keepdim=True).sqrt().cummax(0).values + 1e-12
    shape = usual + _spread(step, predicted, held, start)[start:]
    factors = (misses / shape).flatten(0, 1).nanquantile(level, 0)
    widths = _spread(step, run, pieces, warm_up)
    widths[warm_up:] += usual[torch.arange(steps).clamp(max=len(usual) - 1)]
    return widths * factors * step.is_predicted


def held_out_errors(plant: Plant, warm_up: int, horizons: tuple[int, ...]) -> dict[int, Tensor]:
    """Measure each column's root mean square error at the horizons that the held-out logs allow."""
    held, start = _held_out(plant, warm_up, max(horizons))
    run = free_run(plant.step, held.observations, held.actions, start)
    errors = _misses(plant, held, run)[start:].square().nanmean(1).sqrt()
    return {x: errors[x - 1] for x in horizons if x <= len(errors)}


def held_out_runs(plant: Plant, warm_up: int) -> tuple[Pieces, Tensor, Tensor]:
    """Return the held-out episodes, their free runs, and each column's error over all steps."""
    holdout = plant.problem.holdout
    pieces = pieces_from(plant, holdout, holdout.early_rows(1)[:_PIECES], _LONGEST)
    run = free_run(plant.step, pieces.observations, pieces.actions, warm_up)
    return pieces, run, _misses(plant, pieces, run)[warm_up:].square().nanmean((0, 1)).sqrt()
