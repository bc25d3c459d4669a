"""Check the recordings before anything trains: mend what they settle, and stop at what misleads."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....core.errors import UnderstudyError
from ....core.names import find_columns
from ....core.scorecard import paragraph
from ....core.task import Task
from ....datasets.config import DataConfig
from ....datasets.episodes import Array, Episodes
from ....diagnosis import commands, order, ranges, roles, sensors
from ....diagnosis.config import CheckConfig
from ....diagnosis.findings import Finding, names_of
from ....envs.config import SystemConfig, preset_named
from ....offline.config import Goal
from ....offline.objectives.aims import Columns
from ...stage import Stage
from .window import listed


def _targets(goal: Goal, logs: Episodes) -> dict[int, float | int]:
    """Map each aimed column to its target, which is a value or the number of another column."""
    task = Task("", "", logs.widths[0], (), (), 0, observation_parts=logs.observation_parts)
    return dict(
        Columns(task).resolved(name, aim, key)
        for key in ("track", "reach")
        for name, aim in getattr(goal, key).items()
    )


def _columns(system: SystemConfig, key: str, logs: Episodes) -> list[int]:
    if isinstance(given := getattr(system, key), dict):
        given = [int(x) if str(x).isdigit() else x for x in given]
    return find_columns(listed(given), logs.observation_parts, logs.widths[0], f"system.{key}")


def _with_roles(
    system: SystemConfig, logs: Episodes, inputs: list[int], found: list[Finding]
) -> SystemConfig:
    """Fill in the evident set-points and angles, unless the user has listed any."""
    inputs = inputs if len(inputs) < logs.widths[0] else []
    for key, columns, what in (
        ("inputs", inputs, "are taken for set-points, and not predicted"),
        ("angles", roles.wrapped_angles(logs), "wrap around, and are taken for angles"),
    ):
        if columns and getattr(system, key) is None:
            system = system.model_copy(update={key: columns})
            names = ", ".join(names_of(logs)[0][x] for x in columns)
            found.append(Finding(f"these columns {what}: {names}. check.roles=false prevents that"))
    return system


def _without_frozen(episodes: Episodes, inputs: list[int], found: list[Finding]) -> Episodes:
    findings, frozen = sensors.frozen_sensors(episodes, inputs)
    found.extend(findings)
    return episodes if frozen.all() else episodes.without(frozen)


def _commands(
    system: SystemConfig, logs: Episodes, inputs: list[int], may_go_on: bool
) -> Iterator[Finding]:
    def limit(given: float | list[float] | None, recorded: Array) -> Array:
        if given is None or np.size(given) not in (1, len(recorded)):
            return recorded
        return np.broadcast_to(np.array(given, np.float32), recorded.shape)

    if not (logs.looks_discrete() if system.discrete is None else system.discrete):
        low = limit(system.action_low, logs.actions.min(0))
        high = limit(system.action_high, logs.actions.max(0))
        yield from commands.limits_and_rests(logs, low, high)
        yield from commands.variation(logs, inputs, may_go_on)


def _check_own_logs(
    stage: Stage,
    system: SystemConfig,
    logs: Episodes,
    expert: Episodes | None,
    found: dict[str, list[Finding]],
) -> tuple[SystemConfig, Episodes, Episodes | None]:
    """Run the checks in turn, each on what the earlier ones have mended. They add to `found`."""
    config, of_logs = stage.config("check", CheckConfig), found["offline"]
    targets = _targets(stage.config("goal", Goal), logs)
    if config.roles and not preset_named(stage.settings["task"]):
        named = stage.config("data", DataConfig).columns.set_points
        system = _with_roles(system, logs, roles.set_points(logs, targets, named), of_logs)
    inputs, angles = (_columns(system, key, logs) for key in ("inputs", "angles"))

    set_points = [x for x in targets.values() if isinstance(x, int)]
    of_logs += sensors.dead_sensors(logs, inputs + set_points, targets)
    logs = _without_frozen(logs, inputs, of_logs)
    if expert and expert.widths == logs.widths:
        expert = _without_frozen(expert, inputs, found["expert"])

    doubts, logs, expert = order.in_order(logs, expert, config.observed_after_action)
    of_logs += doubts
    if not any(x.stops for x in doubts):  # Shifted rows would also look like a fixed law.
        # A model of such logs is still the way to the experiment that mends them.
        may_go_on = bool(expert and expert.actions.size) or stage.settings["model_only"]
        of_logs += _commands(system, logs, inputs, may_go_on)

    values = {k: logs.observations[:, x] if isinstance(x, int) else x for k, x in targets.items()}
    alike = expert if expert and expert.widths[0] == logs.widths[0] else None
    of_logs += ranges.targets_beyond(logs, alike, {k: values[k] for k in values if k not in angles})
    return system, logs, expert


def _refusal(found: dict[str, list[Finding]]) -> UnderstudyError:
    lines = ["training on this data would go wrong."]
    for stops, label in ((True, "Stop: "), (False, "Warning: ")):
        for role, findings in found.items():
            texts = (f"{role} data: {x.text}." for x in findings if x.stops == stops)
            lines += [paragraph(x.replace("?.", "?"), label) for x in texts]
    return UnderstudyError("\n".join([*lines, "check.stop=false trains anyway."]))


def checked(
    stage: Stage, system: SystemConfig, logs: Episodes, expert: Episodes
) -> tuple[SystemConfig, Episodes, Episodes]:
    """Check and mend the user's data, and add the findings to its warnings.

    `expert` may be the logs. Beside generated logs, an expert is only compared with them.
    """
    data = stage.settings["data"]
    if logs.image_shape or not (data["offline"] or data["expert"]):
        return system, logs, expert
    found: dict[str, list[Finding]] = {"offline": [], "expert": []}
    shown = None if np.array_equal(expert.observations, logs.observations) else expert
    given = logs
    if data["offline"]:
        system, logs, shown = _check_own_logs(stage, system, logs, shown, found)
    if shown and shown.widths[0] == logs.widths[0]:
        found["expert"] += ranges.expert_beyond_logs(logs, shown)
    may_stop = data["offline"] and stage.config("check", CheckConfig).stop
    if may_stop and any(x.stops for findings in found.values() for x in findings):
        raise _refusal(found)
    if shown or logs is not given:
        expert = shown or replace(logs, warnings=expert.warnings)
    logs.warnings.extend(x.text for x in found["offline"])
    expert.warnings.extend(x.text for x in found["expert"])
    return system, logs, expert
