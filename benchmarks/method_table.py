"""Rewrite the table of docs/explanation/benchmarks/methods.md from benchmarks/records."""

from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.plan import RECORDS
from benchmarks.tables import fill_in, spread, table
from pipeline.core.files import read_record
from pipeline.project.validation import flatten, read_yaml
from pipeline.runtime.driver.process import run_command

PAGE, ROWS = Path("docs/explanation/benchmarks/methods.md"), Path("benchmarks/method_table.yaml")


def each_seed(figure: str) -> list[float]:
    records, key = figure.split()
    return [flatten(read_record(x))[key] for x in sorted(RECORDS.glob(f"{records}-*.json"))]


def cells(row: dict[str, Any]) -> list[str]:
    style = row.get("style", "z.0f")
    others = (f"{name}: {fmean(each_seed(x)):{style}}" for name, x in row.get("beside", {}).items())
    return [row["method"], row["task"], spread(each_seed(row["result"]), style), "; ".join(others)]


def main() -> None:
    header = ["Method", "Task", "Result", "For comparison"]
    fill_in(PAGE, {"methods": table(header, map(cells, read_yaml(ROWS)["rows"]))})


if __name__ == "__main__":
    run_command(main)
