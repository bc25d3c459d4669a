"""Groups of experiments beside the cloning baselines, ranked by their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from ..core.errors import UnderstudyError
from ..core.scorecard import Table
from ..project.console import aligned
from . import aggregates
from .aggregates import ByTask, Estimate
from .direction import Direction, direction
from .groups import Experiment, Group, differing_between_tasks
from .groups import group as grouped

_TITLES = {
    "score.milo": "Score in the simulator, where random actions have 0 and the expert 1",
    "return.milo": "Return in the simulator",
    "return.policy": "Return in the simulator",
    "imagined.share_of_logs.milo": "Predicted errors, where the logged controller's are 1",
    "imagined.mmd.milo": "Predicted distance from the expert's behaviour",
    "imagined.cost.milo": "Predicted cost",
    "refined.trial_score": "Score in real trials",
}
_CLONES = {
    "bc_expert": "Cloning the expert",
    "bc_offline": "Cloning the logs",
    "bc_both": "Cloning the expert and the logs",
}
_DATA = {"offline": "logs"}


@dataclass(frozen=True)
class Line:
    name: str
    group: Group | None  # A cloning baseline has none.
    runs: ByTask
    mean: Estimate
    interquartile_mean: Estimate
    improvement: Estimate | None
    conclusion: str
    data: str  # It says whether the data differs from the baseline's.


@dataclass(frozen=True)
class Comparison:
    metric: str
    sign: int  # It is 1 if more is better, and -1 if less is.
    lines: list[Line]  # The best comes first.
    notes: list[str]

    @property
    def title(self) -> str:
        return _TITLES.get(self.metric, self.metric)

    @property
    def subtitle(self) -> str:
        better = "Higher" if self.sign > 0 else "Lower"
        return f"{better} is better, and the best comes first. The metric is `{self.metric}`."

    @cached_property
    def _digits(self) -> int:
        """Return the fewest digits that show different means as different."""
        means = {line.mean.value for line in self.lines}
        return next((n for n in range(3, 9) if len({f"{x:.{n}g}" for x in means}) == len(means)), 9)

    def number(self, value: float) -> str:
        is_whole = 10 ** (self._digits - 1) <= abs(value) < 1e9
        return f"{value:,.0f}" if is_whole else f"{value:z#.{self._digits}g}".rstrip(".")

    def ranking(self) -> Table:
        table = [["Name", "", "Runs", "Mean (95% interval)", "Conclusion", "Verdict", "Data"]]
        for line in self.lines:
            is_best = len(self.lines) > 1 and line.mean.value == self.lines[0].mean.value
            count, mean = sum(map(len, line.runs.values())), _cell(line.mean, self.number)
            verdicts = line.group.verdicts() if line.group else "-"
            cells = "best" * is_best, str(count), mean, line.conclusion, verdicts, line.data
            table.append([line.name, *cells])
        return table

    def details(self) -> Table:
        table = [["Name", "Settings", "Mean of the middle half", "Chance to beat the baseline"]]
        for line in self.lines:
            settings = line.group.label if line.group and line.group.settings else "-"
            middle = _cell(line.interquartile_mean, self.number)
            table.append([line.name, settings, middle, _cell(line.improvement, "{:.0%}".format)])
        return table

    def text(self) -> str:
        tables = map(aligned, (self.ranking(), self.details()))
        return "\n\n".join([f"{self.title}\n{self.subtitle}", *tables, "\n".join(self.notes)])


def _cell(estimate: Estimate | None, number: Callable[[float], str]) -> str:
    if estimate is None:
        return "-"
    interval = f" ({' to '.join(map(number, estimate.interval))})" if estimate.interval else ""
    return number(estimate.value) + interval


def _named(groups: Sequence[Group], wanted: str) -> Group:
    """Find a group by its label or name, one of its `key=value` settings, or a run's name."""
    matches = [group for group in groups if wanted in (group.label, group.name)] or [
        group
        for group in groups
        if any(_is_setting(wanted, key, value) for key, value in group.settings.items())
        or any(fnmatchcase(x.name, wanted) for x in group.experiments)
    ]
    if len(matches) != 1:
        choices = "; ".join([*(group.label for group in groups), *_CLONES])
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
    """Rank the groups. The default baseline is the first, or beside a single one the best clone."""
    if not (better := better or direction(metric)):
        raise UnderstudyError(
            f"is more or less of {metric} better? Add --better higher or --better lower"
        )
    sign = 1 if better == "higher" else -1
    first = _named(groups, baseline) if baseline and baseline not in _CLONES else groups[0]
    runs_of = {group.label: group.values(metric) for group in groups}
    cloning = {
        name: runs
        for name in _CLONES
        if metric.endswith(".milo") and (runs := first.values(metric.removesuffix("milo") + name))
    }
    runs_of |= cloning
    reference = baseline if baseline in _CLONES else first.label
    if not baseline and len(groups) == 1 and cloning:
        reference = max(cloning, key=lambda name: sign * aggregates.mean(cloning[name]).value)
    if reference not in runs_of:
        raise UnderstudyError(f"--baseline {baseline} has no {metric}")

    def signed(runs: ByTask) -> ByTask:
        return {task: [sign * value for value in values] for task, values in runs.items()}

    lines, group_of, names = [], {x.label: x for x in groups}, _CLONES | _names(groups)
    for key, runs in runs_of.items():
        chance, conclusion, group = None, "the baseline", group_of.get(key)
        if key != reference:
            chance = aggregates.probability_of_improvement(signed(runs), signed(runs_of[reference]))
            conclusion = aggregates.conclusion(runs, runs_of[reference], chance)
        roles = [_DATA.get(x, x) for x in group.changed_data(first)] if group else []
        data = f"{' and '.join(roles)} changed" if roles else "same"
        averages = aggregates.mean(runs), aggregates.interquartile_mean(runs)
        lines.append(Line(names[key], group, runs, *averages, chance, conclusion, data))
    lines.sort(key=lambda line: -sign * line.mean.value)
    notes = [f"Conclusions, chances and changes of data are against {names[reference]}."]
    if cloning:
        source = f" Its rows come from {names[first.label]}." * (len(groups) > 1)
        notes.append(f"Cloning copies recorded commands, and uses no model.{source}")
    return Comparison(metric, sign, lines, notes + _cautions(lines))


