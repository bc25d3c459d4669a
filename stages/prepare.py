"""Check both data sets, draw the expert subset, split off a holdout and compute statistics."""

from pathlib import Path

import numpy as np

from pipeline.core.files import write_record
from pipeline.datasets import prepare
from pipeline.datasets.config import DataConfig
from pipeline.datasets.load import blaming, load_episodes
from pipeline.datasets.statistics import compute_statistics, constant_columns
from pipeline.envs.tasks import TASKS
from pipeline.runtime import layout
from pipeline.runtime.console import warn
from pipeline.runtime.stage import Stage, run_stage


def source(role: str, given: str | None) -> Path:
    return layout.user_path(given) if given else layout.COLLECTED / f"{role}.h5"


def main(stage: Stage) -> None:
    task, config = TASKS[stage.settings["task"]], stage.config("data", DataConfig)

    with blaming(path := source("expert", config.expert)):
        expert = load_episodes(path)
        prepare.fit_to_task(expert, task)
        pairs = prepare.draw_expert_rows(
            expert, config, np.random.default_rng(stage.seed("expert"))
        )
    prepare.write_demonstrations(layout.EXPERT, expert, pairs)

    with blaming(path := source("offline", config.offline)):
        offline = load_episodes(path)
        prepare.fit_to_task(offline, task)
        rng = np.random.default_rng(stage.seed("holdout"))
        train, holdout = prepare.split_holdout(offline, config.holdout, rng)
    prepare.write_transitions(layout.TRAIN, offline, train)
    prepare.write_transitions(layout.HOLDOUT, offline, holdout)
    statistics = compute_statistics(offline, train)
    statistics.save(layout.STATISTICS)
    if constant := constant_columns(statistics.observations):
        offline.warnings.append(f"observation columns {constant} are constant, and are ignored")

    summary = {"offline": offline.summary(task.horizon), "expert": expert.summary(task.horizon)}
    write_record(layout.DATA_SUMMARY, {**summary, "expert_pairs": len(pairs)})
    for role, facts in summary.items():
        stage.tracker.log({role: {key: facts[key] for key in ("transitions", "mean_return")}})
        for warning in facts["warnings"]:
            warn(f"{role} data: {warning}")


if __name__ == "__main__":
    run_stage("prepare", main)
