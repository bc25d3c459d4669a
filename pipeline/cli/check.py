"""`understudy check`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..core.errors import UnderstudyError
from ..core.files import read_record
from ..methods.registry import DEFAULT
from ..offline.config import Goal
from ..project import layout
from ..project.validation import flatten, read_yaml, validate
from ..runtime.params.changes import changed
from .options import (
    Actions,
    Exclude,
    Expert,
    ExpertWhere,
    Logs,
    Observations,
    Period,
    Track,
    goal_changes,
    reading_changes,
)
from .train import single_values

_READ = "data", "system", "goal", "check", "seed"


def check(
    arguments: Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...")] = None,
    logs: Logs = None,
    expert: Expert = None,
    track: Track = None,
    observations: Observations = None,
    actions: Actions = None,
    period: Period = None,
    expert_where: ExpertWhere = None,
    exclude: Exclude = None,
) -> None:
    """Say in seconds whether the data will do. `train` begins with the same check."""
    from ..api.fitting import run_until  # Torch is slow to import.

    stored = read_yaml(layout.PARAMS) if layout.PARAMS.exists() and layout.PIPELINE.exists() else {}
    changes = {key: x for key, x in stored.items() if key in _READ}
    changes |= single_values(DEFAULT, arguments or [], logs, expert, None)
    changes |= reading_changes(observations, actions, period, expert_where, exclude) | goal_changes(
        track
    )
    for role in ("offline", "expert"):
        changes.setdefault(f"data.{role}", flatten(stored).get(f"data.{role}"))
    if changes.get("data.expert_where"):
        changes["data.expert"] = changes["data.expert"] or changes["data.offline"]
    if not changes["data.offline"]:
        raise UnderstudyError("give the logs to check with --logs")
    goal = changed({layout.PARAMS: {}}, {layout.PARAMS: changes})[layout.PARAMS].get("goal") or {}
    changes["model_only"] = not validate(Goal, Path("goal"), goal).has_aims
    with run_until("prepare", changes) as root:
        summary = read_record(root / layout.DATA_SUMMARY)
    count = sum(len(summary.get(role, {}).get("warnings", ())) for role in ("offline", "expert"))
    but = f", but read the {f'{count} warnings' if count > 1 else 'warning'} above"
    print(
        f"Checked {summary['offline']['transitions']:,} logged steps and "
        f"{summary['expert_pairs']:,} of an expert. Nothing stops training{but * bool(count)}."
    )
