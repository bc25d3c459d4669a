"""Groups of experiments beside the cloning baselines, as a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..core.errors import UnderstudyError
from ..project.console import aligned
from . import aggregates
from .aggregates import ByTask, Estimate
from .direction import Direction, direction
from .groups import Group
from .labels import LABELS, POLICIES

HEADINGS = ("Group", "Runs", "Mean [95%]", "IQM [95%]", "P(improvement) [95%]", "Verdict")


@dataclass(frozen=True)
class Line:
    label: str
    runs: ByTask
    mean: Estimate
    interquartile_mean: Estimate
    improvement: Estimate | None
    verdict: str

    def cells(self) -> tuple[str, ...]:
        estimates = map(_cell, (self.mean, self.interquartile_mean, self.improvement))
        return self.label, str(sum(map(len, self.runs.values()))), *estimates, self.verdict


@dataclass(frozen=True)
class Comparison:
    metric: str
    lines: list[Line]
    notes: list[str]

    def text(self) -> str:
        table = aligned([HEADINGS, *(line.cells() for line in self.lines)])
        return "\n".join([self.metric, "", table, "", *self.notes])


def _cell(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    style = "z.0f" if abs(estimate.value) >= 100 else "z.3f"
    interval = " [{:{s}}, {:{s}}]".format(*estimate.interval, s=style) if estimate.interval else ""
    return f"{estimate.value:{style}}{interval}"


def _named(groups: Sequence[Group], wanted: str) -> Group:
    """By its label, by one of its `key=value` settings, or by an experiment's name."""
    matches = [group for group in groups if group.label == wanted] or [
        group
        for group in groups
        if any(_is_setting(wanted, key, value) for key, value in group.settings.items())
        or any(fnmatchcase(x.name, wanted) for x in group.experiments)
    ]
    if len(matches) != 1:
        choices = "; ".join([*(group.label for group in groups), *POLICIES[1:]])
        raise UnderstudyError(
            f"--baseline {wanted} fits {len(matches)} groups. Give one of: {choices}"
        )
    return matches[0]


def _is_setting(wanted: str, key: str, value: str) -> bool:
    name, _, text = wanted.partition("=")
    return name in (key, key.rpartition(".")[2]) and value in (text, f"{text}.0")


def compare(
    groups: Sequence[Group],
    metric: str,
    baseline: str | None = None,
    better: Direction | None = None,
) -> Comparison:
    """The baseline is by default the first group, or beside a single one the best cloning."""
    if not (better := better or direction(metric)):
        raise UnderstudyError(
            f"is more or less of {metric} better? Add --better higher or --better lower"
        )
    sign = 1 if better == "higher" else -1
    first = _named(groups, baseline) if baseline and baseline not in POLICIES[1:] else groups[0]
    cloning = {
        LABELS[name]: runs
        for name in POLICIES[1:]
        if metric.endswith(".milo") and (runs := first.values(metric.removesuffix("milo") + name))
    }
    reference = LABELS[baseline] if baseline in POLICIES[1:] else first.label
    if not baseline and len(groups) == 1 and cloning:
        reference = max(cloning, key=lambda label: sign * aggregates.mean(cloning[label]).value)
    runs_of = {group.label: group.values(metric) for group in groups} | cloning
    if reference not in runs_of:
        raise UnderstudyError(f"--baseline {baseline} has no {metric}")

    def signed(runs: ByTask) -> ByTask:
        return {task: [sign * value for value in values] for task, values in runs.items()}

    lines = []
    for label, runs in runs_of.items():
        chance, verdict = None, "the baseline"
        if label != reference:
            chance = aggregates.probability_of_improvement(signed(runs), signed(runs_of[reference]))
            verdict = aggregates.verdict(runs, runs_of[reference], chance)
        averages = aggregates.mean(runs), aggregates.interquartile_mean(runs)
        lines.append(Line(label, runs, *averages, chance, verdict))

    tasks = sorted({task for line in lines for task in line.runs})
    notes = [
        f"Tasks: {', '.join(tasks)}. Intervals are bootstrapped over seeds, task by task.",
        f"P(improvement) is the chance that a run is {better} than a run of: {reference}.",
    ]
    if cloning and len(groups) > 1:
        notes.append(f"The cloning rows come from the runs of: {first.label}.")
    if any(len(line.runs) < len(tasks) for line in lines):
        notes.append("Not every group ran every task, so their means cannot be compared.")
    if min(sum(map(len, line.runs.values())) for line in lines) < aggregates.MIN_RUNS_TO_TELL:
        notes.append(
            f"Too few seeds to tell: a verdict needs {aggregates.MIN_RUNS_TO_TELL} runs on each "
            f"side, and an interval {aggregates.MIN_RUNS_FOR_INTERVAL} per task. "
            "With so few, intervals are too narrow."
        )
    return Comparison(metric, lines, notes)
