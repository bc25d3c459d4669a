"""Rewrite the tables of docs/explanation/benchmarks/outside.md and the README from the records."""

from pathlib import Path
from statistics import fmean

from benchmarks.outside import RECORDS, system_names
from benchmarks.outside.calibration import coverage, recorded_factors
from benchmarks.tables import Records, fill_in, spread, table
from pipeline.core.files import read_record
from pipeline.evaluation.labels import CANDIDATES
from pipeline.runtime.driver.process import run_command

PAGE, README = Path("docs/explanation/benchmarks/outside.md"), Path("README.md")
_TITLES = {
    "glucose": "insulin pump",
    "lander": "lunar lander",
    "swingup": "cart and pole",
    "drive": "electric motor",
    "parking": "parking a car",
}
# A failure on this held-out system led to a change of the method.
_SEEN = dict.fromkeys(["parking", "drive", "crystalliser"], "tuned on once")
_SOURCES = {"expert": "Expert", "goal": "Goal"}


def recorded(source: str) -> dict[str, Records]:
    """Each system's records in the order of the seeds, with the held-out systems last."""
    found = {
        name: sorted(map(read_record, paths), key=lambda x: x["seed"])
        for name in system_names()
        if (paths := list((RECORDS / name).glob(f"{source}-*.json")))
    }
    return dict(sorted(found.items(), key=lambda x: (x[1][0]["held_out"], x[0] not in _SEEN)))


def _use(name: str, records: Records) -> str:
    return _SEEN.get(name, "held out" if records[0]["held_out"] else "tuned on")


def _outcomes(records: Records) -> list[str]:
    failures = ", ".join(str(x["failures"]) for x in records)
    return [spread([x["score"] for x in records], "z.2f"), failures]


def scores(source: str) -> str:
    return table(
        ["System", "Role", "Score", "Failures", "Verdict", "Delivered"],
        (
            [
                f"`{name}`",
                _use(name, records),
                *_outcomes(records),
                ", ".join(f"`{x['verdict']}`" if "factors" in x else "-" for x in records),
                ", ".join(dict.fromkeys(f"`{x['delivered']}`" for x in records)),
            ]
            for name, records in recorded(source).items()
        ),
    )


def overview() -> str:
    rows, from_goal = [], recorded("goal")
    for name, records in recorded("expert").items():
        both = records, from_goal.get(name, [])
        means = (f"{fmean(x['score'] for x in runs):z.2f}" if runs else "not run" for runs in both)
        delivered = dict.fromkeys(CANDIDATES[x["delivered"]] for runs in both for x in runs)
        title = _TITLES.get(name, name).capitalize()
        rows.append([title, _use(name, records), *means, " or ".join(delivered)])
    return table(["System", "Role", "From an expert's runs", "From a goal", "Delivered"], rows)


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
    fill_in(README, {"overview": overview()})


if __name__ == "__main__":
    run_command(main)
