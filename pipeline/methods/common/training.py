"""Build an online learner's policy, update rule and loop from its settings."""

from collections.abc import Sequence
from typing import Any

import torch

from ...core.protocols import BatchEnv, Reward
from ...core.seeds import weights_generator
from ...core.task import Task
from ...envs.play import RandomPolicy
from ...envs.recorder import Recorder, RewardFree
from ...learners.acktr import ACKTR
from ...learners.actor_critic import ActorCritic
from ...learners.config import SACConfig
from ...learners.npg import NPG
from ...learners.policy_gradient import PolicyGradient
from ...learners.ppo import PPO
from ...learners.sac import SAC
from ...nets.policy import NetPolicy, policy_for
from ...nets.squashed import SquashedPolicy
from ...nets.state_dependent import StateDependentPolicy
from ...rewards.scaling import ScaledReward
from ..loops.off_policy import Minibatch, OffPolicyLoop
from ..loops.on_policy import OnPolicyLoop
from ..loops.rounds import Loop
from .config import LearningConfig, PolicyConfig


def new_policy(
    task: Task, config: PolicyConfig, normalises: bool, generator: torch.Generator
) -> NetPolicy:
    trunk: dict[str, Any] = {}
    if config.features or config.memory:
        trunk = config.model_dump(include={"encoder", "channels", "features", "memory"})
    if task.image_shape:
        trunk["image_shape"] = list(task.image_shape)
    weights = weights_generator(generator)
    shared = {"trunk": trunk, "raw_inputs": not normalises and not task.image_shape}
    policy: NetPolicy = (
        StateDependentPolicy.for_task(
            task, config.hidden, weights, noise_steps=config.gsde_steps, **shared
        )
        if config.gsde_steps
        else policy_for(task, config.hidden, weights, **shared)
    )
    policy.reset_log_std(config.log_std)
    if task.image_shape:
        policy.normaliser.scale.fill_(255)  # Unless normalise_observations replaces it.
    return policy.to(generator.device)


def on_policy_learner(
    name: str, policy: NetPolicy, config: LearningConfig, generator: torch.Generator
) -> ActorCritic:
    if name == "npg":
        return NPG(policy, config.npg, generator)
    if name == "acktr":
        return ACKTR(policy, config.acktr, generator)
    if name == "ppo":
        return PPO(policy, config.ppo, generator, reconstruction=config.reconstruction)
    return PolicyGradient(policy, getattr(config, name), generator, config.reconstruction)


def on_policy_loop(
    name: str,
    env: Recorder,
    config: LearningConfig,
    generator: torch.Generator,
    reward: Reward | None,
) -> OnPolicyLoop:
    """With a `reward`, nothing that learns is handed the simulator's own."""
    policy = new_policy(env.task, config.policy, config.normalise_observations, generator)
    learner = on_policy_learner(name, policy, config, generator)
    source: BatchEnv = env if reward is None else RewardFree(env)
    if config.normalise_rewards:
        reward = ScaledReward(getattr(config, name).discount, generator.device, reward)
    weight = 0.0 if config.normalise_observations else None
    return OnPolicyLoop(source, learner, config.rollout_steps, generator, reward, weight)


def new_sac(
    task: Task,
    hidden: Sequence[int],
    config: SACConfig,
    generator: torch.Generator,
    normalises: bool,
) -> SAC:
    policy = SquashedPolicy.for_task(
        task,
        hidden,
        weights := weights_generator(generator),
        fixed_noise=config.noise if config.deterministic else None,
        raw_inputs=not normalises,
    )
    policy.net.draw_uniform(weights)
    return SAC(policy.to(generator.device), config, generator)


def sac_loop(
    env: Recorder,
    config: LearningConfig,
    sac: SACConfig,
    generator: torch.Generator,
    minibatch: Minibatch | None = None,
) -> OffPolicyLoop:
    sac, normalises = sac.for_run(config.total_steps), config.normalise_observations
    learner = new_sac(env.task, config.policy.hidden, sac, generator, normalises)
    explorer = RandomPolicy(env.task, generator.device)
    return OffPolicyLoop(
        env, learner, explorer, config.rollout_steps, sac, generator, normalises, minibatch
    )


def new_loop(
    name: str,
    env: Recorder,
    config: LearningConfig,
    generator: torch.Generator,
    reward: Reward | None = None,
) -> Loop:
    """Make the named learner's loop. Only the on-policy ones can take another `reward`."""
    if isinstance(rule := getattr(config, name), SACConfig):
        assert reward is None
        return sac_loop(env, config, rule, generator)
    return on_policy_loop(name, env, config, generator, reward)
