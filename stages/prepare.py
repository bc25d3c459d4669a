"""Check both data sets, settle the task, draw the expert subset, and split off a holdout."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.core.config import as_list
from pipeline.core.errors import UnderstudyError, blaming
from pipeline.core.files import write_record
from pipeline.core.task import Task
from pipeline.core.types import Metrics
from pipeline.datasets import prepare
from pipeline.datasets.config import DataConfig
from pipeline.datasets.endings import Endings
from pipeline.datasets.episodes import Array, Episodes
from pipeline.datasets.join import align
from pipeline.datasets.load import load_named
from pipeline.datasets.statistics import compute_statistics, constant_columns
from pipeline.envs.config import SystemConfig
from pipeline.methods.labelling import fit_inverse, labelled
from pipeline.methods.task_setup import settle_spaces, settle_termination
from pipeline.runtime import layout
from pipeline.runtime.console import warn
from pipeline.runtime.prepared_task import save_task
from pipeline.runtime.stage import Stage, run_stage


def source(role: str, given: str | None = None) -> Path:
    return layout.user_path(given) if given else layout.COLLECTED / f"{role}.h5"


def read(role: str, config: DataConfig) -> tuple[str, Episodes]:
    """What messages call the data set, and its episodes."""
    if given := getattr(config, role):
        return load_named(as_list(given), layout.workspace(), config)
    return load_named([source(role)], Path(), DataConfig())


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
    model.save(layout.INVERSE)
    return labelled(expert, model), checks


def main(stage: Stage) -> None:
    config, system = stage.config("data", DataConfig), stage.config("system", SystemConfig)
    (expert_name, expert), (offline_name, offline) = read("expert", config), read("offline", config)
    if not offline.actions.size:
        raise UnderstudyError(f"{offline_name}: 'actions' is missing, which the model learns from")
    if config.labelling.enabled:
        expert = prepare.without_actions(expert)
    with blaming(expert_name):
        align(expert, offline, "the offline data")
    task = settle_spaces(stage.settings["task"], system, offline, expert)

    with blaming(offline_name):
        offline = prepare.encode_and_fit(offline, task)
        rng = np.random.default_rng(stage.seed("holdout"))
        train, holdout = prepare.split_holdout(offline, config.holdout, rng)
    with blaming(expert_name):
        expert = prepare.encode_and_fit(expert, task)
        rng = np.random.default_rng(stage.seed("expert"))
        pairs = prepare.draw_expert_rows(expert, config, rng)
    found: dict[str, object] = {}
    if config.labelling.enabled:
        expert, found["labelling"] = label(stage, task, offline, (train, holdout), expert)
    endings = Endings.of(offline, expert)
    task, rule = settle_termination(task, system, endings, stage.weights_generator("termination"))
    offline.warnings.extend(rule.warnings)

    save_task(task)
    prepare.write_demonstrations(layout.EXPERT, expert, pairs)
    for path, rows in ((layout.TRAIN, train), (layout.HOLDOUT, holdout)):
        prepare.write_transitions(path, offline, rows)
        prepare.write_rewards(layout.REWARDS / path.name, offline, rows)
    statistics = compute_statistics(offline, train)
    statistics.save(layout.STATISTICS)
    if constant := constant_columns(statistics.observations):
        offline.warnings.append(f"observation columns {constant} are constant, and are ignored")

    summary = {"offline": offline.summary(task.horizon), "expert": expert.summary(task.horizon)}
    found |= {"termination": asdict(rule), "traits": prepare.traits(task, expert, pairs)}
    write_record(layout.DATA_SUMMARY, {**summary, "expert_pairs": len(pairs), **found})
    for role, facts in summary.items():
        stage.tracker.log({role: {key: facts[key] for key in ("transitions", "mean_return")}})
        for warning in facts["warnings"]:
            warn(f"{role} data: {warning}")


if __name__ == "__main__":
    run_stage("prepare", main)
