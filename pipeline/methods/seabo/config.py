"""Settings of SEABO."""

from typing import Literal

from ...core.config import Config
from ...learners.config import IQLConfig
from ..common.config import FinalEvaluationConfig


class SEABOConfig(Config):
    learners: list[Literal["iql"]] = []
    iql: IQLConfig = IQLConfig()
    evaluation: FinalEvaluationConfig = FinalEvaluationConfig()
