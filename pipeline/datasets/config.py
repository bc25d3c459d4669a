"""Settings of data collection and preparation."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ..core.config import BatchSize, Config, Count, OneOrMore, Positive, Widths

DataPath = Annotated[str, Field(min_length=1)]
# Names, patterns such as `joint_*`, or a table's column numbers counted from 0.
ColumnNames = OneOrMore[str | int] | None


class CollectConfig(Config):
    offline_steps: Annotated[Count, Field(le=10**8)] = 200_000  # Minimum steps of generated logs.
    expert_episodes: Annotated[Count, Field(le=10_000)] = 50


class ColumnsConfig(Config):
    """Which columns or keys hold each field, where their names are not the usual ones."""

    next_observations: ColumnNames = None
    observations: ColumnNames = None
    actions: ColumnNames = None
    rewards: ColumnNames = None
    terminals: ColumnNames = None  # Flags a termination by the task.
    timeouts: ColumnNames = None  # Flags a truncation.
    dones: ColumnNames = None  # Flags either kind of end.
    starts: ColumnNames = None  # Flags an episode's first row.
    episode: ColumnNames = None  # Columns that together identify an episode.
    step: ColumnNames = None  # Orders an episode's rows.
    time: str | Literal[False] | int | None = None  # The time stamp; false ignores it.
    # Used if the column's name has no unit.
    time_unit: Literal["s", "ms", "us", "ns"] | None = None

    def given(self) -> dict[str, Any]:
        """By field, the names that are set."""
        named = {role: x for role, x in self if role != "time_unit"}
        return {role: x for role, x in named.items() if x is not None and x is not False}


class LabellingConfig(Config):
    enabled: bool = False  # Infers the expert's actions with an inverse dynamics model.
    hidden: Widths = [256, 256]
    steps: Count = 6000
    batch_size: BatchSize = 256
    learning_rate: Positive = 3e-3


class DataConfig(Config):
    offline: OneOrMore[DataPath] | None = None  # Your logs; null generates example data.
    expert: OneOrMore[DataPath] | None = None  # Your demonstrations; null generates them.
    # Expert pairs to draw. null takes all of yours; `auto` takes 100 of generated data.
    expert_samples: Annotated[Count, Field(ge=2)] | None = None
    expert_trajectories: Count | None = None  # Takes this many whole episodes instead.
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.05  # Validation share of the logs.
    columns: ColumnsConfig = ColumnsConfig()
    period: Positive | None = None  # Control period (dt) in seconds; null takes the slowest file's.
    mask: str | None = "train"  # The robomimic filter key; null takes all demonstrations.
    labelling: LabellingConfig = LabellingConfig()
