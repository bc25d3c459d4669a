"""Excel workbooks. Each sheet is read as the CSV file that it would be saved as."""

import csv
import warnings
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.errors import UnderstudyError, blaming
from ..config import DataConfig
from ..episodes import Episodes
from .csv_dialect import NoTableError
from .names import NoObservationsError, listing
from .read import read_csv


def read_excel(path: Path, config: DataConfig) -> dict[str, Episodes]:
    """By sheet. Those without the observations, such as notes, are left out."""
    import openpyxl  # It is slow to import.

    runs, skipped = {}, {}
    with (
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        TemporaryDirectory() as scratch,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs declare wrong ones, which would cut it short.
            with (text := Path(scratch, "sheet.csv")).open(
                "w", encoding="utf-8", newline=""
            ) as out:
                csv.writer(out, delimiter="\t").writerows(sheet.iter_rows(values_only=True))
            with blaming(label := f"sheet '{sheet.title}'"):
                try:
                    runs[label] = replace(
                        read_csv(text, config.columns, config.period), layout="excel"
                    )
                except (NoObservationsError, NoTableError) as error:
                    skipped[label] = error
    if not runs:
        label = max(skipped, key=lambda x: isinstance(skipped[x], NoObservationsError))
        raise UnderstudyError(f"{label}: {skipped[label]}")
    if skipped:
        next(iter(runs.values())).warnings.append(
            f"left out, for want of observations: {listing(skipped)}"
        )
    return runs
