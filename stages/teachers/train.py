"""Train a teacher on the real simulator, keeping snapshots along the way."""

from pathlib import Path

from pipeline.core.types import Metrics
from pipeline.envs.simulator import Simulator
from pipeline.envs.tasks import TASKS
from pipeline.methods.teacher import TeacherTraining
from pipeline.methods.teacher_config import TeacherConfig
from pipeline.runtime.checkpoints import Checkpoints, Watched
from pipeline.runtime.stage import Stage, run_stage, usable_cores
from stages.teachers.settings import SNAPSHOTS, read_settings


class Snapshots(Checkpoints):
    def __init__(self, task: str, config: TeacherConfig, spare: Path | None):
        super().__init__(SNAPSHOTS / task, config.snapshot_every, spare)
        self._last = config.iterations

    def names(self, metrics: Metrics) -> list[str]:
        step = int(metrics["step"])
        return [f"{step:06d}"] if step % self._every == 0 or step == self._last else []


def main(stage: Stage) -> None:
    task, config = TASKS[stage.settings["task"]], stage.config("train", TeacherConfig)
    with Simulator(task, config.envs, stage.seed("envs"), usable_cores()) as simulator:
        training = TeacherTraining(task, simulator, config, stage.seed("learner"))
        watched = Watched(training, training.policy, Snapshots(task.name, config, stage.folder))
        stage.follow(task.name, watched, config.iterations)


if __name__ == "__main__":
    run_stage("train_teacher", main, read_settings)
