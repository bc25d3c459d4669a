"""The result table that ends a run."""

from collections.abc import Mapping
from typing import Any

from ..core.scorecard import aligned, amount
from .labels import LABELS, labels_of

NOT_MEASURED = "No real return was measured: there is no simulator."


def _cell(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _in_the_model(metrics: Mapping[str, Any]) -> str:
    """Tabulate the policy beside the baselines."""
    imagined, labels = metrics["imagined"], labels_of(metrics)
    columns = {
        "Errors, against the logs'": ("share_of_logs", "share"),
        "Likeness to the expert": ("likeness", "share"),
        "Failures in 1,000 steps": ("falls", ""),
    }
    shown = {title: x for title, x in columns.items() if x[0] in imagined}
    table = [["Inside the model", *shown]]
    for name in imagined["falls"]:
        table.append([labels[name], *(amount(imagined[k][name], x) for k, x in shown.values())])
    return f"  {NOT_MEASURED}\n\n{aligned(table)}"


def _picks(metrics: Mapping[str, Any]) -> list[str]:
    if "milo_oracle" not in (picks := metrics.get("iteration", {})):
        return []
    iteration = f"iteration {picks['milo']} of {picks['milo_last']}"
    delivered = iteration if picks["milo"] else "the candidate named below"
    return [
        "",
        f"The policy is {delivered}, selected without the "
        f"simulator. The oracle's pick ({picks['milo_oracle']}) is by real return.",
    ]


def result_table(metrics: Mapping[str, Any]) -> str:
    if "imagined" in metrics:
        return _in_the_model(metrics)
    rows = [("", "Score", "Return", "+/-", "Sampled")]
    rows += [
        (
            label,
            _cell(metrics["score"][name], "z.2f"),
            _cell(metrics["return"][name], "z.0f"),
            _cell(metrics["standard_error"].get(name), ".0f"),
            _cell(metrics["sampled_return"].get(name), "z.0f"),
        )
        for name, label in labels_of(metrics).items()
        if name in metrics["return"]
    ]
    lines = ["{:<22}{:>7}{:>9}{:>6}{:>9}".format(*row) for row in rows]
    return "\n".join(f"  {line}".rstrip() for line in lines + _picks(metrics))


def online_table(metrics: Mapping[str, Any]) -> str:
    """Tabulate the returns, with only the columns that have figures."""
    returns, grades = metrics["return"], metrics.get("grades", {})
    if not returns:
        return f"  {NOT_MEASURED}"
    style = "z.0f" if max(abs(x or 0) for x in returns.values()) >= 100 else "z.2f"
    columns = {
        "Score": (metrics.get("score", {}), "z.2f"),
        "Return": (returns | {f"{k}.h5": x["return"] for k, x in grades.items()}, style),
        "+/-": (metrics.get("standard_error", {}), style),
        "Solved": (metrics.get("solved", {}), ".0%"),
        "Success": (metrics.get("success_rate", {}), ".0%"),
        "Steps": ({f"{k}.h5": x["steps"] for k, x in grades.items()}, ","),
    }
    shown = {title: column for title, column in columns.items() if column[0]}
    labels = LABELS | {"policy": "Policy", "greedy": "Policy, greedy", "sampled": "Policy, sampled"}
    labels |= {"first": "First iteration", "last": "Last iteration"}
    labels |= {"alone": "Learned policy alone", "mppi": "MPPI in the model"}
    labels |= {"bc_preferred": "Cloning, chosen clips"}
    rows = [["", *shown]]
    same_as_policy = "sampled" if metrics.get("samples") else "greedy"
    for name in (x for x in columns["Return"][0] if x != same_as_policy):
        rows.append([labels.get(name, name), *(_cell(x.get(name), f) for x, f in shown.values())])
    return "\n".join(f"  {label:<22}" + "".join(f"{x:>9}" for x in cells) for label, *cells in rows)
