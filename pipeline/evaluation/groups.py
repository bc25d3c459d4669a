"""Experiments that differ only in seed and task form a group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

# These change at most the rounding, or only what is logged.
_INCIDENTAL = ("task", "seed", "threads", "device", "monitor.")


@dataclass(frozen=True)
class Experiment:
    id: str
    name: str
    params: Mapping[str, str]  # with the fingerprints of its code and data
    metrics: Mapping[str, float]

    @property
    def task(self) -> str:
        return self.params.get("task", "")


@dataclass(frozen=True)
class Group:
    label: str
    settings: Mapping[str, str]  # everything in which groups differ
    experiments: list[Experiment] = field(default_factory=list)

    def values(self, metric: str) -> dict[str, list[float]]:
        by_task: dict[str, list[float]] = {}
        for experiment in self.experiments:
            if metric in experiment.metrics:
                by_task.setdefault(experiment.task, []).append(experiment.metrics[metric])
        return by_task


def varying_keys(params: Sequence[Mapping[str, str]]) -> list[str]:
    """Those that differ within some task. Between tasks, presets make many differ."""
    values: dict[tuple[str | None, str], set[str]] = {}
    for row in params:
        for key, value in row.items():
            values.setdefault((row.get("task"), key), set()).add(value)
    keys = {key for (_, key), found in values.items() if len(found) > 1}
    return sorted(keys, key=lambda key: (key in ("code", "data"), key.count("."), key))


def differing_between_tasks(group: Group) -> list[str]:
    """Presets may account for these, but so may settings that were given for one task only."""
    rows = [{k: x for k, x in run.params.items() if k != "task"} for run in group.experiments]
    return [key for key in varying_keys(rows) if not key.startswith(_INCIDENTAL) and key != "data"]


def _by_size(text: str) -> tuple[float, str]:
    try:
        return float(text), ""
    except ValueError:
        return float("inf"), text


def group(experiments: Sequence[Experiment]) -> list[Group]:
    """Given oldest first. A seed that was run again counts once, with its newest run."""
    keys = [
        key
        for key in varying_keys([x.params for x in experiments])
        if not key.startswith(_INCIDENTAL)
    ]
    members: dict[tuple[str, ...], dict[tuple[str, str | None], Experiment]] = {}
    for x in experiments:
        setting = tuple(x.params.get(key, "-") for key in keys)
        members.setdefault(setting, {})[x.task, x.params.get("seed")] = x
    # A label names only as many keys as tell the groups apart: `preset` alone changes dozens.
    named: list[int] = []
    for place in range(len(keys)):
        before, after = (
            {tuple(x[i] for i in chosen) for x in members} for chosen in (named, [*named, place])
        )
        named += [place] if len(after) > len(before) else []
    method = experiments[0].params.get("method", "milo").upper() if experiments else ""
    more = f" (+{len(keys) - len(named)} more)" if len(named) < len(keys) else ""
    return [
        Group(
            (", ".join(f"{keys[i]}={setting[i]}" for i in named) or method) + more,
            dict(zip(keys, setting, strict=True)),
            list(members[setting].values()),
        )
        for setting in sorted(members, key=lambda setting: [_by_size(x) for x in setting])
    ]
