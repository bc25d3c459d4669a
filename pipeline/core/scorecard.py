"""A controller's figures in the user's units, beside the logged controller's and the expert's."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

WIDTH = 100
Table = list[list[str]]


def amount(value: float | None, unit: str = "") -> str:
    """Format a number to three digits, without an exponent where a person would write none."""
    if value is None:
        return "-"
    if unit == "share":
        return f"{100 * value:.2g}%" if 1e-5 < value < 0.1 else f"{value:z.0%}"
    return f"{value:z,.0f}" if 100 <= abs(value) < 1e9 else f"{value:z.3g}"


def paragraph(text: str, first: str = "  ", later: str = "  ") -> str:
    return textwrap.fill(text, WIDTH, initial_indent=first, subsequent_indent=later)


def aligned(table: Sequence[Sequence[str]]) -> str:
    """Lay out a table as text, with the first column aligned left and the others right."""
    first, *others = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = ([name.ljust(first), *map(str.rjust, cells, others)] for name, *cells in table)
    return "\n".join(f"  {'  '.join(line)}".rstrip() for line in lines)


def title_of(row: dict[str, Any]) -> str:
    return f"{row['title']} [{row['unit']}]" if row["unit"] not in ("", "share") else row["title"]


def prediction(row: dict[str, Any]) -> str:
    middle, low, high = (amount(row[x], row["unit"]) for x in ("policy", "low", "high"))
    return middle if row["policy"] is None else f"{middle} ({low} to {high})"


@dataclass(frozen=True)
class Scorecard:
    """Printing it shows its tables. A figure that no episode gave is None.

    Each of the `rows` has a `title` and a `unit`, the `logged` controller's and the `expert`'s
    measured figures, and the `policy`'s predicted one with its 90% interval from `low` to `high`.
    The policy is predicted on the logs' starts and set-points, and `beside_expert` on the expert's.
    """

    rows: dict[str, dict[str, Any]]
    changes: list[dict[str, Any]]  # a `title`, and the policy's `figures` on that changed plant
    stands: dict[str, Any]  # the largest changes of `gain`, `delay` and `load` that it stands
    overall: dict[str, float]  # all aims together, where the logged controller's cost is 1
    period: float | None

    def table(self) -> Table:
        has_expert = any(row["expert"] is not None for row in self.rows.values())
        table = [
            ["", "Logged", "Policy on the same", "Expert", "Policy on the"],
            ["", "controller", "runs (90% interval)", "", "expert's runs"],
        ]
        for row in self.rows.values():
            cells = [amount(row[x], row["unit"]) for x in ("logged", "expert", "beside_expert")]
            table.append([title_of(row), cells[0], prediction(row), *cells[1:]])
        return [line if has_expert else line[:3] for line in table]

    def changes_table(self) -> Table:
        table = [["On some runs, with a changed plant", *(x["title"] for x in self.changes)]]
        for key in self.changes[0]["figures"]:
            row = self.rows[key]
            cells = (amount(x["figures"][key], row["unit"]) for x in self.changes)
            table.append([title_of(row), *cells])
        return table

    def margins(self) -> str:
        """Say in words how much further delay, gain change and load the policy tolerates."""
        if not self.stands:
            return "Even on the unchanged plant, it is not predicted to beat the logged controller."
        delay = self.stands["delay"]
        seconds = f" ({amount(delay * self.period)} s)" if self.period and delay else ""
        steps = f"{delay} step{'s' * (delay != 1)}{seconds} of" if delay else "no"
        parts = [f"{steps} further delay"]
        if "gain" in self.stands:
            low, high = self.stands["gain"]
            parts.insert(0, f"actuator gains from {low:g} to {high:g}")
            load = f"a constant load of {self.stands['load']:.0%} of a command's range"
            parts.append(f"and {load if self.stands['load'] else 'no constant load'}")
        meaning = "still beats the logged controller, and " * bool(self.overall)
        return (
            f"In the model it stands {', '.join(parts)}. With any one such change, it {meaning}"
            "hardly fails more often."
        )

    def __str__(self) -> str:
        source = "The policy's figures are predicted by the learned model. The others are measured."
        tables = map(aligned, (self.table(), self.changes_table()))
        return "\n\n".join([f"  {source}", *tables, paragraph(self.margins())])
