"""The main pipeline's params: defaults, then the presets, then params.yaml."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from ..core.config import Config, Count
from ..datasets.config import CollectConfig, DataConfig
from ..dynamics.config import EnsembleConfig, ThresholdConfig
from ..evaluation.config import EvaluateConfig, MonitorConfig
from ..learners.config import BaselinesConfig, WarmstartConfig
from ..methods.milo_config import OptimizeConfig
from ..rewards.config import RewardConfig
from .validation import read_yaml, validate

PRESETS = Path(__file__).with_name("presets.yaml")


class Params(Config):
    task: Literal["hopper", "walker2d", "halfcheetah", "pendulum"] = "halfcheetah"
    preset: Literal["default", "original"] = "default"
    seed: Annotated[int, Field(ge=0)] = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: Annotated[Count, Field(le=1024)] | None = None
    collect: CollectConfig = CollectConfig()
    data: DataConfig = DataConfig()
    ensemble: EnsembleConfig = EnsembleConfig()
    threshold: ThresholdConfig = ThresholdConfig()
    warmstart: WarmstartConfig = WarmstartConfig()
    reward: RewardConfig = RewardConfig()
    optimize: OptimizeConfig = OptimizeConfig()
    monitor: MonitorConfig = MonitorConfig()
    baselines: BaselinesConfig = BaselinesConfig()
    evaluate: EvaluateConfig = EvaluateConfig()


def resolve_params(given: dict[str, object], source: Path) -> Params:
    chosen, presets = validate(Params, source, given), read_yaml(PRESETS)
    layers = presets["tasks"][chosen.task], presets["presets"][chosen.preset], given
    return validate(Params, source, *layers)


def load_params(path: Path) -> Params:
    return resolve_params(read_yaml(path), path)
