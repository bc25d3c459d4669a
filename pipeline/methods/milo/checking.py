"""Check the recordings before anything trains: mend what they settle, and stop at what misleads."""

from dataclasses import replace

import numpy as np

from ...core.errors import UnderstudyError
from ...core.names import find_columns
from ...core.scorecard import paragraph
from ...core.task import Task
from ...datasets.cutting import cut, only_rows
from ...datasets.episodes import Array, Episodes
from ...datasets.spaces import looks_discrete
from ...diagnosis import commands, order, ranges, roles, sensors
from ...diagnosis.config import CheckConfig
from ...diagnosis.findings import Finding, names_of
from ...envs.config import SystemConfig, preset_named
from ...offline.config import Goal
from ...offline.objectives.aims import Columns
from ..stage import Stage
from .window_setup import listed

_ROLES = "offline", "expert"


class _Check:
    """The checks of the data. Each may replace the recordings or the settings with mended ones."""

    def __init__(self, stage: Stage, system: SystemConfig, logs: Episodes, expert: Episodes | None):
        self.system, self.logs, self.expert = system, logs, expert
        self.found: dict[str, list[Finding]] = {role: [] for role in _ROLES}
        self._stage, self.config = stage, stage.config("check", CheckConfig)
        self._is_in_doubt = False  # about the order of the rows
        self._shape = logs.observation_parts, logs.widths[0]
        goal = stage.config("goal", Goal)
        columns = Columns(Task("", "", logs.widths[0], (), (), 0, observation_parts=self._shape[0]))
        self._targets = dict(
            columns.resolved(name, aim, key)
            for key in ("track", "reach")
            for name, aim in getattr(goal, key).items()
        )

    def _columns(self, key: str) -> list[int]:
        given = getattr(self.system, key)
        names = (
            [int(x) if str(x).isdigit() else x for x in given] if isinstance(given, dict) else given
        )
        return find_columns(listed(names), *self._shape, f"system.{key}")

    def _settle(self, key: str, value: list[int] | dict[int, float], what: str) -> None:
        if value and getattr(self.system, key) is None:
            self.system = self.system.model_copy(update={key: value})
            names = ", ".join(names_of(self.logs)[0][x] for x in value)
            text = f"{what}: {names}. check.roles=false prevents that"
            self.found["offline"].append(Finding(text))

    def roles(self) -> None:
        inputs = roles.set_points(self.logs, self._targets)
        inputs = inputs if len(inputs) < self.logs.widths[0] else []
        self._settle("inputs", inputs, "these columns are taken for set-points, and not predicted")
        angles = roles.wrapped_angles(self.logs)
        self._settle("angles", angles, "these columns wrap around, and are taken for angles")

    def _without_frozen(self, role: str, episodes: Episodes) -> Episodes:
        findings, frozen = sensors.frozen_sensors(episodes, self._columns("inputs"))
        self.found[role] += findings
        if not frozen.any() or frozen.all():
            return episodes
        return only_rows(cut(episodes, frozen | np.roll(frozen, -1), is_partial=True), ~frozen)

    def sensors(self) -> None:
        given = [
            *self._columns("inputs"),
            *(x for x in self._targets.values() if isinstance(x, int)),
        ]
        self.found["offline"] += sensors.dead_sensors(self.logs, given, self._targets)
        self.logs = self._without_frozen("offline", self.logs)
        if self.expert and self.expert.widths == self.logs.widths:
            self.expert = self._without_frozen("expert", self.expert)

    def order(self) -> None:
        shifts = [self.config.observed_after_action] * 2
        if self.config.observed_after_action is None:
            findings, *shifts = order.order_of_rows(self.logs, self.expert)
            self.found["offline"] += findings
            self._is_in_doubt = any(x.stops for x in findings)
        if shifts[0]:
            self.logs = order.realigned(self.logs)
        if shifts[1] and self.expert and self.expert.actions.size:
            self.expert = order.realigned(self.expert)
        if not len(self.logs) or (self.expert is not None and not len(self.expert)):
            raise UnderstudyError("check.observed_after_action: isolated rows cannot be shifted")

    def commands(self) -> None:
        logs, system = self.logs, self.system
        if self._is_in_doubt:  # Shifted rows also look like a fixed law.
            return
        if looks_discrete(logs.actions) if system.discrete is None else system.discrete:
            return

        def limit(given: float | list[float] | None, recorded: Array) -> Array:
            is_usable = given is not None and np.size(given) in (1, len(recorded))
            return (
                np.broadcast_to(np.array(given, np.float32), recorded.shape)
                if is_usable
                else recorded
            )

        low = limit(system.action_low, logs.actions.min(0))
        high = limit(system.action_high, logs.actions.max(0))
        self.found["offline"] += commands.limits_and_rests(logs, low, high)
        # A model of such logs is still the way to the experiment that mends them.
        may_go_on = (
            bool(self.expert and self.expert.actions.size) or self._stage.settings["model_only"]
        )
        self.found["offline"] += commands.variation(logs, self._columns("inputs"), may_go_on)

    def ranges(self) -> None:
        logs, expert = self.logs, self.expert
        expert = expert if expert and expert.widths[0] == logs.widths[0] else None
        angles = self._columns("angles")
        targets = {
            column: logs.observations[:, x] if isinstance(x, int) else x
            for column, x in self._targets.items()
            if column not in angles
        }
        self.found["offline"] += ranges.targets_beyond(logs, expert, targets)
        self.found["expert"] += ranges.expert_beyond_logs(logs, expert) if expert else ()


def checked(
    stage: Stage, system: SystemConfig, offline: Episodes, expert: Episodes
) -> tuple[SystemConfig, Episodes, Episodes]:
    """Check and mend the data, and add the findings to its warnings. `expert` may be the logs."""
    if not stage.settings["data"]["offline"] or offline.image_shape:
        return system, offline, expert
    has_expert = not np.array_equal(expert.observations, offline.observations)
    check = _Check(stage, system, offline, expert if has_expert else None)
    if check.config.roles and not preset_named(stage.settings["task"]):
        check.roles()
    for step in (check.sensors, check.order, check.commands, check.ranges):
        step()
    found = [(role, x) for role, findings in check.found.items() for x in findings]
    if check.config.stop and any(x.stops for _, x in found):
        lines = [
            paragraph(
                f"{role} data: {x.text}.".replace("?.", "?"),
                f"{'Stop' if x.stops else 'Warning'}: ",
            )
            for role, x in sorted(found, key=lambda x: not x[1].stops)
        ]
        raise UnderstudyError(
            "\n".join(
                ["training on this data would go wrong.", *lines, "check.stop=false trains anyway."]
            )
        )
    if check.expert or check.logs is not offline:
        expert = check.expert or replace(check.logs, warnings=expert.warnings)
    for role, episodes in zip(_ROLES, (check.logs, expert), strict=True):
        episodes.warnings.extend(x.text for x in check.found[role])
    return check.system, check.logs, expert
