"""Check both data sets, settle the task, draw the expert subset, and split off a holdout."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from ...core.errors import UnderstudyError, blaming
from ...core.files import write_record
from ...core.task import Task
from ...core.types import Metrics
from ...datasets import prepare
from ...datasets.config import DataConfig
from ...datasets.endings import Endings
from ...datasets.episodes import Array, Episodes
from ...datasets.hints import beyond_the_logs, column_hints
from ...datasets.join import align
from ...datasets.load import load_named
from ...datasets.states import with_past, wrap_angles
from ...datasets.statistics import compute_statistics, constant_columns
from ...datasets.timing.period import is_regular, on_period_of
from ...envs.config import SystemConfig
from ...envs.tasks import is_preset
from ...project import layout
from ...project.console import warn
from ..common.data import read_given
from ..common.prepared_task import save_task
from ..stage import Stage
from .labelling import fit_inverse, labelled
from .task_setup import settle_spaces, settle_termination
from .window_setup import fit_familiarity, settle_history, window_without_past


def _read(
    stage: Stage, role: str, config: DataConfig, at_least: float | None = None
) -> tuple[str, Episodes]:
    if getattr(config, role):
        return read_given(role, config, stage.inputs, at_least)
    return load_named([layout.COLLECTED / f"{role}.h5"], stage.root, DataConfig())


def label(
    stage: Stage, task: Task, offline: Episodes, rows: tuple[Array, Array], expert: Episodes
) -> tuple[Episodes, Metrics]:
    config, generator = (
        stage.config("data", DataConfig).labelling,
        stage.weights_generator("labels"),
    )
    model, checks = fit_inverse(
        task, offline, rows, config, generator, partial(stage.follow, "inverse")
    )
    model.save(stage.root / layout.INVERSE)
    return labelled(expert, model), checks


def prepare_data(stage: Stage) -> None:
    config, system = stage.config("data", DataConfig), stage.config("system", SystemConfig)
    expert_name, expert = _read(stage, "expert", config)
    # A simulator's rows are its steps, however long each took to compute.
    is_timed = stage.settings["task"] is None or not system.simulator
    at_least = expert.period if is_timed and is_regular(expert) else None
    offline_name, offline = _read(stage, "offline", config, at_least)
    expert = on_period_of(expert, offline) if is_timed else expert
    if not offline.actions.size:
        raise UnderstudyError(
            f"{offline_name}: 'actions' is missing, which the model learns from. "
            "data.columns.actions names them, and `understudy inspect` lists the columns"
        )
    if config.labelling.enabled:
        expert = prepare.without_actions(expert)
    with blaming(expert_name):
        align(expert, offline, "the offline data")
    task = settle_spaces(stage.settings["task"], system, offline, expert)

    with blaming(offline_name):
        offline = prepare.encode_and_fit(offline, task)
        rng = np.random.default_rng(stage.seed("holdout"))
        split = prepare.split_holdout(offline, config.holdout, rng)
    with blaming(expert_name):
        expert = prepare.encode_and_fit(expert, task)
    expert.warnings.extend(beyond_the_logs(expert, offline))
    window, probing = window_without_past(task, system, offline), stage.weights_generator("history")
    for episodes in (offline, expert):
        episodes.warnings.extend([] if is_preset(task) else column_hints(episodes, window))
        wrap_angles(episodes, window)
    window, history = settle_history(task, system, window, offline, split, expert, probing)
    train, holdout = (with_past(offline, rows, window.steps) for rows in split)
    if not (len(train) and len(holdout)):
        raise UnderstudyError(
            f"{offline_name}: its episodes are too short for a history of {window.steps} steps"
        )
    familiarity = fit_familiarity(
        window, offline, split, expert, stage.weights_generator("familiarity")
    )
    task = replace(task, window=None if window.is_plain else window, familiarity=familiarity)
    with blaming(expert_name):
        rng = np.random.default_rng(stage.seed("expert"))
        pairs = prepare.draw_expert_rows(expert, config, rng, window.steps)
    found: dict[str, object] = {"history": history}
    if config.labelling.enabled:
        expert, found["labelling"] = label(stage, task, offline, (train, holdout), expert)
    endings = Endings.of(offline, expert)
    task, rule = settle_termination(task, system, endings, stage.weights_generator("termination"))
    offline.warnings.extend(rule.warnings)

    save_task(task, stage.root)
    prepare.write_demonstrations(stage.root / layout.EXPERT, expert, pairs, task.window)
    prepare.write_transitions(
        stage.root / layout.EXPERT_EPISODES,
        expert,
        with_past(expert, prepare.opening_rows(expert), window.steps),
        task.window,
    )
    for path, rows in ((layout.TRAIN, train), (layout.HOLDOUT, holdout)):
        prepare.write_transitions(stage.root / path, offline, rows, task.window)
        prepare.write_rewards(stage.root / layout.REWARDS / path.name, offline, rows)
    statistics = compute_statistics(offline, train, task.window)
    statistics.save(stage.root / layout.STATISTICS)
    if constant := [
        x for x in constant_columns(statistics.observations) if x < task.observation_size
    ]:
        offline.warnings.append(f"observation columns {constant} are constant, and are ignored")

    summary = {"offline": offline.summary(task.horizon), "expert": expert.summary(task.horizon)}
    found |= {
        "termination": asdict(rule),
        "traits": prepare.traits(task, expert, pairs, is_preset(task)),
    }
    found |= {"observation_parts": offline.observation_parts, "action_parts": offline.action_parts}
    found["expert_ended"] = float(expert.terminated[expert.last_rows].mean())
    write_record(stage.root / layout.DATA_SUMMARY, {**summary, "expert_pairs": len(pairs), **found})
    for role, facts in summary.items():
        stage.log({role: {key: facts[key] for key in ("transitions", "mean_return")}})
        for warning in facts["warnings"]:
            warn(f"{role} data: {warning}")
