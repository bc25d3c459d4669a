"""Train one policy on every level. At intervals, measure and save it."""

import os
import sys
from functools import partial
from statistics import fmean

import torch

from pipeline.core.errors import UnderstudyError
from pipeline.core.files import read_record
from pipeline.core.types import Metrics
from pipeline.methods.impala import ImpalaTraining, level_key
from pipeline.methods.impala_actor import LevelActor
from pipeline.methods.impala_config import ImpalaConfig
from pipeline.methods.impala_queue import Crew
from pipeline.runtime.checkpoints import Watched
from pipeline.runtime.ray_cluster import ray_session
from pipeline.runtime.ray_crew import MakeActor, RayCrew
from pipeline.runtime.stage import Stage
from stages.impala.settings import levels_of
from stages.online.settings import run_online_stage, snapshots_of
from stages.online.train import Snapshots, snapshot_returns


def actor_makers(stage: Stage, config: ImpalaConfig) -> list[MakeActor]:
    levels = levels_of(stage)
    return [
        partial(LevelActor, levels[i % len(levels)], config, stage.seed(f"actor {i}"))
        for i in range(config.actor_count)
    ]


def train(stage: Stage, config: ImpalaConfig, crew: Crew) -> None:
    levels = levels_of(stage)
    training = ImpalaTraining(levels, crew, config, stage.generator("learning"))

    def measure(_: int) -> Metrics:
        if not training.is_at_snapshot:
            return {}
        # Without forks, which Ray's threads would not survive.
        each = {
            f"real_return.{level_key(x)}": snapshot_returns(
                stage, config, x, training.policy, 1
            ).mean
            for x in levels
        }
        return {"real_return": fmean(each.values()), **(each if len(each) > 1 else {})}

    snapshots = Snapshots(snapshots_of(stage), 1, stage.folder)
    stage.train("train", Watched(training, training.policy, snapshots, measure), config.total_steps)
    training.policy.save(stage.outputs.policy)


def main(stage: Stage) -> None:
    config = stage.config("online", ImpalaConfig)
    address = read_record(stage.outputs.settings / "cluster.json")["address"]
    address, actors = address or os.environ.get("RAY_ADDRESS"), config.actor_count
    if not stage.settings["threads"]:  # The actors need cores too.
        torch.set_num_threads(max(1, stage.threads - actors))
    with ray_session(address, stage.settings["code"]) as ray:
        if address and (cpus := ray.cluster_resources().get("CPU", 0)) < actors:
            raise UnderstudyError(f"actors: is {actors}, but the cluster has {cpus:g} CPUs")
        train(stage, config, RayCrew(ray, actor_makers(stage, config), cpus=1 if address else 0))


if __name__ == "__main__":
    run_online_stage("train", main, sys.argv[1], ImpalaConfig.family)
