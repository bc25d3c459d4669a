"""Write one learner's MLflow row, then show the result and where everything is."""

import sys

from pipeline.core.files import read_record
from pipeline.runtime import layout
from pipeline.runtime.console import run_command, warn
from stages.gail.settings import FAMILY, summary_path
from stages.online.report import report


def main(learner: str) -> None:
    outputs = layout.online(learner, FAMILY)
    summary = read_record(summary_path(outputs))
    digest = read_record(outputs.settings / "prepare.json")["sha256"]
    tags = {"data.expert.sha256": digest}
    report(FAMILY, outputs, {"expert_pairs": summary["pairs"]}, tags)
    for warning in summary["warnings"]:
        warn(f"expert data: {warning}")


if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1]))
