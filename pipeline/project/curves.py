"""Curves as CSV, which DVC plots. A row may lack some columns."""

import csv
from collections.abc import Mapping, Sequence

from ..core.files import atomic_path
from . import layout


def write_curve(
    name: str,
    rows: Sequence[Mapping[str, float]],
    columns: Sequence[str] = (),
    outputs: layout.Outputs = layout.MAIN,
) -> None:
    columns = columns or list(dict.fromkeys(key for row in rows for key in row))
    with (
        atomic_path(outputs.curves / f"{name}.csv") as partial,
        partial.open("w", newline="") as file,
    ):
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows({key: f"{value:.9g}" for key, value in row.items()} for row in rows)


def read_curves(outputs: layout.Outputs = layout.MAIN) -> dict[str, list[dict[str, float]]]:
    curves = {}
    for path in sorted(outputs.curves.glob("*.csv")):
        rows = csv.DictReader(path.read_text().splitlines())
        curves[path.stem] = [{key: float(x) for key, x in row.items() if x} for row in rows]
    return curves