def compare_experiments(
    experiments: Sequence[Experiment], metric: str, baseline: str | None, better: Direction | None
) -> Comparison:
    """Group the experiments and rank the groups, with notes on what the grouping hides."""
    groups = grouped(experiments)
    result = compare(groups, metric, baseline, better)
    counted = {x.id for group in groups for x in group.experiments}
    if repeats := ", ".join(x.name for x in experiments if x.id not in counted):
        result.notes.append(
            f"A newer run has the same settings and seed, so it replaces: {repeats}."
        )
    for group in groups:
        if keys := ", ".join(differing_between_tasks(group)):
            result.notes.append(f"Within {group.name}, the tasks' runs differ in {keys}.")
    return result


def _names(groups: Sequence[Group]) -> dict[str, str]:
    """Name each group by its runs, and add its settings if that does not tell it from others."""
    names = {x.label: x.name for x in groups}
    for group in groups:
        others = (x.name for other in groups if other is not group for x in other.experiments)
        if any(x == group.name or fnmatchcase(x, group.name) for x in others):
            names[group.label] += f" ({group.label})"
    return names


def _cautions(lines: Sequence[Line]) -> list[str]:
    tasks, notes = sorted({task for line in lines for task in line.runs}), []
    if len(tasks) > 1:
        notes.append(f"Each of these tasks counts the same in a mean: {', '.join(tasks)}.")
    if any(len(line.runs) < len(tasks) for line in lines):
        notes.append("Not every group ran every task, so their means cannot be compared.")
    if any(line.data != "same" for line in lines):
        notes.append(
            "Where the data changed, a difference may be due to that and not to a setting."
        )
    if min(sum(map(len, line.runs.values())) for line in lines) < aggregates.MIN_RUNS_TO_TELL:
        notes.append(
            f"Too few seeds to tell: a conclusion needs {aggregates.MIN_RUNS_TO_TELL} runs on each "
            f"side, and an interval {aggregates.MIN_RUNS_FOR_INTERVAL} per task. "
            "With so few, intervals are too narrow."
        )
    return notes
