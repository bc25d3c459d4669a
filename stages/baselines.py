"""Clone the expert pairs, the offline data, and both."""

from pipeline.learners.config import BaselinesConfig
from pipeline.runtime import layout
from pipeline.runtime.stage import Stage, run_stage
from stages.cloning import clone_prepared_data


def main(stage: Stage) -> None:
    for name, config in stage.config("baselines", BaselinesConfig):
        clone_prepared_data(stage, name, config).save(layout.BASELINES / f"{name}.safetensors")


if __name__ == "__main__":
    run_stage("baselines", main)
