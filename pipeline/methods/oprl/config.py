"""Settings of OPRL."""

from typing import Annotated, Literal

from pydantic import Field

from ...core.config import Config, Count
from ...dynamics.config import EnsembleConfig, ThresholdConfig
from ...learners.config import WarmstartConfig
from ...offline.config import OptimizeConfig
from ...rewards.config import PessimismConfig, RewardModelConfig, ScriptedConfig
from ..common.config import FinalEvaluationConfig
from ..preferences.config import AskingConfig, PageConfig, Teacher


class LoggedQueriesConfig(AskingConfig):
    budget: Annotated[Count, Field(ge=2)] = 200
    per_round: Count = 40
    segment_length: Count = 25
    # Share of the budget for the last round, whose random pairs test the reward model.
    held_out: Annotated[float, Field(gt=0, le=0.5)] = 0.2

    @property
    def test_queries(self) -> int:
        return max(1, round(self.held_out * self.budget))


class OPRLConfig(Config):
    learners: list[Literal["npg"]] = []
    teacher: Teacher = "human"  # The preference labeller. Scripted ones need logged rewards.
    scripted: ScriptedConfig = ScriptedConfig()
    page: PageConfig = PageConfig()
    queries: LoggedQueriesConfig = LoggedQueriesConfig()
    # Stopped early, the reward is nearly linear, and a policy overshoots what was preferred.
    reward_model: RewardModelConfig = RewardModelConfig(enough_accuracy=1.0)
    pessimism: PessimismConfig = PessimismConfig()
    ensemble: EnsembleConfig = EnsembleConfig(expert_share=0.0)
    threshold: ThresholdConfig = ThresholdConfig()
    warmstart: WarmstartConfig = WarmstartConfig()  # The chosen clips take the expert's place.
    # As MILO's, but without `selection`, `checkpoint_every` and `learner`.
    optimize: OptimizeConfig = OptimizeConfig(iterations=100)
    evaluation: FinalEvaluationConfig = FinalEvaluationConfig()
