"""`understudy inspect`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..core.errors import blaming
from ..datasets.config import DataConfig
from ..envs.config import SystemConfig
from ..project import layout
from ..project.validation import read_yaml, validate
from ..runtime.params.changes import changed
from .options import Actions, Exclude, ExpertWhere, Observations, Period, reading_changes


def _parts(width: int, parts: dict[str, int]) -> str:
    listed = ", ".join(key if size == 1 else f"{key} ({size})" for key, size in parts.items())
    return f"{width} column{'s' * (width != 1)}" + (f": {listed}" if listed else "")


def _lines(facts: dict[str, Any], has_task: bool) -> dict[str, object]:
    lines: dict[str, object] = {"Layout": facts["format"]}
    if facts["env_id"]:
        lines["Recorded in"] = facts["env_id"]
    lines["Episodes"] = "{:,}, of {:,} to {:,} steps".format(
        facts["episodes"], *facts["length_range"]
    )
    lines["Steps"] = f"{facts['steps']:,}"
    lines["Transitions"] = f"{facts['transitions']:,} (steps with a next observation)"
    if period := facts["period"]:
        has_jitter = (facts["jitter"] or 0) > 1e-9 * period  # Less is the rounding of the stamps.
        jitter = f", with a jitter of {facts['jitter']:.2g} s" if has_jitter else ""
        lines["Period"] = f"{period:g} s{jitter}"
    lines["Observations"] = _parts(facts["observation_size"], facts["observation_parts"])
    lines["Actions"] = "none"
    if facts["action_size"]:
        columns = _parts(facts["action_size"], facts["action_parts"])
        kind = "discrete" if facts["discrete"] else columns
        lines["Actions"] = "{}, from {:g} to {:g}".format(kind, *facts["action_range"])
    if facts["action_size"] and has_task:
        lines["Clipped actions"] = f"{facts['clipped_actions']:,} values {facts['clipped_to']}"
    lines["Return"] = "not known"
    if facts["mean_return"] is not None:
        lines["Return"] = "mean {:.2f}, from {:.2f} to {:.2f}".format(
            facts["mean_return"], *facts["return_range"]
        )
    lines["Constant columns"] = facts["constant_columns"] or "none"
    return lines


def inspect(
    paths: Annotated[
        list[str], Argument(help="Files, folders or Minari ids, read as one data set")
    ],
    as_json: Annotated[bool, Option("--json", help="Print JSON")] = False,
    task: Annotated[str | None, Option(help="Check it against this task, as a run would")] = None,
    params: Annotated[
        Path | None, Option(help="Where data.columns is [default: params.yaml, if it is here]")
    ] = None,
    observations: Observations = None,
    actions: Actions = None,
    period: Period = None,
    expert_where: ExpertWhere = None,
    exclude: Exclude = None,
) -> None:
    """Print what is understood of a data set, or list its names if no columns are chosen."""
    from ..datasets.errors import NoDataError
    from ..datasets.load import load_sources  # NumPy is slow to import.
    from ..datasets.sources import find_sources
    from ..diagnosis.description import describe

    source = params or layout.PARAMS
    given = read_yaml(source) if params or source.exists() else {}
    # It takes only what bears on reading, since the file may be another tool's, or half edited.
    data = given["data"] if isinstance(given.get("data"), dict) else {}
    reading = {key: data[key] for key in ("columns", "mask", "period", "exclude") if key in data}
    changes = reading_changes(observations, actions, period, expert_where, exclude)
    data = changed({source: {"data": reading}}, {source: changes})[source]["data"]
    config = validate(DataConfig, Path(f"{source}: data"), data)
    try:
        episodes = load_sources(find_sources(paths), config, is_expert=bool(expert_where))
    except NoDataError as error:
        if not error.contents or as_json or task:
            raise
        print(error.contents)
        return
    against = None
    if task:
        from ..envs.registry import check_registered
        from ..methods.milo.setup.task import settle_spaces

        with blaming("--task"):
            check_registered(task)
        system = validate(SystemConfig, Path(f"{source}: system"), given.get("system") or {})
        against = settle_spaces(task, system, episodes, episodes)
    with blaming(", ".join(paths)):
        facts = describe(episodes, against)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    warnings = [("Warning", x) for x in facts["warnings"]] or [("Warnings", "none")]
    for label, value in [*_lines(facts, bool(task)).items(), *warnings]:
        print(f"{label:<18}{value}")
