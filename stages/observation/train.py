"""Label the expert's states with an inverse model and clone them, in turns with the simulator."""

import sys

from pipeline.core.files import read_record
from pipeline.core.types import Demonstrations
from pipeline.datasets.store import read_batch
from pipeline.envs.player import UnpaidPlayer
from pipeline.methods.observation import ObservationTraining
from pipeline.methods.observation_config import ObservationConfig
from pipeline.runtime.console import say
from pipeline.runtime.stage import Stage
from stages.observation.settings import FAMILY, weights_path
from stages.online.settings import run_online_stage, task_of


def main(stage: Stage) -> None:
    task, config, outputs = task_of(stage), stage.config("online", ObservationConfig), stage.outputs
    summary = read_record(outputs.expert_summary)
    training = ObservationTraining(
        task,
        UnpaidPlayer(task, stage.seed("envs"), stage.device, stage.threads),
        read_batch(outputs.expert, Demonstrations, stage.device),
        summary["steps"] / summary["episodes"],
        summary["ends"],
        config,
        stage.generator("learning"),
    )
    say(f"success.rule: episodes are judged by `{training.judge.rule}`")
    stage.train("train", training, config.iterations)
    training.policy.save(weights_path(outputs, "last"))
    for name, module, path in (
        ("first", training.policy, weights_path(outputs, "first")),
        ("best", training.policy, outputs.policy),
        ("inverse", training.inverse, weights_path(outputs, "inverse")),
    ):
        module.load_state_dict(training.kept[name])
        module.save(path)


if __name__ == "__main__":
    run_online_stage("train", main, sys.argv[1], FAMILY)
