"""Rewrite the tables of docs/explanation/benchmarks/ray.md from benchmarks/records."""

from pathlib import Path

from benchmarks.cluster import RECORD
from benchmarks.online import ONLINE_PLAN, measured_problems
from benchmarks.online_tables import solved_shares
from benchmarks.signal_tables import Measured, mean_of, returns_of
from benchmarks.tables import fill_in, table
from pipeline.core.files import read_record
from pipeline.project.validation import read_yaml
from pipeline.runtime.driver.process import run_command

PAGE = Path("docs/explanation/benchmarks/ray.md")
_SWEEPS = {"local": "DVC's queue, two workers", "cluster": "Two nodes", "killed": "One node killed"}


def levels(measured: Measured) -> str:
    rows = []
    for records in (records for _, records in measured.values() if "levels" in records[0]):
        for name in records[0]["levels"]:
            own = [record["levels"][name] for record in records]
            solved = solved_shares(own)
            rows.append([name, mean_of(records, "env_steps"), returns_of(own, "sampled"), *solved])
    header = [
        "Level",
        "Total steps",
        "Return, sampled",
        "Solved: as delivered",
        "Greedy",
        "Sampled",
    ]
    return table([*header, "Random actions"], rows)


def lag(measured: Measured) -> str:
    return table(
        ["Update", "Policy lag", "Steps", "Return: greedy", "Sampled", "Random actions"],
        (
            [
                "V-trace"
                if problem["impala"].get("vtrace", {}).get("correct", True)
                else "Uncorrected",
                *(mean_of(records, key) for key in ("policy_lag", "env_steps")),
                returns_of(records, "greedy" if all("samples" in x for x in records) else "policy"),
                *(returns_of(records, who) for who in ("sampled", "random")),
            ]
            for problem, records in measured.values()
            if "impala" in problem and "levels" not in records[0]
        ),
    )


def sweeps() -> dict[str, str]:
    record = read_record(RECORD)
    counts = ("experiments", "rows", "same_metrics", "ensembles", "evaluations", "seconds")
    header = ["Sweep", "DVC experiments", "MLflow rows", "Same metrics as local"]
    each = record["cluster"]["each"]
    parts = [each["total"] - each["exp"] - each["push"], each["exp"], each["push"], each["total"]]
    return {
        "sweeps": table(
            [*header, "Runs of `ensemble`", "Runs of `evaluate`", "Seconds"],
            ([title, *(f"{record[x][key]:.0f}" for key in counts)] for x, title in _SWEEPS.items()),
        ),
        "overhead": table(
            ["Unpacking the code", "`dvc exp run --pull`", "`dvc push`", "Total"],
            [[f"{x:.1f}" for x in parts]],
        ),
    }


def main() -> None:
    measured = measured_problems(read_yaml(ONLINE_PLAN))
    fill_in(PAGE, {"levels": levels(measured), "lag": lag(measured), **sweeps()})


if __name__ == "__main__":
    run_command(main)
