"""Clone the expert pairs, the offline data, and both."""

from pipeline.learners.config import BaselinesConfig
from pipeline.runtime import layout
from pipeline.runtime.curves import write_curve
from pipeline.runtime.stage import Stage, run_stage
from stages.cloning import PreparedData


def main(stage: Stage) -> None:
    data = PreparedData(stage)
    layout.BASELINES.mkdir(parents=True, exist_ok=True)
    for name, config in stage.config("baselines", BaselinesConfig):
        if data.expert.has_actions or not config.expert_share:
            data.clone(name, config).save(layout.policy_path(name))
        else:
            layout.policy_path(name).unlink(missing_ok=True)
            write_curve(name, [], columns=["step", "train_loss"])


if __name__ == "__main__":
    run_stage("baselines", main)
