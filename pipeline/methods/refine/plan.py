"""The plan for the next trials, saved as text for the operator and as YAML for a test rig."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import indent
from typing import Any

from ruamel.yaml import YAML

from ...core.files import atomic_path
from ...core.scorecard import aligned, amount, paragraph
from ..milo.plant import problem_of
from .conditions import Conditions
from .evidence import Record, plan, tried
from .files import Round

_LISTED_CHANGES, _LISTED_COLUMNS = 6, 12


def _trial(
    conditions: Conditions, number: int, predicted: list[int], period: float
) -> dict[str, Any]:
    """Describe one trial. It is the same for every policy, so that policies compare in pairs."""
    values = conditions.situations[(number - 1) % len(conditions.situations)]
    names, given = conditions.columns.names, conditions.given

    def named(row: int, columns: list[int]) -> dict[str, float]:
        return {names[x]: conditions.rounded(float(values[row, x]), x) for x in columns}

    changes = [0, *(values[:, given].diff(dim=0).any(1).nonzero()[:, 0] + 1).tolist()]
    return {
        "start": named(0, [x for x in predicted if x not in given]),
        "set_points": [
            {"from": round(x * period, 6), "values": named(x, given)} for x in changes if given
        ],
    }


def _pairs(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {x:.12g}" for name, x in values.items())


def _policies_text(record: Record, content: Mapping[str, Any], period: float) -> Iterator[str]:
    for name, entry in content["policies"].items():
        expected, (first, *more) = record["expected"][name], entry["trials"]
        place = " and ".join(f"{k} is {amount(x)}" for k, x in expected["least_sure_at"].items())
        facts = (
            f"{entry['why']} In the model it fails in {expected['failed']:.0%} of its episodes. "
            f"The model is least sure after about {amount(expected['least_sure_step'] * period)} "
            f"{content['time_unit']}, where {place}."
        )
        which = f"trials {first} to {more[-1]}" if more else f"trial {first}"
        yield f"  {entry['file']}: {which}\n{paragraph(facts, '    ', '    ')}"


def _trials_text(content: Mapping[str, Any]) -> Iterator[str]:
    unit = content["time_unit"]
    for number, trial in content["trials"].items():
        is_short = len(trial["start"]) <= _LISTED_COLUMNS
        lines = [f"Start near {_pairs(trial['start'])}" if is_short else "Start as in the logs"]
        lines += [
            f"From {x['from']:,.10g} {unit}: {_pairs(x['values'])}" for x in trial["set_points"]
        ]
        if (more := len(lines) - 1 - _LISTED_CHANGES) > 1:
            lines[-more:] = [f"plan.yaml has {more:,} further changes"]
        yield "\n".join([f"  Trial {number}", *(paragraph(x, "    ", "      ") for x in lines)])


def _limits_text(content: Mapping[str, Any], has_goal: bool) -> Iterator[str]:
    length = f"{content['length']:,.10g} {content['time_unit']}"
    length = f"until it succeeds, and at most {length}" if has_goal else length
    yield paragraph(
        f"Each trial lasts {length}. Abort it at once if a measurement leaves the limits below. "
        "They come from your data, so tighten any that your machine cannot stand. If you abort for "
        "any other fault, add a column `terminated` that is 1 in the last row, so that it counts."
    )
    limits = content["abort_limits"]
    rows = ([name, f"{x['below']:.12g}", f"{x['above']:.12g}"] for name, x in limits.items())
    yield aligned([["Abort limits", "Below", "Above"], *rows])


def save_plan(parent: Round, episodes: int, files: Mapping[str, Path], folder: Path) -> str:
    """Save the plan and return its text. `files` are the paths of the exported policies."""
    record = parent.record()
    problem = problem_of(record["params"], parent.root)
    task = problem.task
    conditions, period, real = Conditions(problem), task.period or 1, tried(record)
    policies: dict[str, Any] = {}
    for name, (count, why) in plan(record, episodes).items():
        first = real[name].episodes + 1 if name in real else 1
        trials = list(range(first, first + count))
        policies[name] = {"file": str(files[name]), "trials": trials, "why": why}
    numbers = sorted({x for entry in policies.values() for x in entry["trials"]})
    content = {
        "round": record["number"] + 1,
        "policies": policies,
        "time_unit": "s" if task.period else "steps",
        "length": round(conditions.steps * period, 6),
        "abort_limits": {
            conditions.columns.names[column]: {"below": low, "above": high}
            for column, (low, high) in conditions.limits.items()
        },
        "trials": {x: _trial(conditions, x, task.state_layout.predicted, period) for x in numbers},
    }
    parts = [*_policies_text(record, content, period), *_trials_text(content)]
    text = "\n\n".join([*parts, *_limits_text(content, bool(problem.goal.reach))])
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    with atomic_path(folder / "plan.yaml") as partial:
        yaml.dump(content | {"policies": list(policies.values())}, partial)
    with atomic_path(folder / "plan.md") as partial:
        indented = indent(text, "  ")  # Markdown then shows it as it is printed.
        partial.write_text(f"# The trials of round {content['round']}\n\n{indented}\n", "utf-8")
    return text
