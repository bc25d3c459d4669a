"""Draw the PNGs and the report page, in a stage of their own: editing a figure trains nothing."""

import sys

from pipeline.methods.drawing import draw
from pipeline.methods.registry import DEFAULT, find_method
from pipeline.runtime.driver.process import run_command


def main(name: str = DEFAULT, learner: str = "") -> None:
    method, _ = find_method(name)
    draw(method, method.outputs(learner))


if __name__ == "__main__":
    run_command(lambda: main(*sys.argv[1:]))
