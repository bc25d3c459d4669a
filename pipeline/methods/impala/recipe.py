"""IMPALA (Espeholt et al., 2018): actors with stale policies feed one V-trace learner."""

import time
from collections.abc import Sequence
from functools import partial
from statistics import fmean

import torch

from ...core.task import Task
from ...core.types import Metrics
from ...learners.vtrace import Unroll, VTrace
from ..common.delivery import deliver
from ..common.recipe import snapshot_returns
from ..common.training import new_policy
from ..loops.checkpoints import Snapshots, Watched
from ..loops.rounds import Rounds
from ..stage import Stage
from .actor import LevelActor, MakeActor
from .config import ImpalaConfig
from .levels import level_key, levels_of
from .queue import ActorPool, UnrollQueue


class ImpalaTraining(Rounds):
    state_fields = (*Rounds.state_fields, "_learner", "_queue", "_finished", "_lags")

    def __init__(
        self,
        levels: Sequence[Task],
        pool: ActorPool,
        config: ImpalaConfig,
        generator: torch.Generator,
    ):
        super().__init__(config)
        self._levels, self._impala, self._device = levels, config, generator.device
        self.policy = new_policy(levels[0], config.policy, config.normalise_observations, generator)
        self._learner = VTrace(self.policy, config.vtrace, generator)
        self._queue = UnrollQueue(pool, config)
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
            self._finished.append((level_key(level), delivery.outcomes))
        return delivery.unroll

    def _advance(self) -> Metrics:
        config, metrics = self._impala, {}
        unroll = Unroll.concatenate([self._take() for _ in range(config.unrolls)])
        unroll = unroll.map(lambda column: column.to(self._device))
        # As in the on-policy loop, the first rollout only sets the statistics.
        if self._rollouts or not config.normalise_observations:
            metrics = self._learner.update(unroll, self._rollouts / config.rollouts)
        if config.normalise_observations:
            rows = unroll.observations.flatten(0, 1).float()
            self.policy.normaliser.blend(rows, 1 / (self._rollouts + 1))
        self._queue.publish(self.policy.state_dict())
        return metrics

    def _outcomes(self) -> Metrics:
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


def actor_makers(stage: Stage, config: ImpalaConfig) -> list[MakeActor]:
    levels = levels_of(stage)
    return [
        partial(LevelActor, levels[i % len(levels)], config, stage.seed(f"actor {i}"))
        for i in range(config.actor_count)
    ]


def train(stage: Stage, config: ImpalaConfig, pool: ActorPool) -> None:
    levels = levels_of(stage)
    training = ImpalaTraining(levels, pool, config, stage.generator("learning"))

    def measure(_: int) -> Metrics:
        if not training.is_at_snapshot:
            return {}
        # It plays on one core, since Ray's threads would not survive a fork.
        each = {
            f"real_return.{level_key(x)}": snapshot_returns(
                stage, config, x, training.policy, 1
            ).mean
            for x in levels
        }
        return {"real_return": fmean(each.values()), **(each if len(each) > 1 else {})}

    snapshots = Snapshots(stage.outputs.snapshots, 1, stage.folder)
    stage.train("train", Watched(training, training.policy, snapshots, measure), config.total_steps)
    deliver(stage, config.delivery, levels, training.policy)
