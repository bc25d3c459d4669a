"""The result table that ends a run."""

from collections.abc import Mapping
from typing import Any

from ..core.scorecard import aligned, amount
from .labels import LABELS, labels_of

NOT_MEASURED = "No real return was measured: there is no simulator."
_ONLINE_LABELS = LABELS | {
    "policy": "Policy",
    "greedy": "Policy, greedy",
    "sampled": "Policy, sampled",
    "first": "First iteration",
    "last": "Last iteration",
    "alone": "Learned policy alone",
    "mppi": "MPPI in the model",
    "bc_preferred": "Cloning, chosen clips",
}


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


def _table(columns: Mapping[str, tuple[Mapping[str, Any], str]], labels: Mapping[str, str]) -> str:
    """Lay out a row for each label. A column has figures by name and a format, or is left out."""
    shown = {title: column for title, column in columns.items() if column[0]}
    rows = [["", *shown]]
    for name, label in labels.items():
        cells = ("-" if x.get(name) is None else f"{x[name]:{form}}" for x, form in shown.values())
        rows.append([label, *cells])
    return aligned(rows)


def result_table(metrics: Mapping[str, Any]) -> str:
    if "imagined" in metrics:
        return _in_the_model(metrics)
    columns = {
        "Score": (metrics["score"], "z.2f"),
        "Return": (metrics["return"], "z.0f"),
        "+/-": (metrics["standard_error"], ".0f"),
        "Sampled": (metrics["sampled_return"], "z.0f"),
    }
    labels = {name: x for name, x in labels_of(metrics).items() if name in metrics["return"]}
    if "milo_oracle" not in (picks := metrics.get("iteration", {})):
        return _table(columns, labels)
    iteration = f"iteration {picks['milo']} of {picks['milo_last']}"
    delivered = iteration if picks["milo"] else "the candidate named below"
    return (
        f"{_table(columns, labels)}\n\n  The policy is {delivered}, selected without the "
        f"simulator. The oracle's pick ({picks['milo_oracle']}) is by real return."
    )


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
    same_as_policy = "sampled" if metrics.get("samples") else "greedy"
    names = (x for x in columns["Return"][0] if x != same_as_policy)
    return _table(columns, {x: _ONLINE_LABELS.get(x, x) for x in names})
