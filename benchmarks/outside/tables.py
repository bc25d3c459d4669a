"""Rewrite the tables of docs/explanation/benchmarks/outside.md from benchmarks/records."""

from pathlib import Path
from statistics import fmean

from benchmarks.outside import RECORDS, system_names
from benchmarks.outside.calibration import coverage, recorded_factors
from benchmarks.tables import Records, fill_in, spread, table
from pipeline.core.files import read_record
from pipeline.runtime.driver.process import run_command

PAGE = Path("docs/explanation/benchmarks/outside.md")
_SOURCES = {"expert": "Expert", "goal": "Goal"}


def recorded(source: str) -> dict[str, Records]:
    """Each system's records in the order of the seeds, with the held-out systems last."""
    found = {
        name: sorted(map(read_record, paths), key=lambda x: x["seed"])
        for name in system_names()
        if (paths := list((RECORDS / name).glob(f"{source}-*.json")))
    }
    return dict(sorted(found.items(), key=lambda item: item[1][0]["held_out"]))


def _outcomes(records: Records) -> list[str]:
    failures = ", ".join(str(x["failures"]) for x in records)
    return [spread([x["score"] for x in records], "z.2f"), failures]


def scores(source: str) -> str:
    return table(
        ["System", "Use", "Score", "Failures", "Verdict", "Delivered", "CPU seconds"],
        (
            [
                f"`{name}`",
                "held out" if records[0]["held_out"] else "tuned on",
                *_outcomes(records),
                ", ".join(f"`{x['verdict']}`" if "factors" in x else "-" for x in records),
                ", ".join(dict.fromkeys(f"`{x['delivered']}`" for x in records)),
                f"{fmean(x['cpu_seconds'] for x in records):.0f}",
            ]
            for name, records in recorded(source).items()
        ),
    )


def gains() -> str:
    return table(
        ["System", "Trained from", "Gain", "Score", "Failures"],
        (
            [
                f"`{name}`",
                title,
                gain,
                *_outcomes([x["gains"][gain] for x in records if gain in x["gains"]]),
            ]
            for source, title in _SOURCES.items()
            for name, records in recorded(source).items()
            for gain in sorted({gain for x in records for gain in x["gains"]}, key=float)
        ),
    )


def main() -> None:
    tables = {"gains": gains(), "intervals": coverage(recorded_factors())}
    fill_in(PAGE, {source: scores(source) for source in _SOURCES} | tables)


if __name__ == "__main__":
    run_command(main)
