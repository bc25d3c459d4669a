"""Set the life beside one of random actions, and one of the learned policy without planning."""

import sys
from statistics import fmean

from pipeline.core.files import read_record
from pipeline.envs.physics import Physics
from pipeline.envs.play import RandomPolicy
from pipeline.envs.scenes import scene_named
from pipeline.methods.life import Habit, Life
from pipeline.methods.life_config import LifeConfig
from pipeline.nets.policy import read_policy
from pipeline.runtime.curves import read_curves
from pipeline.runtime.stage import Stage
from stages.online.settings import run_online_stage


def main(stage: Stage) -> None:
    config, path = stage.config("online", LifeConfig), stage.outputs.policy
    totals, curve = read_record(path.with_name("life.json")), read_curves(stage.outputs)["train"]
    returns = {"policy": totals.pop("total_reward")}
    with Physics(scene_named(config.scene)) as world:
        habits = {"alone": Habit(world, read_policy(path))} if path.exists() else {}
        habits["random"] = Habit(world, RandomPolicy(world.task), stage.generator("random"))
        for name, habit in habits.items():
            *_, last = Life(world, habit, config)
            returns[name] = last["total_reward"]
    late = fmean(row["reward"] for row in curve if row["step"] > 0.9 * config.steps)
    metrics = {"return": returns, "late_reward": late, "env_steps": config.steps, **totals}
    stage.write_metrics(stage.outputs.metrics, metrics)


if __name__ == "__main__":
    run_online_stage("evaluate", main, sys.argv[1], "planning")
