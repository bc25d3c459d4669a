"""The main pipeline's params: defaults, then the presets, then params.yaml."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from ..core.config import Config, Count
from ..core.errors import UnderstudyError, blaming
from ..datasets.config import CollectConfig, DataConfig
from ..dynamics.config import EnsembleConfig, ThresholdConfig
from ..envs.config import PRESET_IDS, SystemConfig, preset_named
from ..evaluation.config import EvaluateConfig, MonitorConfig
from ..learners.config import BaselinesConfig, WarmstartConfig
from ..methods.milo_config import OptimizeConfig
from ..rewards.config import RewardConfig
from .validation import AUTO, read_yaml, validate

PRESETS = Path(__file__).with_name("presets.yaml")


class Params(Config):
    # A preset, a Gymnasium id, module:name, or null for no simulator.
    task: Annotated[str, Field(min_length=1)] | None = "halfcheetah"
    # Original has the published settings, which take hours.
    preset: Literal["default", "original"] = "default"
    seed: Annotated[int, Field(ge=0)] = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: Annotated[Count, Field(le=1024)] | None = None  # null is every core, up to 8
    system: SystemConfig = SystemConfig()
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

    @property
    def has_simulator(self) -> bool:
        return self.task is not None and self.system.simulator


def _tuned_task(task: str | None) -> str | None:
    """The preset whose settings suit the task: Walker2d-v4 takes walker2d's."""
    family = (task or "").partition("-v")[0]
    return next((k for k, x in PRESET_IDS.items() if family in (k, x.partition("-v")[0])), None)


def resolve_params(given: dict[str, object], source: Path) -> Params:
    chosen, presets = validate(Params, source, given), read_yaml(PRESETS)
    if chosen.task and chosen.has_simulator and not preset_named(chosen.task):
        from ..envs.registry import check_registered  # Gymnasium is slow to import.

        with blaming(f"{source}: task"):
            check_registered(chosen.task)
    if chosen.monitor.every and not chosen.has_simulator:
        raise UnderstudyError(f"{source}: monitor.every: should be 0, since there is no simulator")
    tuned = presets["tasks"].get(_tuned_task(chosen.task), {})
    return validate(Params, source, tuned, presets["presets"][chosen.preset], given)


def load_params(path: Path) -> Params:
    return resolve_params(read_yaml(path), path)


def _not_set_by(values: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _not_set_by(x, layer[key])
        if isinstance(x, Mapping) and layer.get(key, AUTO) != AUTO
        else x
        for key, x in values.items()
        if isinstance(x, Mapping) or layer.get(key, AUTO) == AUTO
    }


def adaptations(params: Params, given: Mapping[str, Any]) -> dict[str, Any]:
    """For each trait that the data may turn out to have, the values that would change."""
    traits = read_yaml(PRESETS)["traits"]
    if params.preset != "default":
        del traits["can_fall"]
    return {trait: _not_set_by(values, given) for trait, values in traits.items()}
