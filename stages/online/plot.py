"""Draw one learner's curves."""

import sys

from pipeline.core.files import atomic_path
from pipeline.evaluation.figures import online_figure
from pipeline.runtime import layout
from pipeline.runtime.console import run_command
from pipeline.runtime.curves import read_curves


def main(learner: str, family: str = "online", *xlabel: str) -> None:
    outputs = layout.online(learner, family)
    with atomic_path(outputs.plots / "train.png") as partial:
        online_figure(read_curves(outputs)["train"], *xlabel).savefig(
            partial, format="png", dpi=110
        )


if __name__ == "__main__":
    run_command(lambda: main(*sys.argv[1:]))
