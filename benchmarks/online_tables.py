"""Rewrite the tables of docs/explanation/benchmarks/online.md from benchmarks/records."""

from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.online import ONLINE_PLAN, measured_problems
from benchmarks.plan import RECORDS
from benchmarks.tables import Records, fill_in, spread, table
from pipeline.core.files import read_record
from pipeline.evaluation.labels import LABELS, POLICIES
from pipeline.project.validation import read_yaml
from pipeline.runtime.driver.process import run_command

PAGE = Path("docs/explanation/benchmarks/online.md")
Measured = list[tuple[dict[str, Any], Records]]


def _existing(paths: Iterable[Path]) -> Records:
    return [read_record(path) for path in paths if path.exists()]


def _of(records: Records, section: str, key: str | int, style: str = "z.0f") -> str:
    return spread([record[section][key] for record in records], style)


def _steps_to_target(records: Records) -> str:
    firsts = [record["steps_to_target"] for record in records]
    if reached := [x / 1000 for x in firsts if x is not None]:
        return spread(reached, ".0f") + ("; the others never" if None in firsts else "")
    return "never"


def returns(measured: Measured) -> str:
    header = ["Task", "Learner", "Steps", "Return", "Random actions", "Threshold"]
    return table(
        [*header, "Thousands of steps to reach it"],
        (
            [
                problem["title"],
                problem["learner"].upper(),
                f"{records[0]['env_steps']:,}",
                _of(records, "return", "policy"),
                f"{fmean(x['return']['random'] for x in records):.0f}",
                str(problem["threshold"]),
                _steps_to_target(records),
            ]
            for problem, records in measured
            if "threshold" in problem
        ),
    )


def solved_shares(records: Records) -> list[str]:
    """As delivered, greedy, sampled and random. Without `greedy`, a record's policy is greedy."""
    each = [{"greedy": x["solved"]["policy"]} | x["solved"] for x in records]
    cells = [spread([x[who] for x in each], ".0%") for who in ("greedy", "sampled", "random")]
    is_chosen = all("greedy" in x["solved"] for x in records)
    return [_of(records, "solved", "policy", ".0%") if is_chosen else "not measured", *cells]


def pixels(measured: Measured) -> str:
    def fall(records: Records, key: str) -> str:
        if key not in records[0]:
            return "-"
        return " to ".join(_of(records, key, end, ".2f") for end in (0, 1))

    header = ["Task", "Steps", "Solved: as delivered", "Greedy", "Sampled", "Random"]
    return table(
        [*header, "Loss: this frame", "Next frame"],
        (
            [
                problem["title"],
                f"{records[0]['env_steps']:,}",
                *solved_shares(records),
                *(fall(records, x) for x in ("reconstruction_loss", "next_reconstruction_loss")),
            ]
            for problem, records in measured
            if "online" in problem and "solved" in records[0]
        ),
    )


def graded(measured: Measured) -> str:
    rows = []
    for records in (records for problem, records in measured if problem.get("then_milo")):
        for grade in ("random", "medium", "medium-replay", "expert"):
            sets = [{"set": record["grades"][grade]} for record in records]
            steps = ", ".join(f"{x['set']['steps']:,}" for x in sets)
            rows.append([f"`{grade}.h5` ({steps} steps)", _of(sets, "set", "return"), "-"])
        results = [record["milo"] for record in records]
        rows += [
            [LABELS[x], _of(results, "return", x), _of(results, "score", x, "z.2f")]
            for x in POLICIES
        ]
    return table(["Data or policy", "Return", "Score"], rows)


def peers(seeds: list[int]) -> str:
    rows = []
    for name in ("ppo", "sac"):
        if records := _existing(RECORDS / "peers" / f"{name}-{seed}.json" for seed in seeds):
            rows.append(
                [
                    f"{name.upper()}, {records[0]['steps']:,} steps",
                    *(_of(records, "return", side) for side in ("ours", "peer")),
                ]
            )
    header = ["Learner", "Return", "SB3's return"]
    return table(header, rows)


def main() -> None:
    plan = read_yaml(ONLINE_PLAN)
    measured = list(measured_problems(plan).values())
    tables = {x.__name__: x(measured) for x in (returns, pixels, graded)}
    fill_in(PAGE, tables | {"peers": peers(plan["seeds"])})


if __name__ == "__main__":
    run_command(main)
