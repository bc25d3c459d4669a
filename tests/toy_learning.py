"""An ensemble and MILO, put together on the line of toy.py."""

from pipeline.dynamics.config import EnsembleConfig
from pipeline.dynamics.coverage import disagreements, threshold_at
from pipeline.dynamics.ensemble import Ensemble
from pipeline.dynamics.model_env import ModelEnv
from pipeline.dynamics.training import train_ensemble
from pipeline.learners.cloning import new_policy
from pipeline.learners.config import CloningConfig
from pipeline.methods.milo.policy_gradient import Milo
from pipeline.rewards.imitation import ImitationReward
from pipeline.rewards.space import MatchingSpace
from tests import toy


def fitted_ensemble(data, generator, expert=None, **settings):
    config = EnsembleConfig(**{"hidden": [16, 16], "steps": 300, "batch_size": 64} | settings)
    model = Ensemble.for_data(toy.statistics_of(data), config, generator)
    list(train_ensemble(model, data, data, config, generator, expert))
    return model


def milo_in(world, config, reward_config, log_std, generator):
    """From random weights. A world is a model, its logs, the expert pairs and the statistics."""
    model, logs, expert, moments = world
    threshold = threshold_at(disagreements(model, logs), 0.99)
    env = ModelEnv(model, threshold, toy.LINE, logs, expert, config.imagination, generator)
    space = MatchingSpace(expert, moments, reward_config, generator)
    reward = ImitationReward(space, reward_config)
    start = new_policy(toy.LINE, moments, CloningConfig(hidden=[16]), generator)
    start.reset_log_std(log_std)
    return Milo(toy.LINE, start, env, reward, expert, config, generator)
