"""Settings of data collection and preparation."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ..core.config import BatchSize, Config, Count, OneOrMore, Positive, Widths

DataPath = Annotated[str, Field(min_length=1)]
# Names, patterns such as `joint_*`, or a table's column numbers counted from 0.
ColumnNames = OneOrMore[str | int] | None


class CollectConfig(Config):
    offline_steps: Annotated[Count, Field(le=10**8)] = 200_000  # at least; episodes are kept whole
    expert_episodes: Annotated[Count, Field(le=10_000)] = 50


class ColumnsConfig(Config):
    """Which columns or keys hold each field, where their names are not the usual ones."""

    next_observations: ColumnNames = None
    observations: ColumnNames = None
    actions: ColumnNames = None
    rewards: ColumnNames = None
    terminals: ColumnNames = None  # the task ended the episode
    timeouts: ColumnNames = None  # the episode was cut short
    dones: ColumnNames = None  # it ended, for either cause
    starts: ColumnNames = None  # flags an episode's first row
    episode: ColumnNames = None  # together, these tell episodes apart
    step: ColumnNames = None  # orders the rows of an episode
    time: str | Literal[False] | int | None = None  # each row's time stamp; false reads no clock
    time_unit: Literal["s", "ms", "us", "ns"] | None = None  # if the column's name gives none

    def given(self) -> dict[str, Any]:
        """By field, the names that are set."""
        named = {role: x for role, x in self if role != "time_unit"}
        return {role: x for role, x in named.items() if x is not None and x is not False}


class LabellingConfig(Config):
    enabled: bool = False  # an inverse model of the logs supplies the expert's actions
    hidden: Widths = [256, 256]
    steps: Count = 6000
    batch_size: BatchSize = 256
    learning_rate: Positive = 3e-3


class DataConfig(Config):
    offline: OneOrMore[DataPath] | None = None  # your logs; null takes the shipped teachers
    expert: OneOrMore[DataPath] | None = None  # your demonstrations; null takes the teacher
    # Pairs that are drawn from them. null is all of your own, and `auto` is 100 of a teacher's.
    expert_samples: Annotated[Count, Field(ge=2)] | None = None
    expert_trajectories: Count | None = None  # the first so many episodes, instead of pairs
    # The share of the logs that only checks the model.
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    columns: ColumnsConfig = ColumnsConfig()
    # Seconds between the policy's steps. null takes that of the slowest file's time column.
    period: Positive | None = None
    mask: str | None = "train"  # the demonstrations to take from a robomimic file; null for all
    labelling: LabellingConfig = LabellingConfig()
