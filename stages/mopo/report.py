"""Write the MLflow row, then show the result and where everything is."""

import sys

from pipeline.core.files import read_json
from pipeline.runtime import layout
from pipeline.runtime.console import run_command
from pipeline.runtime.experiment_row import data_tags
from stages.online.report import report


def main(learner: str) -> None:
    outputs = layout.online(learner, "mopo")
    report("mopo", outputs, read_json(outputs.reports / "ensemble.json"), data_tags())


if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1]))
