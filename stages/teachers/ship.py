"""Choose the expert and the behaviour policies, measure them, and put them in data/teachers."""

from pipeline.methods.teachers.ship import ship_teachers
from pipeline.runtime.driver.run import run_stage
from pipeline.runtime.driver.stage import Stage, usable_cores
from stages.teachers.settings import read_settings


def main(stage: Stage) -> None:
    ship_teachers(stage, usable_cores())


if __name__ == "__main__":
    run_stage("ship_teachers", main, read_settings)
