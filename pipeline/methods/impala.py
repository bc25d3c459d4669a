"""IMPALA (Espeholt et al., 2018): actors with stale policies feed one V-trace learner."""

import re
import time
from collections.abc import Sequence
from statistics import fmean

import torch

from ..core.task import Task
from ..core.types import Metrics
from ..learners.vtrace import Unroll, VTrace
from .impala_config import ImpalaConfig
from .impala_queue import Crew, UnrollQueue
from .online import new_policy
from .rounds import Rounds


def level_key(level: Task) -> str:
    """Its name, as MLflow takes it in a metric's key."""
    return re.sub(r"[^\w-]+", "_", level.name)


class ImpalaTraining(Rounds):
    changing = (*Rounds.changing, "_learner", "_queue", "_finished", "_lags")

    def __init__(
        self, levels: Sequence[Task], crew: Crew, config: ImpalaConfig, generator: torch.Generator
    ):
        super().__init__(config)
        self._levels, self._impala, self._device = levels, config, generator.device
        self.policy = new_policy(levels[0], config.policy, config.normalise_observations, generator)
        self._learner = VTrace(self.policy, config.vtrace, generator)
        self._queue = UnrollQueue(crew, config)
        self._queue.publish(self.policy.state_dict())
        # Since the last report:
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
