"""Run one round, then write its MLflow row: `python -m stages.refine.round 1`."""

import sys
from pathlib import Path

from pipeline.methods.refine.files import STAGE, Round
from pipeline.methods.refine.recipe import refine_round
from pipeline.methods.refine.results import draw, results
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.driver.run import run_stage
from pipeline.runtime.tracking.report import show_and_track


def main(name: str) -> None:
    this = Round(Path(), name)
    run_stage(STAGE, refine_round, outputs=this.outputs)
    draw(this)
    show_and_track(results(this), this.outputs, {})


if __name__ == "__main__":
    run_command(lambda: main(*sys.argv[1:]))
