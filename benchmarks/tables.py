"""Rewrite the marked tables of the manual from benchmarks/records."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

from benchmarks.plan import BASE, PLAN, RECORDS, planned_runs
from pipeline.core.files import atomic_path, read_record
from pipeline.core.verdict import Level
from pipeline.evaluation.labels import LABELS, POLICIES
from pipeline.project.validation import read_yaml
from pipeline.runtime.driver.process import run_command

PAGE = Path("docs/explanation/benchmarks/offline.md")
MACHINES_PAGE = PAGE.with_name("machines.md")
_MARKED = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_BASELINES = POLICIES[1:]
Records = list[dict[str, Any]]


def recorded(problem: str) -> dict[str, Records]:
    """Each variant's records, in the order of the seeds."""
    found = defaultdict(list)
    for run in planned_runs(problem):
        if run.record.exists():
            found[run.variant].append(read_record(run.record))
    return found


def mean(records: Records, policy: str = "milo") -> float:
    return fmean(record["score"][policy] for record in records)


def spread(values: Sequence[float], style: str) -> str:
    """The mean, then each seed if there are several."""
    average, seeds = format(fmean(values), style), ", ".join(format(x, style) for x in values)
    return f"{average} ({seeds})" if len(values) > 1 else average


def cell(records: Records, policy: str = "milo") -> str:
    values = [x["score"][policy] for x in records if policy in x["score"]]
    return spread(values, "z.2f") if values else "not measured"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def _levels(records: Records) -> str:
    return ", ".join(f"`{x['verdict']['level']}`" for x in records)


def scores(problems: dict[str, Any]) -> str:
    rows = []
    for name, problem in problems.items():
        if (records := recorded(name)[BASE]) and "title" in problem:
            seabo = [read_record(x) for x in sorted((RECORDS / name).glob("seabo-*.json"))]
            means = [fmean(map(_best_cloning, records)), mean(records, "offline")]
            delivered = ", ".join(dict.fromkeys(x["verdict"]["delivered"] for x in records))
            found = cell(records), delivered, _levels(records), cell(records, "warmstart")
            oracle = f"{mean(records, 'milo_oracle'):z.2f}"
            others = cell(seabo, "seabo"), *(f"{x:z.2f}" for x in means)
            rows.append([problem["title"], *found, oracle, *others])
    header = ["Problem", "Score", "Delivered", "Verdict", "Warm start", "Oracle", "SEABO"]
    return table([*header, "Best cloning", "The logs"], rows)


def machines(problems: dict[str, Any]) -> str:
    policies = {"milo": "Delivered", "linear": "Linear clone"} | {x: LABELS[x] for x in _BASELINES}
    return table(
        ["Problem", *policies.values(), "Verdict", "History", "Delay"],
        (
            [
                problems[name]["title"],
                *(cell(records, policy) for policy in policies),
                _levels(records),
                *(", ".join(str(x["history"][k]) for x in records) for k in ("steps", "delay")),
            ]
            for name, records in default_runs(problems).items()
        ),
    )


def default_runs(problems: dict[str, Any]) -> dict[str, Records]:
    found = {name: recorded(name)[BASE] for name, x in problems.items() if not x.get("tuned")}
    return {name: records for name, records in found.items() if records}


def _best_cloning(record: dict[str, Any]) -> float:
    return float(max(record["score"][name] for name in _BASELINES))


def verdict_counts(problems: dict[str, Any]) -> str:
    records = [x for found in default_runs(problems).values() for x in found]
    bands = ["Under 0", "0 to 0.5", "0.5 to 0.8", "0.8 to 0.9", "Over 0.9"]
    counts = Counter(
        (x["verdict"]["level"], bands[bisect([0, 0.5, 0.8, 0.9], x["score"]["milo"])])
        for x in records
    )
    worse = Counter(
        x["verdict"]["level"] for x in records if x["score"]["milo"] < _best_cloning(x) - 0.05
    )
    return table(
        ["Verdict", *bands, "More than 0.05 below the best cloning"],
        ([f"`{x}`", *(str(counts[x, b]) for b in bands), str(worse[x])] for x in get_args(Level)),
    )


def regulators(problems: dict[str, Any]) -> str:
    """They are the problems without a title."""
    columns: dict[str, Callable[[dict[str, Any]], str]] = {
        "Verdict": lambda x: x["verdict"]["level"],
        "Delivered": lambda x: f"`{x['verdict']['delivered']}`",
        "Its score": lambda x: f"{x['score']['milo']:z.2f}",
        "Optimised policy": lambda x: f"{x['score']['optimised']:z.2f}",
        "Best cloning": lambda x: f"{_best_cloning(x):z.2f}",
    }
    return table(
        ["Problem", *columns],
        (
            [f"`{name}`", *(", ".join(map(column, records)) for column in columns.values())]
            for name, records in default_runs(problems).items()
            if "title" not in problems[name]
        ),
    )


def ablations(problems: dict[str, Any], variants: dict[str, Any]) -> str:
    """Set each ablation's optimised policy beside that of the defaults, on the same seeds."""
    rows = []
    for run in (x for name in variants["ablated"] for x in planned_runs(name)):
        usual = planned_runs(run.problem, [run.seed])[0]
        if run.variant != BASE and run.record.exists() and usual.record.exists():
            titles = problems[run.problem]["title"], variants["ablations"][run.variant]["title"]
            found = (cell([read_record(x.record)], "optimised") for x in (usual, run))
            rows.append([*titles, *found])
    return table(["Problem", "Change", "Before", "After"], rows)


def limits(problems: dict[str, Any]) -> str:
    rows = []
    for run in (x for name in problems for x in planned_runs(name)):
        if run.variant == BASE and (file := replace(run, variant="limits").record).exists():
            usual, swapped = [read_record(run.record)], [read_record(file)]
            found = [cell(usual, x) for x in ("warmstart", "optimised", "milo_oracle")]
            found += [cell(swapped, x) for x in ("dynamics", "both")]
            rows.append([problems[run.problem]["title"], *found])
    header = ["Problem", "Warm start", "Optimised in the model", "Best checkpoint"]
    return table([*header, "True dynamics", "True dynamics and reward"], rows)


def fill_in(page: Path, tables: dict[str, str]) -> None:
    text = _MARKED.sub(lambda mark: mark[1] + tables[mark[2]] + mark[3], page.read_text("utf-8"))
    with atomic_path(page) as partial:
        partial.write_text(text, "utf-8")


def main() -> None:
    plan = read_yaml(PLAN)
    problems, variants = plan["problems"], plan["variants"]
    real = {name: x for name, x in problems.items() if x.get("machine")}
    usual = {name: x for name, x in problems.items() if name not in real}
    fill_in(MACHINES_PAGE, {"machines": machines(real)})
    tables = {
        "scores": scores(usual),
        "summary": verdict_counts(problems),
        "regulators": regulators(usual),
        "ablations": ablations(problems, variants),
        "limits": limits(usual),
    }
    fill_in(PAGE, tables)


if __name__ == "__main__":
    run_command(main)
