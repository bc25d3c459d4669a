"""Write the MLflow row, then show the result and where everything is."""

import sys

from pipeline.runtime import layout
from pipeline.runtime.console import run_command
from stages.online.report import report


def main(learner: str) -> None:
    report("impala", layout.online(learner, "impala"), {}, {})


if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1]))
