"""Train the online methods' loops directly, on the tasks of online_tasks.py."""

import itertools

from pipeline.envs.config import SystemConfig
from pipeline.envs.play import play
from pipeline.envs.recorder import Recorder
from pipeline.envs.simulator import Simulator
from pipeline.envs.tasks import simulated_task
from pipeline.evaluation.returns import Returns
from pipeline.methods.loops.rounds import Rounds
from pipeline.runtime.driver.snapshots import read_snapshot, write_snapshot


def task_named(name, **kwargs):
    return simulated_task(f"tests.online_tasks:{name}", SystemConfig(kwargs=kwargs))


def recorded(task, config, seed=0):
    return Recorder(Simulator(task, config.envs, seed))


def rounds_of(loop, config, take_outcomes):
    return Rounds(loop, config.rollouts, config.rollout_size, take_outcomes)


def mean_return(task, policy, episodes=32):
    return Returns.of(play(task, policy, episodes, 9, sampled=False)).mean


def taken_over(first, second, after, folder):
    """Stop `first` after so many steps, and let `second` resume from its stored state."""
    list(itertools.islice(first.steps(), after))
    write_snapshot(folder / "state", first.capture())
    second.restore(read_snapshot(folder / "state"))
    return second
