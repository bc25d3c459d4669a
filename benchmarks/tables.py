"""Rewrite the marked tables of docs/benchmarks.md, and its figures, from benchmarks/records."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from benchmarks.plan import BASE, PLAN, planned_runs
from pipeline.core.files import atomic_path, read_record
from pipeline.evaluation.labels import LABELS, POLICIES
from pipeline.project.validation import read_yaml
from pipeline.runtime.driver.process import run_command

PAGE, FIGURE = Path("docs/benchmarks.md"), Path("docs/images/pairs.png")
_MARKED = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_BASELINES = POLICIES[1:]
_STYLES = {"score": "z.2f", "return": "z.0f"}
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
    """The mean, then each seed."""
    return f"{fmean(values):{style}} ({', '.join(format(x, style) for x in values)})"


def cell(records: Records, policy: str = "milo", metric: str = "score") -> str:
    if not records:
        return "not measured"
    return spread([x[metric][policy] for x in records], _STYLES[metric])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def scores(problems: dict[str, Any]) -> str:
    rows = []
    for name, problem in problems.items():
        records, target = recorded(name)[BASE], problem.get("target")
        if records:
            verdict = target and f"{target}, {'met' if mean(records) >= target else 'missed'}"
            metric = problem.get("metric", "score")
            cells = [cell(records, policy, metric) for policy in POLICIES]
            offline = fmean(x[metric]["offline"] for x in records)
            coverage = fmean(x["coverage_ratio"] for x in records)
            facts = format(offline, _STYLES[metric]), f"{coverage:.1f}"
            rows.append([problem["title"], verdict or "-", *cells, *facts])
    labels = [LABELS[name] for name in (*POLICIES, "offline")]
    return table(["Problem", "Goal", *labels, "Coverage ratio"], rows)


def selection(problems: dict[str, Any]) -> str:
    picks = ("milo", "milo_last", "milo_oracle")
    titles = {name: x["title"] for name, x in problems.items() if not x.get("tuned")}
    groups = {title: runs for name, title in titles.items() if (runs := recorded(name)[BASE])}
    groups["All runs"] = [record for records in groups.values() for record in records]
    return table(
        ["Problem", "Selected", "Last", "Oracle", "Oracle minus selected"],
        (
            [
                title,
                *(f"{mean(records, pick):z.2f}" for pick in picks),
                f"{mean(records, 'milo_oracle') - mean(records):z.3f}",
            ]
            for title, records in groups.items()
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
    titles = {BASE: "The defaults"} | {k: x["title"] for k, x in variants["ablations"].items()}
    return table(["Change", "MILO"], ([title, cell(records[k])] for k, title in titles.items()))


def fill_in(page: Path, tables: dict[str, str]) -> None:
    text = _MARKED.sub(lambda mark: mark[1] + tables[mark[2]] + mark[3], page.read_text("utf-8"))
    with atomic_path(page) as partial:
        partial.write_text(text, "utf-8")


def main() -> None:
    plan = read_yaml(PLAN)
    problems, variants = plan["problems"], plan["variants"]
    titles = {name: problems[name]["title"] for name in variants["pairs"]["problems"]}
    tables = {
        "scores": scores(problems),
        "selection": selection(problems),
        "pairs": pairs(titles),
        "ablations": ablations(variants),
    }
    fill_in(PAGE, tables)
    with atomic_path(FIGURE) as partial:
        pairs_figure(titles).savefig(partial, format="png", dpi=100)


if __name__ == "__main__":
    run_command(main)
