"""Check both data sets, settle the task, draw the expert subset, and split off a holdout."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from ...core.config import as_list
from ...core.errors import UnderstudyError, blaming
from ...core.files import atomic_path, write_record
from ...core.task import Task
from ...core.types import Metrics
from ...datasets import prepare
from ...datasets.config import DataConfig
from ...datasets.endings import Endings
from ...datasets.episodes import Array, Episodes
from ...datasets.errors import listing
from ...datasets.join import align, with_set_points
from ...datasets.load import load_named
from ...datasets.outliers import without_outliers
from ...datasets.spaces import encode_and_fit
from ...datasets.states import with_past
from ...datasets.statistics import compute_statistics
from ...datasets.timing.period import on_period_of, period_for_logs
from ...diagnosis.pauses import paused_rows
from ...diagnosis.ranges import actions_beyond_logs
from ...envs.config import SystemConfig
from ...envs.rules import with_given_rule
from ...offline.config import Goal
from ...offline.objectives.aims import described
from ...offline.objectives.endings import are_successes
from ...project import layout
from ...project.console import say, warn
from ..common.data import read_given
from ..common.prepared_task import save_task
from ..stage import Stage
from .setup.checking import checked
from .setup.goal import settle_goal
from .setup.guard import with_guard
from .setup.labelling import fit_inverse, labelled
from .setup.sizes import sizes_for
from .setup.task import RuleCheck, settle_spaces, settle_termination
from .setup.window import settle_window

_SPREAD_ROWS = 100_000


def _read(
    stage: Stage, role: str, config: DataConfig, at_least: float | None = None
) -> tuple[str, Episodes]:
    if getattr(config, role):
        return read_given(role, config, stage.inputs, at_least)
    return load_named([layout.COLLECTED / f"{role}.h5"], stage.root, DataConfig())


def label(
    stage: Stage, task: Task, offline: Episodes, rows: tuple[Array, Array], expert: Episodes
) -> tuple[Episodes, Metrics]:
    """Infer the expert's actions with an inverse model of the logs, and measure that model."""
    config, follow = stage.config("data", DataConfig).labelling, partial(stage.follow, "inverse")
    generator = stage.weights_generator("labels")
    model, checks = fit_inverse(task, offline, rows, config, generator, follow)
    model.save(stage.root / layout.INVERSE)
    return labelled(expert, model), checks


def _read_both(
    stage: Stage, config: DataConfig, system: SystemConfig
) -> tuple[tuple[str, Episodes], tuple[str, Episodes]]:
    """Read the logs and the expert data with their names, on one period and order of columns.

    Without an expert, the logs stand in wherever both are checked or measured.
    """
    shown = _read(stage, "expert", config) if stage.settings["has_expert"] else None
    # A simulator's rows are its steps, however long each took to compute.
    is_timed = stage.settings["task"] is None or not system.simulator
    at_least = period_for_logs(shown[1]) if shown and is_timed else None
    offline_name, offline = _read(stage, "offline", config, at_least)
    if not offline.actions.size:
        named = listing(as_list(config.columns.actions or []))
        cause = f"No file has {named}" if config.columns.actions else "--actions names them"
        raise UnderstudyError(
            f"{offline_name}: 'actions' is missing, which the model learns from. "
            f"{cause}, and `understudy inspect` lists the columns"
        )
    if not shown:
        offline = without_outliers(offline)
        return (offline_name, offline), (offline_name, replace(offline, warnings=[]))
    expert_name, expert = shown
    expert = on_period_of(expert, offline, config.columns) if is_timed else expert
    offline = with_set_points(offline, [expert], config.columns.set_points)
    if config.labelling.enabled:
        expert = prepare.without_actions(expert)
    with blaming(expert_name):
        align(expert, offline, "the offline data")
    offline, expert = without_outliers(offline), without_outliers(expert)
    return (offline_name, offline), (expert_name, expert)


def _traits(found: list[str], rule: RuleCheck, history: dict[str, Any]) -> list[str]:
    """List the traits that change defaults in presets.yaml. Only recorded falls give `can_fall`."""
    can_fall = bool(rule.explained) and "has_aims" not in found
    is_hidden = bool(history["steps"] and (history["needed"] or history["steps"] > 1))
    falling = {
        "can_fall": True,
        "gait_can_fall": "gait" in found,
        "can_fall_with_history": is_hidden,
    }
    return found + [trait for trait, holds in falling.items() if holds and can_fall]


def _write_goal(path: Path, goal: Goal) -> None:
    """Write the goal in the form of params.yaml, so that a user can correct it and put it there."""
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    with atomic_path(path) as partial:
        yaml.dump({"goal": goal.model_dump(exclude_defaults=True)}, partial)


