"""Train a teacher on the real simulator, keeping snapshots along the way."""

from pipeline.methods.teachers.recipe import train_teacher
from pipeline.runtime.driver.run import run_stage
from pipeline.runtime.driver.stage import Stage, usable_cores
from stages.teachers.settings import read_settings


def main(stage: Stage) -> None:
    train_teacher(stage, usable_cores())


if __name__ == "__main__":
    run_stage("train_teacher", main, read_settings)
