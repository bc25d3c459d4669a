"""Fit the ensemble, first one step ahead and then over many steps."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.seeds import random_rows
from ..core.state import Driver, run_through
from ..core.statistics import Statistics
from ..core.task import Task
from ..core.types import Demonstrations, Transitions, thinned
from ..dynamics.config import EnsembleConfig
from ..dynamics.ensemble import Ensemble
from ..dynamics.training import history_for, train_ensemble
from ..maths.linear import ridge
from ..nets.actor import Actor
from ..nets.fit import Fit
from ..nets.optimisers import Adam
from .simulator import Respond, Simulator

_LONGEST, _PROBES, _ROWS_PER_UPDATE = 64, 64, 1024
_PREDICTABLE = 0.3  # standard deviations, which nine replays in ten stay within
_FEWEST_JUDGING, _SPANS = 2 * _LONGEST, 120
_LEARNING_RATE, _CHECKS, _FEEDBACK_ROWS = 1e-3, 3, 20_000


def replaying(simulator: Simulator, rows: Tensor, feedback: Respond | None) -> Respond:
    """A controller that gives the commands recorded from these rows on. Its state is the time.

    With `feedback`, a command also changes by as much as that controller's would. An unstable
    plant is then held in the model as it was held in the recording.
    """
    recorded, last = simulator.recorded, rows + simulator.steps_left[rows] - 1

    def respond(states: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        now = last.minimum(rows + int(time[0]))
        actions = recorded.actions[now]
        if feedback:
            both = torch.cat([states, recorded.observations[now]])
            ours, theirs = feedback(both, time)[0].chunk(2)
            actions = actions + ours - theirs
        return actions, time + 1

    return respond


def replay(
    simulator: Simulator, task: Task, rows: Tensor, steps: int, feedback: Respond | None = None
) -> Tensor:
    """(T, B, O): the errors of rollouts under the commands recorded from these rows on."""
    recorded, window = simulator.recorded, task.state_layout
    respond = replaying(simulator, rows, feedback)
    episodes = simulator.reset(rows, 1)
    episodes.seen.copy_(episodes.plant)
    rollout, _ = simulator.rollout(respond, episodes, steps, noise=0, doubts=False)
    truth = recorded.next_observations[rows + torch.arange(steps).to(rows)[:, None]]
    return window.change(*map(window.observations, (truth, rollout.next_observations)))


def draw_starts(simulator: Simulator, steps: int, count: int, generator: torch.Generator) -> Tensor:
    """Rows that are followed by so many recorded steps, the same number for each member."""
    usable = (simulator.steps_left >= steps).nonzero()[:, 0]
    return usable[random_rows(len(usable), (count * simulator.members,), generator)]


def longest_replay(simulator: Simulator, most: int) -> int:
    return min(most, int(simulator.steps_left.median()))


def feedback_of(policy: Actor) -> Respond:
    """Without its own state, which a replay does not keep."""
    return lambda states, own: (policy.act(states)[0], own)


def linear_feedback(logs: Transitions) -> Respond:
    """The logged controller, as far as a linear law explains it."""
    steps = thinned(logs, _FEEDBACK_ROWS)
    gains = ridge(steps.observations, steps.actions, 1e-4)[0].float()
    return lambda states, own: (states @ gains, own)


def fit_rollouts(
    model: Ensemble,
    task: Task,
    logs: Transitions,
    holdout: Transitions,
    updates: int,
    generator: torch.Generator,
) -> Fit:
    """Over as many steps as can be predicted: hours for insulin, and a moment for a pole.

    Each horizon's error counts relative to what it was at first, so near ones stay right.
    The replays are in closed loop. Later commands answered later disturbances, so in open loop the
    model would learn that a dose raises the glucose which called for it.
    """
    logged, unseen = (Simulator(model, task, x, generator) for x in (logs, holdout))
    feedback = None if task.is_discrete else linear_feedback(logs)
    # A holdout of a few replays' length would choose the weights by chance.
    can_judge = len(holdout) >= _FEWEST_JUDGING
    longest = min(longest_replay(x, _LONGEST) for x in (logged, unseen if can_judge else logged))
    with torch.no_grad():
        errors = replay(
            logged, task, draw_starts(logged, longest, _PROBES, generator), longest, feedback
        ).abs()
    spreads = logged.spread.clamp(min=1e-12)
    worst = (errors / spreads).mean(-1).quantile(0.9, 1)
    steps = max(1, int((worst <= worst[0] + _PREDICTABLE).cumprod(0).sum()))
    scales = errors[:steps].mean(1, keepdim=True) + 1e-4 * spreads
    held_out = draw_starts(unseen, steps, _PROBES, generator) if can_judge else None

    def loss(simulator: Simulator, rows: Tensor) -> Tensor:
        misses = replay(simulator, task, rows, steps, feedback) / scales
        return functional.smooth_l1_loss(misses, torch.zeros_like(misses), beta=0.5)

    def clip() -> None:
        nn.utils.clip_grad_norm_(model.net.parameters(), 1.0)

    count = _ROWS_PER_UPDATE // max(steps, _LONGEST // 4)
    return Fit(
        model,
        Adam(model.net.parameters(), _LEARNING_RATE, fused=True),
        lambda: loss(logged, draw_starts(logged, steps, count, generator)),
        updates,
        holdout_loss=None if held_out is None else lambda: loss(unseen, held_out),
        before_step=clip,
        generator=generator,
        reports=_CHECKS,
        may_keep_start=True,
    )


def _ignore_slow_changes(model: Ensemble, rows: int) -> None:
    """In a free run, the averages of a column's changes feed on the model's own errors. That is
    only worth it where the logs span their time constant many times.
    """
    window = model.window
    scales = model.observations.scale[window.averages_start :]
    width = window.observation_size + window.action_size
    for steps, own in zip(window.averages, scales.view(-1, width), strict=True):
        own[window.predicted] *= rows >= _SPANS * steps


def fit_model(
    task: Task,
    logs: Transitions,
    holdout: Transitions,
    expert: Demonstrations,
    statistics: Statistics,
    config: EnsembleConfig,
    weights: torch.Generator,
    generator: torch.Generator,
    drive: Driver = run_through,
) -> Ensemble:
    """One step ahead, and then on its own rollouts. Some members are kept back to judge."""
    history = 0 if task.window else config.history
    history = history_for(statistics, logs) if history is None else history
    sizes = {"members": config.members + config.held_out, "history": history}
    model = Ensemble.for_data(statistics, config.model_copy(update=sizes), weights, task.window)
    _ignore_slow_changes(model, len(logs))
    shown = expert.whole_steps()
    model.to(generator.device).fit_linear_part(
        logs, shown if config.linear and config.expert_share else None
    )
    updates = int(config.rollout_share * config.steps)
    if config.max_passes:
        enough = math.ceil(config.max_passes * len(logs) / config.batch_size)
        config = config.model_copy(update={"steps": min(config.steps, enough)})
    drive("ensemble", train_ensemble(model, logs, holdout, config, generator, shown), config.steps)
    if updates:
        drive("rollouts", fit_rollouts(model, task, logs, holdout, updates, generator), updates)
    model.measure_sensor_noise(holdout)
    return model.hold_out(config.held_out)
