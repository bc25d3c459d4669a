"""params.yaml: what every method shares, and the main pipeline's sections."""

from typing import Annotated, Literal

from pydantic import Field

from ..core.config import Config, Count
from ..datasets.config import CollectConfig, DataConfig
from ..diagnosis.config import CheckConfig
from ..dynamics.config import EnsembleConfig, ThresholdConfig
from ..envs.config import SystemConfig
from ..evaluation.config import EvaluateConfig, MonitorConfig
from ..learners.config import BaselinesConfig, WarmstartConfig
from ..offline.config import Goal, ObjectiveConfig, OptimizeConfig
from ..rewards.config import RewardConfig
from .refine.config import RefineConfig


class Params(Config):
    # A preset, a Gymnasium id, module:name, or null for no simulator.
    task: Annotated[str, Field(min_length=1)] | None = "halfcheetah"
    # `original` has the published settings, which take hours.
    preset: Literal["default", "original"] = "default"
    seed: Annotated[int, Field(ge=0)] = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    # null follows OMP_NUM_THREADS, or else takes every core that it may use, up to 8.
    threads: Annotated[Count, Field(le=1024)] | None = None
    model_only: bool = False  # It needs no expert and no goal. `understudy fit` sets it.
    system: SystemConfig = SystemConfig()
    goal: Goal = Goal()
    collect: CollectConfig = CollectConfig()
    data: DataConfig = DataConfig()
    check: CheckConfig = CheckConfig()
    ensemble: EnsembleConfig = EnsembleConfig()
    threshold: ThresholdConfig = ThresholdConfig()
    warmstart: WarmstartConfig = WarmstartConfig()
    objective: ObjectiveConfig = ObjectiveConfig()
    reward: RewardConfig = RewardConfig()
    optimize: OptimizeConfig = OptimizeConfig()
    monitor: MonitorConfig = MonitorConfig()
    baselines: BaselinesConfig = BaselinesConfig()
    evaluate: EvaluateConfig = EvaluateConfig()
    refine: RefineConfig = RefineConfig()

    @property
    def has_expert(self) -> bool:
        """Say whether an expert is needed. With the user's own logs, a goal can replace it."""
        can_do_without = self.model_only or self.goal.has_aims
        return not (can_do_without and self.data.offline and self.data.expert is None)

    @property
    def has_simulator(self) -> bool:
        return self.task is not None and self.system.simulator
