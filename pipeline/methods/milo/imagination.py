"""What the later stages share: the problem and its model, from the pipeline's files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ...core.files import read_record
from ...core.protocols import Dynamics
from ...core.references import resolve
from ...core.seeds import make_generator
from ...core.statistics import Statistics
from ...core.task import Task
from ...core.types import Demonstrations, Transitions, thinned
from ...datasets.store import read_batch
from ...dynamics.config import ImaginationConfig
from ...dynamics.ensemble import Ensemble, HeldOutDynamics
from ...dynamics.model_env import ModelEnv
from ...dynamics.stored_ensembles import read_ensemble
from ...offline.config import Goal, GradientsConfig, ObjectiveConfig
from ...offline.judge import Judge
from ...offline.problem import Problem
from ...project import layout
from ...project.validation import read_yaml, validate
from ...rewards.config import RewardConfig
from ...rewards.space import MatchingSpace


def read_problem(task: Task, device: torch.device | str, root: Path = Path()) -> Problem:
    """Read a problem's data, without its goal."""
    logs, holdout = (
        read_batch(root / x, Transitions, device) for x in (layout.TRAIN, layout.HOLDOUT)
    )
    expert = read_batch(root / layout.EXPERT, Demonstrations, device)
    closed = read_record(root / layout.DATA_SUMMARY).get("closed_loop_steps")
    return Problem(task, logs, holdout, expert, closed_loop_steps=closed)


def with_goal(problem: Problem, settings: Mapping[str, Any], root: Path = Path()) -> Problem:
    """Add the stored goal. Only the params, never the stored file, name user code to run."""
    if not (path := root / layout.GOAL).exists():  # Earlier releases' runs have none.
        return problem
    reference = settings.get("goal", {}).get("function")
    return replace(
        problem,
        goal=validate(Goal, path, read_yaml(path)["goal"], {"function": reference}),
        function=resolve(reference) if reference else None,
        weights=ObjectiveConfig.model_validate(settings.get("objective", {})),
    )


def has_aims(root: Path) -> bool:
    """Whether aims are the run's objective. If not, likeness to the expert is."""
    return "has_aims" in read_record(root / layout.DATA_SUMMARY).get("traits", ())


class Imagination:
    def __init__(self, problem: Problem, model: Ensemble, threshold: float, root: Path = Path()):
        self.problem, self.model, self.threshold = problem, model, threshold
        self.offline, self.expert, self._task = problem.logs, problem.expert, problem.task
        self._statistics, self.has_aims = Statistics.load(root / layout.STATISTICS), has_aims(root)
        # One member's errors topple even a true expert within seconds. Their mean errs less.
        self._is_averaged = "gait" in read_record(root / layout.DATA_SUMMARY).get("traits", ())

    @classmethod
    def read(
        cls, task: Task, settings: Mapping[str, Any], device: torch.device | str, root: Path
    ) -> "Imagination":
        problem = with_goal(read_problem(task, device, root), settings, root)
        threshold = read_record(root / layout.THRESHOLD)["threshold"]
        return cls(problem, read_ensemble(root / layout.ENSEMBLE, device), threshold, root)

    def _env(
        self,
        model: Dynamics,
        config: ImaginationConfig,
        generator: torch.Generator,
        further_starts: tuple[Transitions, float] | None = None,
    ) -> ModelEnv:
        data = self.offline, self.expert or self.offline
        env = ModelEnv(model, self.threshold, self._task, *data, config, generator, further_starts)
        if self.problem.goal.reach and not self.has_aims:
            env.succeeds = self.problem.aims.is_goal
        return env

    def env(
        self,
        config: ImaginationConfig,
        generator: torch.Generator,
        further_starts: tuple[Transitions, float] | None = None,
        model: Dynamics | None = None,
    ) -> ModelEnv:
        config = config.model_copy(update={"horizon": min(config.horizon, self._task.horizon)})
        return self._env(model or self.model, config, generator, further_starts)

    def logged_sample(self, rows: int) -> Transitions:
        """Sample the logs. The rows are consecutive if the model needs each row's past."""
        return self.offline[:rows] if self.model.history.steps else thinned(self.offline, rows)

    def trial_env(self, episodes: int, noise: float, generator: torch.Generator) -> ModelEnv:
        """Make a test env with logged starts, no time limit, and the held-out members if any."""
        config = ImaginationConfig(
            episodes=episodes,
            horizon=10**9,
            expert_starts=0.0,
            averaged=self._is_averaged,
            noise=noise,
        )
        model = HeldOutDynamics(self.model) if self.model.held_out_net else self.model
        return self._env(model, config, generator)

    def judge(self, seed: int, variation: GradientsConfig | None = None) -> Judge:
        generator = make_generator(seed, "likeness", self.offline.actions.device)
        space = self.evaluation_space(generator) if self.expert else None
        parts = self.problem, self.model, self.threshold, variation or GradientsConfig()
        return Judge(*parts, seed, space, self._is_averaged)

    def evaluation_space(self, generator: torch.Generator) -> MatchingSpace:
        """Make a space that is the same for every experiment on this data, whatever its reward."""
        return self.space(RewardConfig(input="sa" if self.expert.has_actions else "s"), generator)

    def space(self, config: RewardConfig, generator: torch.Generator) -> MatchingSpace:
        return MatchingSpace(self.expert, self._statistics, config, generator, self._task.window)
