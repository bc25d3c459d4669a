"""`understudy check`."""

from typing import Annotated

from typer import Argument

from ..methods.registry import DEFAULT
from . import options
from .train import single_values


def check(
    arguments: Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...")] = None,
    logs: options.Logs = None,
    expert: options.Expert = None,
    track: options.Track = None,
    observations: options.Observations = None,
    actions: options.Actions = None,
    period: options.Period = None,
    expert_where: options.ExpertWhere = None,
    exclude: options.Exclude = None,
) -> None:
    """Say in seconds whether the data will do. `train` begins with the same check."""
    from ..api.checking import data_summary  # Torch is slow to import.

    changes = single_values(DEFAULT, arguments or [], logs, expert, None)
    changes |= options.reading_changes(observations, actions, period, expert_where, exclude)
    summary = data_summary(changes | options.goal_changes(track))
    count = sum(len(summary.get(role, {}).get("warnings", ())) for role in ("offline", "expert"))
    but = f", but read the {f'{count} warnings' if count > 1 else 'warning'} above"
    shown = f" and {pairs:,} of an expert" if (pairs := summary["expert_pairs"]) else ""
    print(
        f"Checked {summary['offline']['transitions']:,} logged steps{shown}. "
        f"Nothing stops training{but * bool(count)}."
    )
