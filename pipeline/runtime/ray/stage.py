"""IMPALA's training, with its actors on Ray."""

import os

from ...core.errors import UnderstudyError
from ...core.files import read_record
from ...core.threads import set_threads
from ...methods.impala.config import ImpalaConfig
from ...methods.impala.recipe import actor_makers, train
from ...methods.stage import Stage
from .actor_pool import RayActorPool
from .cluster import ray_session


def train_on_ray(stage: Stage) -> None:
    config = stage.config("online", ImpalaConfig)
    address = read_record(stage.outputs.settings / "cluster.json")["address"]
    address, actors = address or os.environ.get("RAY_ADDRESS"), config.actor_count
    if not stage.settings["threads"]:  # The actors need cores too.
        set_threads(max(1, stage.threads - actors))
    with ray_session(address, stage.settings["code"]) as ray:
        if address and (cpus := ray.cluster_resources().get("CPU", 0)) < actors:
            raise UnderstudyError(f"actors: is {actors}, but the cluster has {cpus:g} CPUs")
        train(
            stage, config, RayActorPool(ray, actor_makers(stage, config), cpus=1 if address else 0)
        )
