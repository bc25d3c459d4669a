"""Settings of data collection and preparation."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from ..core.config import BatchSize, Config, Count, OneOrMore, Positive, Widths
from .assembly.conditions import checked

DataPath = Annotated[str, Field(min_length=1)]
# Names, patterns such as `joint_*`, or a table's column numbers counted from 0.
ColumnNames = OneOrMore[str | int] | None
Condition = Annotated[str, AfterValidator(checked)]
_FIELDS = (
    *("next_observations", "observations", "actions", "rewards", "terminals", "timeouts"),
    *("dones", "starts", "episode", "step", "time"),
)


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
    step: ColumnNames | Literal[False] = None  # Orders an episode's rows; false ignores it.
    time: str | int | Literal[False] | None = None  # The time stamp; false ignores it.
    # Used if the column's name has no unit.
    time_unit: Literal["d", "h", "min", "s", "ms", "us", "ns"] | None = None
    day_first: bool | None = None  # Whether 03/04 is in April; null decides from the file.
    decimal: Literal[".", ","] | None = None  # The decimal mark; null decides from the file.
    # New names by a file's own. Under a folder's name or a pattern, they hold only for its files.
    rename: dict[str, str | dict[str, str]] | None = None
    set_points: list[str] = []  # Observations that stand until they change, and that tests lack.
    # Actions that add up over a longer step; null decides from the data.
    increments: list[str] | None = None
    publisher: str | None = None  # The node or frame to read where several share a topic, or `all`.

    def given(self) -> dict[str, Any]:
        """Return the names that are set, by their field."""
        named = {role: getattr(self, role) for role in _FIELDS}
        return {role: x for role, x in named.items() if x is not None and x is not False}

    def marks(self) -> list[str]:
        """List the further columns that are read for the conditions that choose rows."""
        return []


class ColumnsWithMarks(ColumnsConfig):
    """The columns of one file. `further` is derived from the conditions, and is no user's key."""

    further: list[str]

    def marks(self) -> list[str]:
        return self.further


class LabellingConfig(Config):
    enabled: bool = False  # Infers the expert's actions with an inverse dynamics model.
    hidden: Widths = [256, 256]
    steps: Count = 6000
    batch_size: BatchSize = 256
    learning_rate: Positive = 3e-3


class DataConfig(Config):
    offline: OneOrMore[DataPath] | None = None  # Your logs; null generates example data.
    expert: OneOrMore[DataPath] | None = None  # Your demonstrations; null generates them.
    # The expert's rows, such as mode == "manual". They are in the logs unless `expert` is set.
    expert_where: Condition | None = None
    exclude: Condition | None = None  # Rows to leave out of both, such as 600 < time < 900.
    # Expert pairs to draw. null takes all of yours; `auto` takes 100 of generated data.
    expert_samples: Annotated[Count, Field(ge=2)] | None = None
    expert_trajectories: Count | None = None  # Takes this many whole episodes instead.
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.05  # Validation share of the logs.
    columns: ColumnsConfig = ColumnsConfig()
    period: Positive | None = None  # Control period (dt) in seconds; null takes the files'.
    mask: str | None = "train"  # The robomimic filter key; null takes all demonstrations.
    labelling: LabellingConfig = LabellingConfig()

    @model_validator(mode="before")
    @classmethod
    def _find_the_expert_in_the_logs(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("expert_where") and given.get("expert") is None:
            return given | {"expert": given.get("offline")}
        return given
