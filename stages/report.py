"""Keep the run's record, write its page and its MLflow row, then show the result."""

import sys

from pipeline.methods.registry import DEFAULT, find_method
from pipeline.runtime.driver.process import run_command, stop_with_dvc
from pipeline.runtime.records.finishing import finish


def main(name: str = DEFAULT, learner: str = "") -> None:
    stop_with_dvc()
    finish(find_method(name)[0], learner)


if __name__ == "__main__":
    run_command(lambda: main(*sys.argv[1:]))
