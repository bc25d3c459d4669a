"""`understudy inspect`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..project import layout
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
        jitter = f", with a jitter of {facts['jitter']:.2g} s" if facts["jitter"] else ""
        lines["Period"] = f"{period:g} s{jitter}"
    lines["Observations"] = _parts(facts["observation_size"], facts["observation_parts"])
    lines["Actions"] = "none"
    if facts["action_size"]:
        lines["Actions"] = "{}, from {:g} to {:g}".format(
            "discrete"
            if facts["discrete"]
            else _parts(facts["action_size"], facts["action_parts"]),
            *facts["action_range"],
        )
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
    """Print what is understood of a data set."""
    from ..core.errors import blaming
    from ..datasets.description import describe
    from ..datasets.load import load_sources
    from ..datasets.sources import find_sources
    from ..methods.params import Params
    from ..project.validation import read_yaml, validate
    from ..runtime.params.changes import changed

    source = params or layout.PARAMS
    given = read_yaml(source) if params or source.exists() else {}
    # Only what bears on reading: the file may be another tool's, or be half edited.
    data = given["data"] if isinstance(given.get("data"), dict) else {}
    keys = ("columns", "mask", "period", "exclude")
    reading = {"data": {key: data[key] for key in keys if key in data}}
    options = reading_changes(observations, actions, period, expert_where, exclude)
    flags = changed({source: reading}, {source: options})
    chosen = validate(
        Params, source, flags[source], {"system": given.get("system", {})} if task else {}
    )
    episodes = load_sources(find_sources(paths), chosen.data, is_expert=bool(expert_where))
    against = None
    if task:
        from ..envs.registry import check_registered
        from ..methods.milo.task_setup import settle_spaces

        with blaming("--task"):
            check_registered(task)
        against = settle_spaces(task, chosen.system, episodes, episodes)
    with blaming(", ".join(paths)):
        facts = describe(episodes, against)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    for label, value in _lines(facts, bool(task)).items():
        print(f"{label:<18}{value}")
    print(
        *([f"{'Warning':<18}{x}" for x in facts["warnings"]] or [f"{'Warnings':<18}none"]), sep="\n"
    )
