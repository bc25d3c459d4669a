"""Rewrite the tables of docs/explanation/benchmarks/model-based.md from benchmarks/records."""

from pathlib import Path
from statistics import fmean

from benchmarks.online import ONLINE_PLAN, measured_problems
from benchmarks.plan import RECORDS
from benchmarks.signal_tables import Measured, mean_of, returns_of
from benchmarks.tables import Records, fill_in, spread, table
from pipeline.core.files import read_record
from pipeline.project.validation import read_yaml
from pipeline.runtime.driver.process import run_command

PAGE = Path("docs/explanation/benchmarks/model-based.md")


def _holds_from(records: Records) -> str:
    if "holds_from" not in records[0]:
        return "-"
    steps = [record["holds_from"] for record in records]
    return ", ".join("never" if x is None else f"{x:.0f}" for x in steps)


def mbpo(measured: Measured) -> str:
    return table(
        ["Task", "Learner", "Steps", "Return", "At -200 or better from step, by seed"],
        (
            [
                problem["title"],
                "MBPO" if "mbpo" in problem else "SAC",
                mean_of(records, "env_steps"),
                returns_of(records),
                _holds_from(records),
            ]
            for name, (problem, records) in measured.items()
            if name.startswith("mbpo")
        ),
    )


def mopo(measured: Measured) -> str:
    header = ["Data", "MOPO", "MPPI in its model", "Cloning the data", "The data"]
    return table(
        [*header, "Minutes of SAC"],
        (
            [
                problem["title"],
                returns_of(records),
                returns_of(records, "mppi") if "mppi" in records[0]["return"] else "-",
                returns_of(records, "bc_offline"),
                f"{fmean(x['return']['offline'] for x in records):.0f}",
                f"{fmean(x['seconds'] for x in records) / 60:.1f}",
            ]
            for problem, records in measured.values()
            if "mopo" in problem
        ),
    )


def lives(measured: Measured) -> str:
    header = ["Scene", "Agent", "Total reward", "Per step, in the last tenth", "Policy alone"]
    return table(
        [*header, "Random actions", "Simulated steps"],
        (
            [
                problem["title"],
                problem["learner"].upper(),
                returns_of(records),
                spread([record["late_reward"] for record in records], "z.2f"),
                returns_of(records, "alone") if "alone" in records[0]["return"] else "-",
                f"{fmean(x['return']['random'] for x in records):.0f}",
                mean_of(records, "simulator_steps"),
            ]
            for name, (problem, records) in measured.items()
            if "planning" in problem and not name.startswith("changing")
        ),
    )


def changing(measured: Measured) -> str:
    runs = {
        x["title"]: found for name, (x, found) in measured.items() if name.startswith("changing")
    }

    def per_step(records: Records, totals: list[float], style: str) -> str:
        return spread([x / records[0]["env_steps"] for x in totals], style)

    rows = [
        [
            title,
            per_step(records, [-x["return"]["policy"] for x in records], ".2f"),
            per_step(records, [x["simulator_steps"] for x in records], ".0f"),
        ]
        for title, records in runs.items()
    ]
    for title, who in {"AOP's prior alone": "alone", "Random actions": "random"}.items():
        if records := runs.get("AOP"):
            rows.append(
                [title, per_step(records, [-x["return"][who] for x in records], ".2f"), "0"]
            )
    return table(["Agent", "Mean distance from the exit", "Simulated steps per action"], rows)


def _parts(name: str, style: str, columns: dict[str, str]) -> str:
    records = [read_record(x) for x in sorted(RECORDS.glob(f"planning/{name}-*.json"))]
    rows = [[spread([x[key] for x in records], style) for key in columns]] if records else []
    return table(list(columns.values()), rows)


def main() -> None:
    measured = measured_problems(read_yaml(ONLINE_PLAN))
    reaches = {f"disagreement_{x}": f"Disagreement within {x}" for x in (1, 2, 4)}
    worlds = {"threads": "`mujoco.rollout`, two threads", "one_thread": "One thread"}
    tables = {
        "noise": _parts("noise", ".2f", {"coverage": "Inside the 90% interval", **reaches}),
        "lqr": _parts("lqr", ".2f", {"mppi": "MPPI's cost", "lqr": "LQR's cost"}),
        "speed": _parts("speed", ".0f", worlds | {"gymnasium": "A loop over Gymnasium"}),
    }
    fill_in(
        PAGE, tables | {make.__name__: make(measured) for make in (mbpo, mopo, lives, changing)}
    )


if __name__ == "__main__":
    run_command(main)
