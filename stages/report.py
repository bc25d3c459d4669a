"""Write the experiment's MLflow row, then show the result and where everything is."""

import sys

from pipeline.methods.registry import DEFAULT, find_method
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.driver.workspace import copy_to_workspace
from pipeline.runtime.tracking.report import show_and_track, source_tag


def main(name: str = DEFAULT, learner: str = "") -> None:
    method, _ = find_method(name)
    outputs = method.outputs(learner)
    copy_to_workspace(method, learner)
    show_and_track(method.results(outputs), outputs, source_tag(method, outputs))


if __name__ == "__main__":
    run_command(lambda: main(*sys.argv[1:]))
