"""Check the demonstrations against the simulator, and draw the pairs that are learned from."""

import sys

from pipeline.runtime.stage import Stage
from stages.gail.settings import run_gail_stage
from stages.online.demonstrations import prepare_demonstrations
from stages.online.demonstrations import read as read


def main(stage: Stage) -> None:
    prepare_demonstrations(stage, with_actions=True)


if __name__ == "__main__":
    run_gail_stage("prepare", main, sys.argv[1])
