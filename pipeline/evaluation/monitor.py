"""Real returns during optimisation. The monitor has its own seed, and the learner never sees it."""

from dataclasses import dataclass

from ..core.protocols import Policy
from ..core.task import Task
from ..core.types import Metrics, Step
from ..envs.play import play
from ..rewards.space import MatchingSpace
from .config import MonitorConfig
from .returns import Returns


@dataclass(frozen=True)
class Monitor:
    task: Task
    space: MatchingSpace | None
    config: MonitorConfig
    seed: int
    threads: int

    def measure(self, policy: Policy, iteration: int) -> Metrics:
        """Play real episodes if a measurement is due. Otherwise no simulator is even made."""
        if not self.config.every or iteration % self.config.every:
            return {}
        metrics, space = {}, self.space
        for prefix, sampled in (("real", False), ("real_sampled", True)):
            count = self.config.episodes
            episodes = list(play(self.task, policy, count, self.seed, sampled, self.threads))
            returns = Returns.of(episodes)
            metrics[f"{prefix}_return"] = returns.mean
            metrics[f"{prefix}_length"] = returns.length
            if space:
                steps = Step.concatenate(episodes).map(lambda x: x.to(space.expert_points.device))
                metrics[f"{prefix}_mmd"] = space.mmd(space.mean_features(space.points(steps)))
        return metrics