def _write(
    stage: Stage,
    task: Task,
    offline: Episodes,
    split: tuple[Array, Array],
    expert: Episodes,
    pairs: Array,
) -> None:
    root, window = stage.root, task.window
    save_task(task, root)
    expert = expert if len(pairs) else prepare.without_actions(expert)
    prepare.write_demonstrations(root / layout.EXPERT, expert, pairs, window)
    opening = with_past(expert, prepare.opening_rows(expert), task.state_layout.steps)
    opening = opening if len(pairs) else pairs
    prepare.write_transitions(root / layout.EXPERT_EPISODES, expert, opening, window)
    for path, rows in zip((layout.TRAIN, layout.HOLDOUT), split, strict=True):
        prepare.write_transitions(root / path, offline, rows, window)
        prepare.write_rewards(root / layout.REWARDS / path.name, offline, rows)
    statistics = compute_statistics(offline, split[0], window)
    statistics.save(root / layout.STATISTICS)


def prepare_data(stage: Stage) -> None:
    config, system = stage.config("data", DataConfig), stage.config("system", SystemConfig)
    (offline_name, offline), (expert_name, expert) = _read_both(stage, config, system)
    system, offline, expert = checked(stage, system, offline, expert)
    has_expert, stated = stage.settings["has_expert"], stage.config("goal", Goal)
    if config.labelling.enabled and not has_expert:
        raise UnderstudyError("data.labelling.enabled: there is no expert whose actions to infer")
    # A method that needs no expert is given the logs as one.
    expert_is_logs = np.array_equal(expert.observations, offline.observations)

    task = settle_spaces(stage.settings["task"], system, offline, expert)
    task = replace(task, period=task.period or config.period)
    with blaming(offline_name):
        offline = encode_and_fit(offline, task)
        rng = np.random.default_rng(stage.seed("holdout"))
        split = prepare.split_holdout(offline, config.holdout, rng)
    with blaming(expert_name):
        expert = encode_and_fit(expert, task)
    expert.warnings.extend(actions_beyond_logs(offline, expert))
    task, history = settle_window(
        task, system, offline, split, expert, stage.weights_generator("window")
    )
    steps = task.state_layout.steps
    split = with_past(offline, split[0], steps), with_past(offline, split[1], steps)
    if not all(map(len, split)):
        raise UnderstudyError(
            f"{offline_name}: its episodes are too short for a history of {steps} steps"
        )

    paused = paused_rows(expert, offline.observations[:: len(offline) // _SPREAD_ROWS + 1].std(0))
    if has_expert and not expert_is_logs and (count := int(paused.sum())):
        expert.warnings.append(f"{count} steps are left out, in which the operator only waited")
    with blaming(expert_name):
        rng = np.random.default_rng(stage.seed("expert"))
        pairs = prepare.draw_expert_rows(expert, config, rng, steps, paused)
    pairs = pairs if has_expert else pairs[:0]
    found: dict[str, object] = {"history": history, "expert_is_logs": expert_is_logs}
    if config.labelling.enabled:
        expert, found["labelling"] = label(stage, task, offline, split, expert)
        if history.get("delay"):
            expert.warnings.append(
                "its actions are inferred from the next step, which a delay makes unsound"
            )

    ruled, shown = with_given_rule(task, system), pairs[:0] if expert_is_logs else pairs
    goal, traits = settle_goal(ruled, stated, offline, split[0], expert, shown)
    if not has_expert and not stated.has_aims:  # A lone model is fitted as if for aims.
        traits.insert(0, "has_aims")
    endings = Endings.of(offline, None if expert_is_logs else expert)
    endings = endings.without(are_successes(task, goal.reach, endings))
    generator = stage.weights_generator("termination")
    task, rule = settle_termination(task, system, endings, bool(goal.reach), generator)
    task = with_guard(task, system, goal, offline, expert, shown)
    _write_goal(stage.root / layout.GOAL, goal)
    for line in described(goal, task):
        say(f"Aim: it {line}")
    offline.warnings.extend(rule.warnings)

    if offline.is_open_loop is not None:
        # Open-loop tests come last, so that the logged controller is judged without them.
        is_test = offline.is_open_loop[split[0]]
        split = np.append(split[0][~is_test], split[0][is_test]), split[1]
        found["closed_loop_steps"] = int((~is_test).sum())
    _write(stage, task, offline, split, expert, pairs)

    summary = {"offline": offline.summary(task.horizon)}
    summary |= {"expert": expert.summary(task.horizon)} if has_expert else {}
    found |= {"termination": asdict(rule), "traits": _traits(traits, rule, history)}
    found["sizes"] = sizes_for(task, len(split[0]), len(pairs))
    found |= {"observation_parts": offline.observation_parts, "action_parts": offline.action_parts}
    write_record(stage.root / layout.DATA_SUMMARY, {**summary, "expert_pairs": len(pairs), **found})
    # The guard and the warnings follow the goal, and another goal must not refit the model.
    unguarded = replace(task, guard={}).record()
    write_record(stage.root / layout.SYSTEM, {"task": unguarded, "traits": found["traits"]})
    for role, facts in summary.items():
        stage.log({role: {key: facts[key] for key in ("transitions", "mean_return")}})
        for warning in facts["warnings"]:
            if role == "offline" or warning not in offline.warnings or not expert_is_logs:
                warn(f"{role} data: {warning}")
