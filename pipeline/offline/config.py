"""What a user can state as a goal, and the settings of the optimisers that pursue it."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ..core.config import BatchSize, Config, Count, Decay, Fraction, NonNegative, Positive
from ..dynamics.config import ImaginationConfig
from ..learners.config import CriticConfig, NPGConfig


class Target(Config):
    target: float | str  # A value, or the column that holds the set-point.
    tolerance: Positive | None = None  # An error of this size is acceptable; null reads the logs.


class Range(Config):
    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low is None and self.high is None:
            raise ValueError("give low, high or both")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("low should be below high")
        return self


def _target(value: object) -> object:
    return {"target": value} if isinstance(value, str | int | float) else value


def _amounts(value: object) -> object:
    names = [value] if isinstance(value, str) else value
    return dict.fromkeys(map(str, names)) if isinstance(names, list) else value


def _named(value: object) -> object:
    """YAML reads a column's number as an integer, and JSON stores it as text."""
    if isinstance(value, dict):
        return {str(key): x for key, x in value.items()}
    return {} if value is None else value


_Targets = Annotated[
    dict[str, Annotated[Target, BeforeValidator(_target)]], BeforeValidator(_named)
]
_Amounts = Annotated[dict[str, Positive | None], BeforeValidator(_named), BeforeValidator(_amounts)]


class Goal(Config):
    """Aims, by the names and in the units of the user's columns."""

    track: _Targets = {}  # Columns to keep near a set-point or a value.
    reach: _Targets = {}  # A state to reach. An episode has succeeded once all are in tolerance.
    within: Annotated[dict[str, Range], BeforeValidator(_named)] = {}  # Ranges to stay in.
    minimise: _Amounts = {}  # Columns to make small, each perhaps with the amount that matters.
    maximise: _Amounts = {}  # Columns to make large, likewise.
    effort: NonNegative = 0.0  # The weight of the commands' size, where the aims weigh 1.
    smoothness: NonNegative = 0.02  # The weight of the commands' movement, likewise.
    # Your own cost of a batch of steps, as module:function.
    function: Annotated[str, Field(pattern=".+:.+")] | None = None
    from_expert: bool = True  # Reads further aims from the expert, if there is one.

    @property
    def has_aims(self) -> bool:
        aims = self.track, self.reach, self.within, self.minimise, self.maximise, self.function
        return any(aims)


class ObjectiveConfig(Config):
    """The weights are relative to the aims, which cost 1 in an average logged step."""

    likeness: NonNegative = 0.5  # The weight of the distance from the nearest expert state.
    disagreement: NonNegative = 1.0  # The weight of the members' disagreement.
    novelty: NonNegative = 1.0  # The weight of the distance from the recorded states.


class GradientsConfig(Config):
    learning_rate: Positive = 4e-3  # The policy's peak learning rate.
    discount: Decay = 0.98  # The discount factor (gamma).
    cloning_weight: NonNegative = 0.3  # The weight of the behaviour cloning (BC) loss.
    gain: Fraction = 0.25  # The most by which a rollout's actuator gain differs from 1.
    load: NonNegative = 0.5  # Its largest constant load, in spreads of the logged commands.
    delay: Fraction = 0.5  # Its largest further delay, in steps.


class SelectionConfig(Config):
    # Delivers the best candidate (`cautious`), the best checkpoint (`imagined`) or the last.
    rule: Literal["cautious", "imagined", "last"] = "cautious"
    episodes: BatchSize = 32  # Model rollouts per checkpoint.
    steps: Count = 1000  # Maximum length of those rollouts.
    # Early stopping: checkpoints in a row that score well but gain nothing; null is off.
    patience: Count | None = 3


class OptimizeConfig(Config):
    iterations: Count = 200  # At most; see `selection.patience`.
    inner_steps: Count = 1  # Policy updates per iteration, each on fresh samples.
    averaging: Decay = 0.9  # Decay of the weights' exponential moving average (EMA).
    prior_weight: NonNegative = 0.0  # How firmly `npg` keeps to the warm start.
    checkpoint_every: Count = 20  # Iterations between checkpoints.
    selection: SelectionConfig = SelectionConfig()
    imagination: ImaginationConfig = ImaginationConfig(early_starts=0.5, max_uncertainty=10.0)
    # null is `gradients` through the model for aims with continuous actions, and otherwise `npg`.
    learner: Literal["gradients", "npg", "ppo"] | None = None
    gradients: GradientsConfig = GradientsConfig()
    npg: NPGConfig = NPGConfig(
        kl_first=0.06,
        kl_last=0.01,
        cloning_fade=1.0,
        min_log_std=-1.6,
        critic=CriticConfig(mixed_precision=True),
    )
