"""Rewrite the tables of docs/explanation/benchmarks/without-rewards.md from benchmarks/records."""

from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.online import ONLINE_PLAN, measured_problems
from benchmarks.tables import Records, fill_in, spread, table
from pipeline.project.validation import read_yaml
from pipeline.runtime.driver.process import run_command

PAGE = Path("docs/explanation/benchmarks/without-rewards.md")
Measured = dict[str, tuple[dict[str, Any], Records]]


def returns_of(records: Records, who: str = "policy") -> str:
    returns = [record["return"][who] for record in records]
    return spread(returns, "z.2f" if max(map(abs, returns)) < 10 else "z.1f")


def _scores(records: Records, who: str) -> str:
    return spread([record["score"][who] for record in records], "z.2f")


def mean_of(records: Records, key: str) -> str:
    return f"{fmean(record[key] for record in records):,.0f}"


def gail(measured: Measured) -> str:
    return table(
        ["Task", "Reward", "Steps", "Return", "Score", "Cloning's score", "The expert's return"],
        (
            [
                problem["title"],
                "Constant" if "discriminator" in problem["gail"] else "The discriminator's",
                mean_of(records, "env_steps"),
                returns_of(records),
                *(_scores(records, who) for who in ("policy", "bc_expert")),
                f"{records[0]['return']['expert']:.0f}",
            ]
            for problem, records in measured.values()
            if "gail" in problem
        ),
    )


def observation(measured: Measured) -> str:
    header = ["Task", "Learner", "Steps", "Return", "Score", "First iteration's score"]
    return table(
        [*header, "The expert's return"],
        (
            [
                problem["title"],
                problem["learner"].upper(),
                mean_of(records, "env_steps"),
                returns_of(records),
                *(_scores(records, who) for who in ("policy", "first")),
                f"{records[0]['return']['expert']:.4g}",
            ]
            for problem, records in measured.values()
            if "observation" in problem
        ),
    )


def main() -> None:
    measured = measured_problems(read_yaml(ONLINE_PLAN))
    makers = (gail, observation)
    fill_in(PAGE, {make.__name__: make(measured) for make in makers})


if __name__ == "__main__":
    run_command(main)
