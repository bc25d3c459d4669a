"""A value that Python reads from a tensor makes a GPU wait. The CPU can count those reads."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pipeline.core.seeds import make_generator
from pipeline.dynamics.config import EnsembleConfig, ImaginationConfig
from pipeline.dynamics.ensemble import Ensemble
from pipeline.dynamics.model_env import ModelEnv
from pipeline.dynamics.training import train_ensemble
from pipeline.learners.cloning import new_policy
from pipeline.learners.config import CloningConfig, CriticConfig, NPGConfig
from pipeline.methods.milo import Milo
from pipeline.methods.milo_config import OptimizeConfig
from pipeline.nets.fit import REPORTS
from pipeline.rewards.config import RewardConfig
from pipeline.rewards.imitation import ImitationReward
from pipeline.rewards.space import MatchingSpace
from tests import toy


class Reads(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        masks = name == "index" and any(x is not None and x.dtype == torch.bool for x in args[1])
        self.count += masks or name in ("_local_scalar_dense", "nonzero", "masked_select")
        return operation(*args, **(kwargs or {}))


def reads_of(loop):
    with Reads() as reads:
        list(loop)
    return reads.count


def world(steps):
    generator = make_generator(0, "device")
    offline = toy.random_walks(generator, 10)
    config = EnsembleConfig(hidden=[8], steps=steps, batch_size=16)
    model = Ensemble.for_data(toy.statistics_of(offline), config, generator)
    return model, offline, config, generator


def test_ensemble_training_reads_only_when_it_reports():
    def reads(steps):
        model, offline, config, generator = world(steps)
        return reads_of(train_ensemble(model, offline, offline, config, generator))

    assert 0 < reads(REPORTS) == reads(3 * REPORTS)


def test_an_iteration_reads_no_more_for_more_steps():
    def reads(steps):
        model, offline, _, generator = world(1)
        expert, moments = toy.expert_pairs(generator), toy.statistics_of(offline)
        config = OptimizeConfig(
            iterations=1,
            imagination=ImaginationConfig(episodes=16, steps=steps, horizon=2, noise=1.0),
            npg=NPGConfig(cg_steps=steps, critic=CriticConfig(hidden=[8], steps=steps)),
        )
        env = ModelEnv(model, 1.0, toy.LINE, offline, expert, config.imagination, generator)
        space = MatchingSpace(expert, moments, RewardConfig(), generator)
        start = new_policy(toy.LINE, moments, CloningConfig(hidden=[8]), generator)
        reward = ImitationReward(space, RewardConfig())
        return reads_of(Milo(toy.LINE, start, env, reward, expert, config, generator).run())

    assert 0 < reads(3) == reads(9)
