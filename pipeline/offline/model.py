"""Fit the ensemble, first one step ahead and then over many steps."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.seeds import random_rows
from ..core.state import Driver, run_through
from ..core.statistics import Statistics
from ..core.task import Task
from ..core.threads import single_threaded
from ..core.types import Demonstrations, Transitions, thinned
from ..dynamics.config import EnsembleConfig
from ..dynamics.ensemble import Ensemble
from ..dynamics.training import history_for, train_ensemble
from ..maths.linear import ridge
from ..nets.actor import Actor
from ..nets.fit import Fit
from ..nets.optimisers import Adam
from ..nets.precision import large_products
from .adjoint import Adjoint, through_gains
from .simulator import Episodes, Respond, Simulator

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


def _recorded_starts(simulator: Simulator, rows: Tensor) -> Episodes:
    episodes = simulator.reset(rows, 1)
    return replace(episodes, seen=episodes.plant)


def _errors(simulator: Simulator, rows: Tensor, states: Tensor) -> Tensor:
    window, times = simulator.window, torch.arange(len(states)).to(rows)[:, None]
    truth = simulator.recorded.next_observations[rows + times]
    return window.change(*map(window.observations, (truth, states)))


def replay(
    simulator: Simulator, task: Task, rows: Tensor, steps: int, feedback: Respond | None = None
) -> Tensor:
    """(T, B, O): the errors of rollouts under the commands recorded from these rows on."""
    respond, starts = replaying(simulator, rows, feedback), _recorded_starts(simulator, rows)
    rollout, _ = simulator.rollout(respond, starts, steps, noise=0, doubts=False)
    return _errors(simulator, rows, rollout.next_observations)


def draw_starts(simulator: Simulator, steps: int, count: int, generator: torch.Generator) -> Tensor:
    """Draw `count` rows for each member, each with at least `steps` recorded steps left."""
    usable = (simulator.steps_left >= steps).nonzero()[:, 0]
    return usable[random_rows(len(usable), (count * simulator.members,), generator)]


def longest_replay(simulator: Simulator, most: int) -> int:
    return min(most, int(simulator.steps_left.median()))


def feedback_of(policy: Actor) -> Respond:
    """Use a policy as a replay's feedback. It acts without memory, which a replay does not keep."""
    return lambda states, own: (policy.act(states)[0], own)


def _logged_gains(logs: Transitions) -> Tensor:
    steps = thinned(logs, _FEEDBACK_ROWS)
    return ridge(steps.observations, steps.actions, 1e-4)[0].float()


def linear_feedback(logs: Transitions) -> Respond:
    """The logged controller, as far as a linear law explains it."""
    return partial(_linear, _logged_gains(logs))


def _linear(gains: Tensor, states: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
    return states @ gains, own


def fit_rollouts(
    model: Ensemble,
    task: Task,
    logs: Transitions,
    holdout: Transitions,
    updates: int,
    generator: torch.Generator,
) -> Fit:
    """Fit the model to rollouts as long as it can predict: hours for insulin, a moment for a pole.

    Each horizon's error counts relative to what it was at first, so near ones stay right.
    The replays are in closed loop. Later commands answered later disturbances, so in open loop the
    model would learn that a dose raises the glucose which called for it.
    """
    logged, unseen = (Simulator(model, task, x, generator) for x in (logs, holdout))
    gains = _logged_gains(logs) * (not task.is_discrete)
    feedback = partial(_linear, gains)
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

    count, adjoint = _ROWS_PER_UPDATE // max(steps, _LONGEST // 4), Adjoint(logged)

    def loss(errors: Tensor) -> Tensor:
        return functional.smooth_l1_loss(errors / scales, torch.zeros_like(errors), beta=0.5)

    def minibatch_loss() -> Tensor:
        """The loss's value, with the gradient that it has through the members' outputs."""
        starts = _recorded_starts(logged, rows := draw_starts(logged, steps, count, generator))
        with large_products(False), single_threaded():
            trace, _ = logged.trace(replaying(logged, rows, feedback), starts, steps, noise=0)
            (value := loss(_errors(logged, rows, trace.states[1:]))).backward()
            slopes = adjoint.pull_back(trace, starts, through_gains(gains))
        inputs, slopes = (x.detach().transpose(0, 1).flatten(1, 2) for x in (trace.inputs, slopes))
        total: Tensor = (model.net(inputs)[..., : slopes.shape[-1]] * slopes).sum()
        return value.detach() + (total - total.detach())

    def clip() -> None:
        nn.utils.clip_grad_norm_(model.net.parameters(), 1.0)

    return Fit(
        model,
        Adam(model.net.parameters(), _LEARNING_RATE, fused=True),
        minibatch_loss,
        updates,
        holdout_loss=None
        if held_out is None
        else lambda: loss(replay(unseen, task, held_out, steps, feedback)),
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
    """Fit the ensemble one step ahead and then on rollouts. Some members are held out to judge."""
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
