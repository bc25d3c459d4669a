"""Experiments that differ only in seed and task form a group."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import takewhile

from ..core.errors import UnderstudyError

# These change at most the rounding, or only what is logged.
_INCIDENTAL = ("task", "seed", "threads", "device", "monitor.")
# These say where a run came from, and nobody chooses them.
_LINEAGE = ("code", "data", "round", "parent", "offline")
_MOST_NAMES = 2


@dataclass(frozen=True)
class Experiment:
    id: str
    name: str
    params: Mapping[str, str]  # They include the fingerprints of its code and data.
    metrics: Mapping[str, float]
    verdict: str = ""
    data: Mapping[str, str] = field(default_factory=dict)  # It has a fingerprint for each role.

    @property
    def task(self) -> str:
        return self.params.get("task", "")


@dataclass(frozen=True)
class Group:
    label: str
    settings: Mapping[str, str]  # They include every key in which groups differ.
    experiments: list[Experiment] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Return its runs' names, or the first words, if they share those."""
        names = [x.name for x in self.experiments]
        words = zip(*(re.split("(?<=-)", x) for x in names), strict=False)
        start = "".join(x[0] for x in takewhile(lambda x: len(set(x)) == 1, words))
        if len(names) > 1 and start:
            return f"{start}*"
        more = len(names) - _MOST_NAMES
        return ", ".join(names[:_MOST_NAMES]) + f" and {more} more" * (more > 0)

    def verdicts(self) -> str:
        counts = Counter(x.verdict for x in self.experiments if x.verdict)
        if len(counts) == 1 and counts.total() == len(self.experiments):
            return next(iter(counts))
        return ", ".join(f"{n} {level}" for level, n in counts.most_common()) or "-"

    def changed_data(self, other: "Group") -> list[str]:
        """Return the roles in which its data differs from the other's, on any task of both."""
        pairs = ((x, y) for x in self.experiments for y in other.experiments if x.task == y.task)
        return sorted({role for x, y in pairs for role, _ in x.data.items() ^ y.data.items()})

    def values(self, metric: str) -> dict[str, list[float]]:
        by_task: dict[str, list[float]] = {}
        for experiment in self.experiments:
            if metric in experiment.metrics:
                by_task.setdefault(experiment.task, []).append(experiment.metrics[metric])
        return by_task


def named(experiments: Sequence[Experiment], patterns: Sequence[str]) -> list[Experiment]:
    """Keep the experiments that have one of these names, or that fit one as a pattern."""

    def fits(experiment: Experiment, pattern: str) -> bool:
        return experiment.name == pattern or fnmatchcase(experiment.name, pattern)

    for pattern in patterns:
        if not any(fits(x, pattern) for x in experiments):
            newest = ", ".join(x.name for x in experiments[-5:])
            raise UnderstudyError(f"no experiment is named {pattern}. The newest are: {newest}")
    return [x for x in experiments if any(fits(x, pattern) for pattern in patterns)]


def varying_keys(params: Sequence[Mapping[str, str]]) -> list[str]:
    """List the keys that differ within some task. Between tasks, presets make many differ."""
    values: dict[tuple[str | None, str], set[str]] = {}
    for row in params:
        for key, value in row.items():
            values.setdefault((row.get("task"), key), set()).add(value)
    keys = {key for (_, key), found in values.items() if len(found) > 1}
    # A key that only some runs of the same code have, such as an aim, was varied too.
    present: dict[tuple[str | None, ...], list[set[str]]] = {}
    for row in params:
        present.setdefault(tuple(map(row.get, ("task", "method", "code"))), []).append(set(row))
    keys.update(*(set.union(*x) - set.intersection(*x) for x in present.values()))
    return sorted(keys, key=lambda key: (key in ("code", "data"), key.count("."), key))


def distinguishing(keys: Sequence[str], params: Sequence[Mapping[str, str]]) -> list[str]:
    """Keep only as many keys as tell the rows apart, since `preset` alone changes dozens."""

    def kinds(chosen: Sequence[str]) -> int:
        return len({tuple(map(row.get, chosen)) for row in params})

    kept: list[str] = []
    for key in keys:
        if kinds([*kept, key]) > kinds(kept):
            kept.append(key)
    return kept


def swept_keys(params: Sequence[Mapping[str, str]]) -> list[str]:
    """Return the keys that were varied among runs of one method, the telling ones first."""
    found: list[str] = []
    implied: list[str] = []
    for method in dict.fromkeys(row.get("method") for row in params):
        rows = [row for row in params if row.get("method") == method]
        keys = [
            x for x in varying_keys(rows) if not x.startswith(_INCIDENTAL) and x not in _LINEAGE
        ]
        found, implied = found + distinguishing(keys, rows), implied + keys
    return list(dict.fromkeys(found + implied))


def differing_between_tasks(group: Group) -> list[str]:
    """List keys that differ between its tasks, by a preset or by what was given for one."""
    rows = [{k: x for k, x in run.params.items() if k != "task"} for run in group.experiments]
    return [key for key in varying_keys(rows) if not key.startswith(_INCIDENTAL) and key != "data"]


def _by_size(text: str) -> tuple[float, str]:
    try:
        return float(text), ""
    except ValueError:
        return float("inf"), text


def group(experiments: Sequence[Experiment]) -> list[Group]:
    """Group experiments that come oldest first. Of a repeated seed, the newest run counts."""
    params = [x.params for x in experiments]
    keys = [key for key in varying_keys(params) if not key.startswith(_INCIDENTAL)]
    members: dict[tuple[str, ...], dict[tuple[str, str | None], Experiment]] = {}
    for x in experiments:
        setting = tuple(x.params.get(key, "-") for key in keys)
        members.setdefault(setting, {})[x.task, x.params.get("seed")] = x
    shown = distinguishing(keys, params)
    method = params[0].get("method", "milo").upper() if params else ""
    more = f" (+{len(keys) - len(shown)} more)" if len(shown) < len(keys) else ""
    groups = []
    for values in sorted(members, key=lambda values: [_by_size(x) for x in values]):
        settings = dict(zip(keys, values, strict=True))
        label = ", ".join(f"{key}={settings[key]}" for key in shown) or method
        groups.append(Group(label + more, settings, list(members[values].values())))
    return groups
