"""Clone a first policy, then reset its log std so that optimisation can explore."""

from pipeline.learners.config import WarmstartConfig
from pipeline.runtime import layout
from pipeline.runtime.stage import Stage, run_stage
from stages.cloning import clone_prepared_data


def main(stage: Stage) -> None:
    config = stage.config("warmstart", WarmstartConfig)
    policy = clone_prepared_data(stage, "warmstart", config)
    policy.reset_log_std(config.log_std)
    policy.save(layout.WARMSTART)


if __name__ == "__main__":
    run_stage("warmstart", main)
