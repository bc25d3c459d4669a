"""The CUDA path. A value that Python reads from a tensor makes a GPU wait; a CPU counts those."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch.nn.utils import parameters_to_vector
from torch.utils._python_dispatch import TorchDispatchMode

from pipeline.core.seeds import make_generator
from pipeline.core.tape import Tape
from pipeline.dynamics.config import EnsembleConfig, ImaginationConfig
from pipeline.dynamics.ensemble import Ensemble
from pipeline.dynamics.model_env import ModelEnv
from pipeline.dynamics.training import train_ensemble
from pipeline.learners.cloning import new_policy
from pipeline.learners.config import CloningConfig, CriticConfig, NPGConfig
from pipeline.learners.npg import NPG
from pipeline.methods.loops.on_policy import collect_rollout
from pipeline.methods.milo.policy_gradient import Milo
from pipeline.nets.fit import REPORTS
from pipeline.offline.config import OptimizeConfig
from pipeline.rewards.config import RewardConfig
from pipeline.rewards.imitation import ImitationReward
from pipeline.rewards.space import MatchingSpace
from pipeline.runtime.driver.snapshots import read_snapshot, write_snapshot
from pipeline.runtime.driver.stage import _has_usable_gpu
from tests import toy
from tests.marks import needs_gpu

NOISY = {"noise": 1.0, "fall_rate": 0.01}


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
    config = EnsembleConfig(hidden=[8], steps=steps, batch_size=16, mixed_precision=False)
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
            imagination=ImaginationConfig(episodes=16, steps=steps, horizon=2, **NOISY),
            npg=NPGConfig(cg_steps=steps, critic=CriticConfig(hidden=[8], steps=steps)),
        )
        env = ModelEnv(model, 1.0, toy.LINE, offline, expert, config.imagination, generator)
        space = MatchingSpace(expert, moments, RewardConfig(), generator)
        start = new_policy(toy.LINE, moments, CloningConfig(hidden=[8]), generator)
        reward = ImitationReward(space, RewardConfig())
        return reads_of(Milo(toy.LINE, start, env, reward, expert, config, generator))

    assert 0 < reads(3) == reads(9)


@needs_gpu
def test_a_gpu_predicts_what_the_cpu_does():
    model, offline, config, generator = world(100)
    list(train_ensemble(model, offline, offline, config, generator))
    on_cpu = model.predict(offline.observations, offline.actions)
    on_gpu = model.cuda().predict(offline.observations.cuda(), offline.actions.cuda())
    torch.testing.assert_close(on_gpu, on_cpu, atol=1e-4, rtol=1e-4, check_device=False)


@needs_gpu
def test_a_gpu_takes_the_policy_step_that_the_cpu_does():
    model, offline, _, generator = world(1)
    expert = toy.expert_pairs(generator)
    start = new_policy(toy.LINE, toy.statistics_of(offline), CloningConfig(hidden=[8]), generator)
    env = ModelEnv(model, 1.0, toy.LINE, offline, expert, ImaginationConfig(episodes=64), generator)
    rollout = collect_rollout(env, start, 8, generator)
    rollout = replace(rollout, rewards=rollout.actions[..., 0])

    def step(device):
        policy, draws = deepcopy(start).to(device), make_generator(0, "device", device)
        learner = NPG(policy, NPGConfig(fisher_rows=None), draws)
        for weight in learner.critic.parameters():  # The devices draw different ones.
            weight.data.zero_()
        learner.update(rollout.map(lambda column: column.to(device)), 0.0)
        after, before = (parameters_to_vector(x.parameters()).cpu() for x in (policy, start))
        return after - before

    on_cpu = step(torch.device("cpu"))
    assert (step(torch.device("cuda")) - on_cpu).norm() < 0.01 * on_cpu.norm()


@needs_gpu
def test_imagined_steps_never_wait_for_a_gpu():
    model, offline, _, generator = world(1)
    policy = new_policy(toy.LINE, toy.statistics_of(offline), CloningConfig(hidden=[8]), generator)
    offline, expert = (x.map(torch.Tensor.cuda) for x in (offline, toy.expert_pairs(generator)))
    draws, config = make_generator(0, "device", torch.device("cuda")), ImaginationConfig(**NOISY)
    env, policy = (
        ModelEnv(model.cuda(), 1.0, toy.LINE, offline, expert, config, draws),
        policy.cuda(),
    )
    torch.cuda.set_sync_debug_mode("error")
    try:
        rollout = collect_rollout(env, policy, 8, draws)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert rollout.next_observations.is_cuda


def test_a_resumed_tensor_stays_where_it_was_saved_from(tmp_path):
    (tape := Tape(2)).append(x=torch.ones(3))
    write_snapshot(tmp_path / "state", tape.capture())
    (resumed := Tape(2)).restore(read_snapshot(tmp_path / "state"), "meta")
    assert resumed.read("x", resumed.times).tolist() == [[1, 1, 1]]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")
def test_a_gpu_that_torch_cannot_use_gives_way_to_the_cpu(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert not _has_usable_gpu.__wrapped__() and "the CPU is used" in capsys.readouterr().err
