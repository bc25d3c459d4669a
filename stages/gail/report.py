"""Write one learner's MLflow row, then show the result and where everything is."""

import sys

from pipeline.runtime.console import run_command
from stages.gail.settings import FAMILY
from stages.online.report import report_imitation


def main(learner: str) -> None:
    report_imitation(FAMILY, learner)


if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1]))
