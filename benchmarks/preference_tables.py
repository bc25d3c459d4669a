"""Rewrite the tables of docs/explanation/benchmarks/preferences.md from benchmarks/records."""

from pathlib import Path
from statistics import fmean

from benchmarks.online import measured_problems, read_plan
from benchmarks.signal_tables import Measured, mean_of, returns_of
from benchmarks.tables import Records, fill_in, spread, table
from pipeline.runtime.driver.process import run_command

PAGE = Path("docs/explanation/benchmarks/preferences.md")


def _against(records: Records, rivals: Records) -> str:
    """Each seed's score, where the rival's mean is 1."""
    random, best = (fmean(x["return"][who] for x in rivals) for who in ("random", "policy"))
    return spread([(x["return"]["policy"] - random) / (best - random) for x in records], "z.2f")


def preferences(measured: Measured) -> str:
    rows = []
    for problem, records in measured.values():
        for place, name in enumerate(problem.get("rivals", ())):
            if name not in measured:
                continue
            rivals = measured[name][1]
            rows.append(
                [
                    problem["title"],
                    *(mean_of(records, key) for key in ("env_steps", "queries")),
                    returns_of(records),
                    f"{returns_of(rivals)}, {'its own defaults' if place else 'the same settings'}",
                    f"{fmean(x['return']['random'] for x in rivals):.0f}",
                    _against(records, rivals),
                ]
            )
    header = ["Task", "Steps", "Queries", "Return", "PPO on the true reward", "Random actions"]
    return table([*header, "Score"], rows)


def teachers(measured: Measured) -> str:
    if "teacher_true_reward" not in measured:
        return ""
    rivals = measured["teacher_true_reward"][1]
    rows = [
        [
            f"`{given.get('teacher', 'oracle')}`",
            f"`{given['queries'].get('scheme', 'disagreement')}`",
            *(mean_of(records, key) for key in ("labels", "equal_labels")),
            returns_of(records),
        ]
        for name, (problem, records) in measured.items()
        if name.startswith(("teacher_", "scheme_")) and (given := problem.get("preferences"))
    ]
    rows.append(["The true reward", "-", "-", "-", returns_of(rivals)])
    return table(["Labeller", "Scheme", "Labels", "Ties", "Return"], rows)


def successes(measured: Measured) -> str:
    return table(
        ["PPO learns from", "Success rate", "Return", "Random actions' success rate"],
        (
            [
                problem["title"],
                spread([x["success_rate"]["policy"] for x in records], ".0%"),
                spread([x["return"]["policy"] for x in records], ".0f"),
                spread([x["success_rate"]["random"] for x in records], ".0%"),
            ]
            for name, (problem, records) in measured.items()
            if "metaworld" in name
        ),
    )


def logged(measured: Measured) -> str:
    rows = [
        [
            problem["title"],
            *(
                spread([x["score"][who] for x in records], "z.2f")
                for who in ("policy", "bc_preferred", "bc_offline", "offline")
            ),
            spread([x["held_out"]["right"] / x["held_out"]["answers"] for x in records], ".0%"),
            ", ".join(x["verdict"]["level"] for x in records),
        ]
        for problem, records in measured.values()
        if "oprl" in problem
    ]
    baselines = "Cloning the chosen clips", "Cloning the logs", "The logs"
    return table(["System", "OPRL", *baselines, "Held-out accuracy", "Verdicts"], rows)


def main() -> None:
    measured = measured_problems(read_plan())
    makers = (logged, preferences, teachers, successes)
    fill_in(PAGE, {make.__name__: make(measured) for make in makers})


if __name__ == "__main__":
    run_command(main)
