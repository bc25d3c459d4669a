"""Rewrite the marked tables of the manual from benchmarks/records."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

from matplotlib.figure import Figure

from benchmarks.plan import BASE, PLAN, planned_runs
from pipeline.core.files import atomic_path, read_record
from pipeline.core.verdict import Level
from pipeline.evaluation.labels import LABELS, POLICIES
from pipeline.project.validation import read_yaml
from pipeline.runtime.driver.process import run_command

PAGE, FIGURE = Path("docs/explanation/benchmarks/offline.md"), Path("docs/images/pairs.png")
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


def _is_current(record: dict[str, Any]) -> bool:
    """Whether its policy was delivered and judged by today's table of checks."""
    return "checks" in record["verdict"]


def _levels(records: Records) -> str:
    return ", ".join(f"`{x['verdict']['level']}`" if _is_current(x) else "†" for x in records)


def scores(problems: dict[str, Any]) -> str:
    rows = []
    for name, problem in problems.items():
        if (records := recorded(name)[BASE]) and "title" in problem:
            milo, *others = (cell(records, policy) for policy in ("milo", "seabo", *_BASELINES))
            logs = f"{mean(records, 'offline'):z.2f}"
            rows.append([problem["title"], milo, _levels(records), *others, logs])
    labels = [LABELS[name] for name in (*_BASELINES, "offline")]
    return table(["Problem", "Delivered", "Verdict", "SEABO", *labels], rows)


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


def selection(problems: dict[str, Any]) -> str:
    groups: dict[str, Records] = defaultdict(list)
    for name, records in default_runs(problems).items():
        groups[problems[name].get("title", "All regulators")] += records
    groups["All runs"] = [record for records in groups.values() for record in records]
    return table(
        ["Problem", "Delivered", "Optimised", "Oracle", "Oracle minus delivered"],
        (
            [
                title,
                *(f"{mean(records, pick):z.2f}" for pick in ("milo", "optimised", "milo_oracle")),
                f"{mean(records, 'milo_oracle') - mean(records):z.3f}",
            ]
            for title, records in groups.items()
        ),
    )


def model_errors(records: Records, data: str) -> str:
    return ", ".join(f"{fmean(x['model_error'][data][i] for x in records):.2f}" for i in (0, 1))


def models(problems: dict[str, Any]) -> str:
    return table(
        ["Problem", "Held-out logs", "The expert's episodes"],
        (
            [problems[name]["title"], *(model_errors(records, x) for x in ("logs", "expert"))]
            for name, records in default_runs(problems).items()
            if "title" in problems[name]
        ),
    )


def optimisers(problems: dict[str, Any]) -> str:
    """Each gait beside the same seeds of its problem that states a goal."""
    rows = []
    for name in (x.removesuffix("_gradients") for x in problems if x.endswith("_gradients")):
        for run in planned_runs(f"{name}_gradients"):
            usual = planned_runs(name, [run.seed])[0]
            if run.record.exists() and usual.record.exists():
                found = (cell([read_record(x.record)], "optimised") for x in (usual, run))
                rows.append([problems[name]["title"], str(run.seed), *found])
    return table(["Problem", "Seed", "Policy gradient", "Gradients through the model"], rows)


def _best_cloning(record: dict[str, Any]) -> float:
    return float(max(record["score"][name] for name in _BASELINES))


def verdict_counts(problems: dict[str, Any]) -> str:
    records = [x for found in default_runs(problems).values() for x in found if _is_current(x)]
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


def by_pairs(problem: str) -> dict[int, Records]:
    variants = recorded(problem).items()
    found = {x[0]["pairs"]: x for name, x in variants if name == BASE or name.startswith("pairs")}
    return dict(sorted(found.items()))


def pairs(titles: dict[str, str]) -> str:
    return table(
        ["Problem", "Expert pairs", *(LABELS[name] for name in POLICIES)],
        (
            [title, str(count), cell(records), *(f"{mean(records, x):z.2f}" for x in _BASELINES)]
            for problem, title in titles.items()
            for count, records in by_pairs(problem).items()
        ),
    )


def pairs_figure(titles: dict[str, str]) -> Figure:
    figure = Figure(figsize=(4.6 * len(titles), 3.2), layout="constrained")
    for place, (problem, title) in enumerate(titles.items(), start=1):
        axes, groups = figure.add_subplot(1, len(titles), place), by_pairs(problem)
        for colour, policy in enumerate(POLICIES):
            means = [mean(records, policy) for records in groups.values()]
            axes.plot(list(groups), means, f"C{colour}", label=LABELS[policy])
            seeds = [(n, x["score"][policy]) for n, records in groups.items() for x in records]
            axes.plot([n for n, _ in seeds], [x for _, x in seeds], f"C{colour}.", alpha=0.5)
        axes.set(title=title, xlabel="Expert pairs", ylabel="Score", xscale="log")
        axes.set_xticks(list(groups), [str(count) for count in groups])
        axes.grid(alpha=0.3)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def ablations(variants: dict[str, Any]) -> str:
    records = recorded(variants["ablated"])
    if not records.keys() & variants["ablations"]:
        return ""
    titles = {BASE: "The defaults"} | {k: x["title"] for k, x in variants["ablations"].items()}
    return table(
        ["Change", "Delivered", "Optimised", "Verdict", "Model's error on the expert"],
        (
            [
                title,
                *(cell(runs, policy) for policy in ("milo", "optimised")),
                ", ".join(x["verdict"]["level"] for x in runs),
                model_errors(runs, "expert"),
            ]
            for name, title in titles.items()
            if (runs := records[name])
        ),
    )


def fill_in(page: Path, tables: dict[str, str]) -> None:
    text = _MARKED.sub(lambda mark: mark[1] + tables[mark[2]] + mark[3], page.read_text("utf-8"))
    with atomic_path(page) as partial:
        partial.write_text(text, "utf-8")


def main() -> None:
    plan = read_yaml(PLAN)
    problems, variants = plan["problems"], plan["variants"]
    titles = {name: problems[name]["title"] for name in variants["pairs"]["problems"]}
    real = {name: x for name, x in problems.items() if x.get("machine")}
    usual = {name: x for name, x in problems.items() if name not in real}
    fill_in(MACHINES_PAGE, {"machines": machines(real)})
    has_pairs = any(len(by_pairs(problem)) > 1 for problem in titles)
    tables = {
        "scores": scores(usual),
        "selection": selection(usual),
        "optimisers": optimisers(usual),
        "models": models(usual),
        "summary": verdict_counts(problems),
        "regulators": regulators(usual),
        "pairs": pairs(titles) if has_pairs else "",
        "ablations": ablations(variants),
    }
    fill_in(PAGE, tables)
    if has_pairs:
        with atomic_path(FIGURE) as partial:
            pairs_figure(titles).savefig(partial, format="png", dpi=100)


if __name__ == "__main__":
    run_command(main)
