"""Run one stage of a method's recipe for one learner: `python -m stages.run gail train ppo`."""

import sys

from pipeline.methods.registry import find_method
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.driver.run import run_stage


def main(name: str, stage: str, learner: str) -> None:
    method, _ = find_method(name)
    run_stage(stage, method.load(method.stages[stage]), outputs=method.outputs(learner))


if __name__ == "__main__":
    run_command(lambda: main(*sys.argv[1:]))
