"""The data sets that a stage is given."""

from ...core.config import as_list
from ...datasets.config import DataConfig
from ...datasets.episodes import Episodes
from ...datasets.load import load_named
from ...datasets.timing.period import on_one_period
from ...project import layout
from ..stage import Inputs


def read_given(
    role: str, config: DataConfig, inputs: Inputs, at_least: float | None = None
) -> tuple[str, Episodes]:
    """Read the user's own data set. Return its name for messages, and its episodes."""
    paths, is_expert = as_list(getattr(config, role)), role == "expert"
    if episodes := inputs.in_memory.get(role):
        named = {(name := ", ".join(paths)): episodes}
        return name, on_one_period(named, config.period, at_least, config.columns, is_expert)[name]
    return load_named(paths, layout.workspace(), config, at_least, is_expert)
