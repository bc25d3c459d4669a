"""Draw the PNGs. It is a stage of its own, so that editing a figure trains nothing."""

import sys

from pipeline.evaluation.figures import save_figures
from pipeline.methods.registry import DEFAULT, find_method
from pipeline.runtime.driver.process import run_command


def main(name: str = DEFAULT, learner: str = "") -> None:
    method, _ = find_method(name)
    outputs = method.outputs(learner)
    save_figures(method.load(method.figures)(outputs), outputs.plots)


if __name__ == "__main__":
    run_command(lambda: main(*sys.argv[1:]))
