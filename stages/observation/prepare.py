"""Check the demonstrations against the simulator, and keep only their pairs of states."""

import sys

from pipeline.runtime.stage import Stage
from stages.observation.settings import FAMILY
from stages.online.demonstrations import prepare_demonstrations
from stages.online.settings import run_online_stage


def main(stage: Stage) -> None:
    prepare_demonstrations(stage, with_actions=False)


if __name__ == "__main__":
    run_online_stage("prepare", main, sys.argv[1], FAMILY)
