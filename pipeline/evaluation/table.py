"""The result table that ends a run."""

from collections.abc import Mapping
from typing import Any

from .labels import LABELS


def _cell(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def result_table(metrics: Mapping[str, Any]) -> str:
    rows = [("", "Score", "Return", "+/-", "Sampled")]
    rows += [
        (
            label,
            _cell(metrics["score"][name], "z.2f"),
            _cell(metrics["return"][name], "z.0f"),
            _cell(metrics["standard_error"].get(name), ".0f"),
            _cell(metrics["sampled_return"].get(name), "z.0f"),
        )
        for name, label in LABELS.items()
    ]
    return "\n".join("  {:<22}{:>7}{:>9}{:>6}{:>9}".format(*row) for row in rows)
