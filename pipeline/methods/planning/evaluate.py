"""Compare the run with one of random actions, and one of the learned policy without planning."""

from statistics import fmean

from ...core.files import read_record
from ...envs.physics import Physics
from ...envs.play import RandomPolicy
from ...envs.scenes import scene_named
from ...nets.policy import read_policy
from ...project.curves import read_curves
from ..stage import Stage
from .config import PlanningConfig
from .recipe import FixedPolicyAgent, LifelongRun


def evaluate(stage: Stage) -> None:
    config, path = stage.config("online", PlanningConfig), stage.outputs.policy
    totals, curve = read_record(path.with_name("life.json")), read_curves(stage.outputs)["train"]
    returns = {"policy": totals.pop("total_reward")}
    with Physics(scene_named(config.scene)) as world:
        agents = {"alone": FixedPolicyAgent(world, read_policy(path))} if path.exists() else {}
        agents["random"] = FixedPolicyAgent(
            world, RandomPolicy(world.task), stage.generator("random")
        )
        for name, agent in agents.items():
            *_, last = LifelongRun(world, agent, config)
            returns[name] = last["total_reward"]
    late = fmean(row["reward"] for row in curve if row["step"] > 0.9 * config.steps)
    metrics = {"return": returns, "late_reward": late, "env_steps": config.steps, **totals}
    stage.write_metrics(stage.outputs.metrics, metrics)
