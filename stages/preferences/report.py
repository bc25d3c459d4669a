"""Write the MLflow row, then show the result and where everything is."""

import sys

from pipeline.core.files import read_json
from pipeline.runtime import layout
from pipeline.runtime.console import run_command, warn
from stages.online.report import report
from stages.preferences.settings import FAMILY


def main(learner: str) -> None:
    report(FAMILY, outputs := layout.online(learner, FAMILY), {}, {})
    metrics = read_json(outputs.metrics)
    if metrics["labels"] == metrics["equal_labels"]:
        warn("every query was skipped or called equal, so no reward was learned")


if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1]))
