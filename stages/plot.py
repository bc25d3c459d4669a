"""Draw the PNGs and the page's charts in a stage of their own, so editing one trains nothing."""

import sys

from pipeline.core.files import read_record
from pipeline.methods.drawing import draw
from pipeline.methods.registry import DEFAULT, find_method
from pipeline.project.console import heartbeat
from pipeline.runtime.driver.output_files import only_listed_files
from pipeline.runtime.driver.process import run_command, stop_with_dvc
from pipeline.runtime.driver.stage import thread_count


def main(name: str = DEFAULT, learner: str = "") -> None:
    method, _ = find_method(name)
    stop_with_dvc()
    outputs = method.outputs(learner)
    with heartbeat("plot"), only_listed_files(outputs.pipeline):
        draw(method, outputs, thread_count(read_record(outputs.settings / "all.json")))


if __name__ == "__main__":
    run_command(lambda: main(*sys.argv[1:]))
