"""Live one life. An agent that learns a policy leaves it behind."""

import sys

from pipeline.core.files import write_record
from pipeline.envs.physics import Physics
from pipeline.envs.scenes import scene_named
from pipeline.methods.life import Life, new_agent
from pipeline.methods.life_config import LifeConfig
from pipeline.runtime.stage import Stage
from stages.online.settings import run_online_stage


def main(stage: Stage) -> None:
    config, path = stage.config("online", LifeConfig), stage.outputs.policy
    with Physics(scene_named(config.scene), stage.threads) as world:
        agent = new_agent(stage.settings["learner"], world, config, stage.generator("agent"))
        stage.train("train", life := Life(world, agent, config), config.steps)
    write_record(path.with_name("life.json"), life.totals)
    if policy := getattr(agent, "policy", None):
        policy.save(path)


if __name__ == "__main__":
    run_online_stage("train", main, sys.argv[1], "planning")
