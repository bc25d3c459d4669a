"""IMPALA (Espeholt et al., 2018): actors with stale policies feed one V-trace learner."""

import time
from collections.abc import Sequence
from functools import partial
from statistics import fmean

import torch

from ...core.state import Stateful
from ...core.task import Task
from ...core.types import Metrics
from ...envs.config import SystemConfig
from ...envs.tasks import simulated_task
from ...learners.vtrace import Unroll, VTrace
from ..common.recipe import metric_key, train_loop
from ..common.training import new_policy
from ..stage import Stage
from .actor import LevelActor, MakeActor
from .config import ImpalaConfig
from .queue import ActorPool, UnrollQueue


class ImpalaLoop(Stateful):
    state_fields = ("_learner", "_queue", "_rollouts", "_finished", "_lags")

    def __init__(
        self,
        levels: Sequence[Task],
        pool: ActorPool,
        config: ImpalaConfig,
        generator: torch.Generator,
    ):
        self._levels, self._config, self._device = levels, config, generator.device
        self.policy = new_policy(levels[0], config.policy, config.normalise_observations, generator)
        self._learner = VTrace(self.policy, config.vtrace, generator)
        self._queue, self._rollouts = UnrollQueue(pool, config), 0
        self._queue.publish(self.policy.state_dict())
        # These cover the time since the last report.
        self._finished: list[tuple[str, Metrics]] = []
        self._lags: list[int] = []
        self._frames, self._since = 0, time.perf_counter()

    def _take(self) -> Unroll:
        actor, lag, delivery = self._queue.take()
        self._lags.append(lag)
        self._frames += delivery.unroll.rewards.numel()
        if delivery.outcomes["episodes"]:
            level = self._levels[actor % len(self._levels)]
            self._finished.append((metric_key(level), delivery.outcomes))
        return delivery.unroll

    def advance(self, progress: float) -> Metrics:
        config, metrics = self._config, {}
        unroll = Unroll.concatenate([self._take() for _ in range(config.unrolls)])
        unroll = unroll.map(lambda column: column.to(self._device))
        # As in the on-policy loop, the first rollout only sets the statistics.
        if self._rollouts or not config.normalise_observations:
            metrics = self._learner.update(unroll, progress)
        self._rollouts += 1
        if config.normalise_observations:
            rows = unroll.observations.flatten(0, 1).float()
            self.policy.normaliser.blend(rows, 1 / self._rollouts)
        self._queue.publish(self.policy.state_dict())
        return metrics

    def take_outcomes(self) -> Metrics:
        now, finished = time.perf_counter(), self._finished
        metrics = {
            "policy_lag": fmean(self._lags),
            "frames_per_second": self._frames / (now - self._since),
            "actor_restarts": self._queue.restarts,
        }
        self._finished, self._lags, self._frames, self._since = [], [], 0, now

        def mean(key: str, level: str | None = None) -> float:
            own = [x for name, x in finished if level in (None, name)]
            return fmean([x[key] for x in own], [x["episodes"] for x in own])

        if finished:
            metrics |= {"return": mean("return"), "length": mean("length")}
        if len(self._levels) > 1:
            metrics |= {f"return.{name}": mean("return", name) for name in dict(finished)}
        return metrics


def levels_of(stage: Stage) -> list[Task]:
    system = stage.config("system", SystemConfig)
    return [simulated_task(name, system) for name in stage.settings["levels"]]


def actor_makers(stage: Stage, config: ImpalaConfig) -> list[MakeActor]:
    levels = levels_of(stage)
    return [
        partial(LevelActor, levels[i % len(levels)], config, stage.seed(f"actor {i}"))
        for i in range(config.actor_count)
    ]


def train(stage: Stage, config: ImpalaConfig, pool: ActorPool) -> None:
    stage.threads = 1  # Playing on more cores would fork, which Ray's threads do not survive.
    levels = levels_of(stage)
    loop = ImpalaLoop(levels, pool, config, stage.generator("learning"))
    train_loop(stage, config, loop, levels, loop.take_outcomes)
