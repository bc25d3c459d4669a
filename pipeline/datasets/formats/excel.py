"""Excel workbooks. Each sheet is read as the CSV file that it would be saved as."""

import csv
import io
import re
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from ...core.errors import blaming
from ..assembly.table import read_table
from ..config import DataConfig
from ..episodes import Episodes
from ..errors import NoDataError, listing
from .text import text_table

_SUMMARY = re.compile(r"(?i)summar|overview|statisti|\bstats\b|\btotals?\b|\baverages?\b|pivot")


def _as_csv(sheet: Any) -> bytes:
    sheet.reset_dimensions()  # Some programs declare wrong ones, which would cut it short.
    rows = list(sheet.iter_rows(values_only=True))
    width, text = max(map(len, rows), default=0), io.StringIO()
    csv.writer(text, delimiter="\t").writerows([*x, *[None] * (width - len(x))] for x in rows)
    return text.getvalue().encode()


def read_excel(path: Path, config: DataConfig) -> dict[str, Episodes]:
    """Return the runs by sheet. Hidden sheets, summaries and notes are left out."""
    import openpyxl  # It is slow to import.

    runs: dict[str, Episodes] = {}
    skipped, errors = {}, []
    with (
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        for sheet in book.worksheets:
            label = f"sheet '{sheet.title}'"
            if sheet.sheet_state != "visible":
                skipped[label] = "hidden"
                continue
            with blaming(label):
                try:
                    found = read_table(text_table(_as_csv(sheet), config.columns, "excel"), config)
                except NoDataError as error:
                    skipped[label] = "no run"
                    errors.append(error.within(label))
                    continue
            parts = found if isinstance(found, dict) else {"": found}
            runs |= {f"{label} {part}".strip(): x for part, x in parts.items()}
    if not runs:
        errors = errors or [NoDataError("all its sheets are hidden")]
        raise max(errors, key=lambda x: len(str(x)))  # The widest sheet most likely has the run.
    # A summary has the runs' columns, but it has no clock or says what it is.
    has_clock = any(x.times is not None for x in runs.values())
    summaries = [
        k for k, x in runs.items() if _SUMMARY.search(k) or (has_clock and x.times is None)
    ]
    if len(summaries) < len(runs):
        skipped |= {label: "a summary" for label in summaries if runs.pop(label)}
    if skipped:
        left = listing(f"{label} ({cause})" for label, cause in skipped.items())
        next(iter(runs.values())).warnings.append(f"left out: {left}")
    return runs
