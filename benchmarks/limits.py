"""Find what limits a walking robot, by optimising with the true dynamics and the true reward.

    ./run python -m benchmarks.limits walker2d humanoid [--seed 2]

It starts from the warm start that `benchmarks.run` left in its folder. Every figure that it makes
uses the simulator, so none is an offline result.
"""

import argparse
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from benchmarks import run as offline
from benchmarks import tables
from benchmarks.plan import Run, planned_runs
from benchmarks.systems import scorer_of
from pipeline.core.files import read_record, write_record
from pipeline.core.state import Stateful
from pipeline.core.types import Metrics, Rollout
from pipeline.dynamics.model_env import ModelEnv
from pipeline.envs.simulator import Simulator
from pipeline.envs.tasks import TASKS
from pipeline.methods.common.adaptation import adapted
from pipeline.methods.common.prepared_task import task_prepared_for
from pipeline.methods.milo.imagination import Imagination
from pipeline.methods.milo.policy_gradient import Milo
from pipeline.methods.milo.recipe import reward_for
from pipeline.nets.policy import GaussianPolicy
from pipeline.offline.config import OptimizeConfig
from pipeline.project import layout
from pipeline.project.console import say
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.driver.stage import Stage

# Real steps are slow, so there are fewer iterations than in the model, of the same size.
_ITERATIONS, _COPIES, _EPISODES = 100, 128, 20
_POLICY = Path("data/models/limits.safetensors")


class _TrueDynamics(Simulator):
    noise = torch.zeros(())


@dataclass
class _TrueReward(Stateful):
    """The simulator's reward, scaled so that the expert's is near 1, as the critic expects."""

    of_expert: float

    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        return rollout.rewards / self.of_expert, {}


def real_score(run: Run, has_true_reward: bool) -> float:
    """Optimise in the simulator and score the last policy, in the folder of a finished run."""
    settings = adapted(read_record(layout.MAIN.settings / "optimize.json"))
    stage = Stage("optimize", settings)
    task, config = task_prepared_for(stage), stage.config("optimize", OptimizeConfig)
    world, generator = Imagination.read(task, settings, "cpu", Path()), stage.generator("learning")
    sizes = config.imagination
    sizes = sizes.model_copy(update={"steps": sizes.episodes * sizes.steps // _COPIES})
    config = config.model_copy(update={"iterations": _ITERATIONS, "imagination": sizes})
    of_expert = read_record(layout.DATA_SUMMARY)["expert"]["mean_return"] / task.horizon
    reward = _TrueReward(of_expert) if has_true_reward else reward_for(stage, world, generator)
    with _TrueDynamics(TASKS[run.system], _COPIES, stage.seed("simulator")) as env:
        start = GaussianPolicy.load(layout.WARMSTART)
        milo = Milo(task, start, cast(ModelEnv, env), reward, world.expert, config, generator)
        stage.follow("optimize", milo, _ITERATIONS)
    milo.policy.save(_POLICY)
    return scorer_of(run.system, run.seed, Path())(_POLICY, _EPISODES)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("problems", nargs="+")
    parser.add_argument("--seed", type=int, default=2)
    args = parser.parse_args()
    for run in (planned_runs(name, [args.seed])[0] for name in args.problems):
        offline.ensure_finished(run)
        with chdir(offline.folder_of(run)):
            found = {"dynamics": real_score(run, False), "both": real_score(run, True)}
        write_record(replace(run, variant="limits").record, {"score": found})
        say(f"{run.name}: {found['dynamics']:.2f}, and {found['both']:.2f} with the true reward")
    tables.main()


if __name__ == "__main__":
    run_command(main)
