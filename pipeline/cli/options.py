"""The options that several commands share."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Option

from ..core.errors import UnderstudyError

Logs = Annotated[list[str] | None, Option(help="A file or folder of logs; may be repeated")]
Expert = Annotated[list[str] | None, Option(help="A file or folder of demonstrations; likewise")]
TaskName = Annotated[
    str | None,
    Option(help="A preset, a Gymnasium id or module:name. With your own logs, the default is none"),
]
Observations = Annotated[
    str | None, Option(help="Their columns, separated by commas: data.columns.observations")
]
Actions = Annotated[str | None, Option(help="Likewise, what was commanded: data.columns.actions")]
RunName = Annotated[
    str | None, Option("--run", help="A finished run's name [default: the last one started]")
]
Track = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN=TARGET[:TOLERANCE]",
        help="Keep a column near a value or another column; may be repeated: goal.track",
    ),
]
Period = Annotated[float | None, Option(help="Seconds between steps: data.period")]
ExpertWhere = Annotated[
    str | None,
    Option(help="""The expert's rows in the logs, such as 'mode == "manual"': data.expert_where"""),
]
Exclude = Annotated[
    str | None, Option(help="Rows to leave out, such as '600 < time < 900': data.exclude")
]


def reading_changes(
    observations: str | None,
    actions: str | None,
    period: float | None,
    expert_where: str | None = None,
    exclude: str | None = None,
) -> dict[str, Any]:
    """Turn the options into changes. Names are not parsed as YAML, since they may hold brackets."""
    changes: dict[str, Any] = {
        f"data.columns.{role}": [
            int(x) if x.isdigit() else x for x in map(str.strip, names.split(","))
        ]
        for role, names in (("observations", observations), ("actions", actions))
        if names
    }
    others = {"data.period": period, "data.expert_where": expert_where, "data.exclude": exclude}
    return changes | {key: x for key, x in others.items() if x is not None}


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def goal_changes(track: Sequence[str] | None) -> dict[str, Any]:
    aims: dict[str, Any] = {}
    for text in track or ():
        column, _, target = map(str.strip, text.partition("="))
        if not column or not target:
            raise UnderstudyError(f"--track {text}: expected COLUMN=TARGET, as in level=0.5")
        if column in aims:
            raise UnderstudyError(f"--track {text}: {column} is given twice")
        head, _, tail = target.rpartition(":")
        tolerance = _number(tail) if head else None
        target = target if tolerance is None else head.strip()
        value = _number(target)
        aims[column] = {"target": target if value is None else value, "tolerance": tolerance}
    return {"goal.track": aims} if aims else {}


def grid_of(
    method: str, values: Sequence[str], logs: Logs, expert: Expert, task: TaskName
) -> dict[str, list[Any]]:
    """Map each key to its values. Paths are taken as they are, and not parsed as YAML."""
    # These import every config, which commands that only share the options do not need.
    from ..methods.registry import find_method
    from ..runtime.params.changes import data_changes, parse_values

    grid, spec = parse_values(values), find_method(method)[0]
    paths = [(x[0] if len(x) == 1 else x) if x else None for x in (logs, expert)]
    for key, value in {"data.offline": logs, "data.expert": expert, "task": task}.items():
        if value and key in grid:
            raise UnderstudyError(f"{key} is given twice, as an option and as {key}=")
    grid |= parse_values(["task=null"]) if task == "null" else {"task": [task]} if task else {}
    short = data_changes(spec, paths[0], paths[1], grid.get("task", [None])[0])
    return {key: [value] for key, value in short.items()} | grid
