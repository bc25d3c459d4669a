"""Train a teacher on the real simulator, keeping snapshots along the way."""

from collections.abc import Iterator

from pipeline.core.types import Metrics
from pipeline.envs.simulator import Simulator
from pipeline.envs.tasks import TASKS
from pipeline.methods.teacher import TeacherTraining
from pipeline.methods.teacher_config import TeacherConfig
from pipeline.runtime.stage import Stage, run_stage, usable_cores
from stages.teachers.settings import SNAPSHOTS, read_settings


def main(stage: Stage) -> None:
    task, config = TASKS[stage.settings["task"]], stage.config("train", TeacherConfig)

    def saving_snapshots(training: TeacherTraining) -> Iterator[Metrics]:
        for metrics in training.run():
            step = int(metrics["step"])
            if step % config.snapshot_every == 0 or step == config.iterations:
                training.policy.save(SNAPSHOTS / task.name / f"{step:06d}.safetensors")
            yield metrics

    with Simulator(task, config.envs, stage.seed("envs"), usable_cores()) as simulator:
        training = TeacherTraining(task, simulator, config, stage.seed("learner"))
        stage.follow(task.name, saving_snapshots(training), config.iterations)


if __name__ == "__main__":
    run_stage("train_teacher", main, read_settings)
