"""The optimize stage. It learns from no simulator and no true reward; a monitor may log them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ...core.protocols import Reward
from ...core.threads import single_threaded
from ...core.types import Metrics
from ...evaluation.config import MonitorConfig
from ...evaluation.monitor import Monitor
from ...evaluation.selection import selection_score
from ...nets.actor import Actor
from ...nets.policy import NetPolicy
from ...nets.stored_actors import read_actor
from ...nets.tracking_policy import TrackingPolicy
from ...offline.config import OptimizeConfig
from ...offline.optimise import Optimiser
from ...offline.train import optimiser
from ...project import layout
from ...project.console import say, warn
from ...rewards.config import RewardConfig
from ...rewards.imitation import ImitationReward
from ..common.parallel import side_by_side
from ..common.prepared_task import task_prepared_for
from ..loops.checkpoints import Checkpoints, Watched
from ..stage import Stage
from .delivery import Contest
from .imagination import Imagination
from .policy_gradient import Milo

_NOISE_SHARE = 0.5  # Checkpoints are judged under this share of the noise that trained them.
_DISTRUST = 0.2  # A step above the uncertainty threshold loses this share of its weight.


def reward_for(stage: Stage, world: Imagination, generator: torch.Generator) -> Reward:
    if world.has_aims:
        return world.problem.objective
    config = stage.config("reward", RewardConfig)
    return ImitationReward(world.space(config, generator), config)


def _training(
    stage: Stage, world: Imagination, start: Actor, config: OptimizeConfig
) -> Optimiser | Milo:
    """Pick the optimiser by the kind of policy that the warm start made."""
    generator, problem = stage.generator("learning"), world.problem
    if isinstance(start, TrackingPolicy):
        return optimiser(problem, world.model, world.threshold, start, config, generator)
    assert isinstance(start, NetPolicy)
    env, reward = world.env(config.imagination, generator), reward_for(stage, world, generator)
    return Milo(problem.task, start, env, reward, world.expert, config, generator)


def _likeness(stage: Stage, world: Imagination, config: OptimizeConfig) -> Callable[[Actor], float]:
    """Make a score of likeness under noise, so that a gait which nearly falls scores less."""
    # A stream is derived from its name, so another name would change results.
    space, selection = world.evaluation_space(stage.generator("yardstick")), config.selection
    steps, noise = min(selection.steps, world.problem.task.horizon), _NOISE_SHARE

    def score(policy: Actor) -> float:
        generator = stage.generator("trial")
        env = world.trial_env(selection.episodes, noise * config.imagination.noise, generator)
        return selection_score(env, policy, space, steps, _DISTRUST)

    return score


def optimize(stage: Stage) -> None:
    """Optimise the policy inside the learned model, and select a checkpoint there."""
    task, config = task_prepared_for(stage, stage.device), stage.config("optimize", OptimizeConfig)
    world = Imagination.read(task, stage.settings, stage.device, stage.root)
    if world.has_aims and stage.config("reward", RewardConfig) != RewardConfig():
        warn("`reward` is not used, since this run has aims. goal.from_expert=false reads none")
    start = read_actor(stage.root / layout.WARMSTART, stage.device)
    training, judge = (
        _training(stage, world, start, config),
        world.judge(stage.seed("judge"), config.gradients),
    )
    score = judge.selection_score if world.has_aims else _likeness(stage, world, config)
    watched = stage.config("monitor", MonitorConfig)
    monitor = Monitor(task, judge.space, watched, stage.seed("monitor"), stage.threads)

    def measure(iteration: int) -> Metrics:
        metrics = monitor.measure(training.policy, iteration)
        if iteration % config.checkpoint_every == 0 or iteration == training.last_iteration:
            with single_threaded():
                metrics["selection_score"] = score(training.policy)
            if isinstance(training, Optimiser) or not world.has_aims:
                training.note_score(metrics["selection_score"])
        return metrics

    if isinstance(training, Optimiser):
        with single_threaded():
            training.note_score(score(start))
    folder = stage.root / layout.CHECKPOINTS
    checkpoints = Checkpoints(folder, config.checkpoint_every, stage.folder)
    loop = Watched(training, training.policy, checkpoints, measure)
    train = partial(stage.train, "optimize", loop, config.iterations)
    contest = Contest(stage, world, judge, config)
    jobs: list[Callable[[], Any]] = [train, contest.play_rivals]
    _, played = side_by_side(stage, jobs)
    if training.last_iteration < config.iterations:
        say(f"optimize: stopped after {training.last_iteration} iterations, as the score is level")
    selected = read_actor(folder / "selected.safetensors", stage.device)
    contest.deliver(training.policy if config.selection.rule == "last" else selected, played)
