import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from pipeline.core.errors import UnderstudyError
from pipeline.dynamics.ensemble import Ensemble
from pipeline.envs.tasks import TASKS
from pipeline.nets import optimisers, weights
from pipeline.nets.fit import Fit
from pipeline.nets.mlp import MLP
from pipeline.nets.normaliser import Normaliser
from pipeline.nets.policy import GaussianPolicy
from pipeline.nets.precision import large_products
from pipeline.nets.soap import SOAP
from tests.projects import ROOT


@pytest.fixture
def policy(generator):
    policy = GaussianPolicy.for_task(TASKS["pendulum"], [8], generator)
    policy.net = MLP([3, 8, 1], "tanh", generator)
    policy.normaliser.set(torch.full((3,), 100.0), torch.tensor([1.0, 2.0, 1e-7]))
    return policy


def test_a_column_constant_in_training_is_ignored(policy):
    actions, _ = policy.act(torch.tensor([[101.0, 99, 100], [101, 99, 1e6], [99, 99, 100]]))
    assert actions[0] == actions[1] != actions[2]


def test_the_policy_reaches_the_tasks_bounds_and_no_further(policy):
    with torch.no_grad():
        policy.net.biases[-1].fill_(50)
    assert policy.act(torch.zeros(1, 3))[0].item() == 2


def test_a_saved_policy_acts_the_same_in_a_process_without_the_rest(policy, tmp_path):
    policy.save(tmp_path / "policy")
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['mlflow', 'h5py', 'gymnasium', 'dvc']))\n"
        "import torch, pipeline.methods.milo; from pipeline.nets.policy import GaussianPolicy\n"
        "print(GaussianPolicy.load(sys.argv[1]).act(torch.tensor([100.5, 99, 100]))[0].item())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "policy"], cwd=ROOT)
    assert float(printed) == policy.act(torch.tensor([100.5, 99, 100]))[0].item() != 0


def test_wrong_weight_files_are_named(policy, tmp_path, monkeypatch):
    path = tmp_path / "weights"
    policy.save(path)
    with pytest.raises(UnderstudyError, match="expected dynamics_ensemble, found gaussian_policy"):
        Ensemble.load(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UnderstudyError, match="weights: cannot load"):
        GaussianPolicy.load(path)
    save_file({"x": torch.zeros(1)}, path)
    with pytest.raises(UnderstudyError, match="another program"):
        GaussianPolicy.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(weights, "WEIGHTS_VERSION", 99)
        policy.save(path)
    with pytest.raises(UnderstudyError, match="version is 99"):
        GaussianPolicy.load(path)


def test_log_likelihood_is_the_gaussians(policy, generator):
    observations = 100 + torch.randn(5, 3, generator=generator)
    policy.reset_log_std(-0.7)
    actions, _ = policy.act(observations, generator)
    normal = torch.distributions.Normal(policy.unit_mean(observations), policy.log_std.exp())
    expected = normal.log_prob(actions / 2).sum(-1)
    torch.testing.assert_close(policy.log_likelihood(observations, actions), expected)


@given(st.integers(2, 30), st.integers(2, 30))
def test_blending_gives_the_moments_of_all_rows(first, second):
    rows = torch.randn(first + second, 2, generator=torch.Generator().manual_seed(first)) * 3 + 1
    normaliser = Normaliser(2)
    normaliser.blend(rows[:first], 1)
    normaliser.blend(rows[first:], second / len(rows))
    torch.testing.assert_close(normaliser.centre, rows.mean(0))
    torch.testing.assert_close(normaliser.scale, rows.std(0, correction=0))


def test_stacked_members_are_separate_nets(generator):
    net, rows = MLP([3, 5, 2], "relu", generator, members=4), torch.randn(4, 6, 3)
    for member in range(4):
        expected = (rows[member] @ net.weights[0][member]).relu() @ net.weights[1][member]
        torch.testing.assert_close(net(rows)[member], expected)


def test_a_large_batch_has_the_outputs_and_slopes_of_its_small_pieces(generator):
    net, rows = MLP([3, 64, 2], "tanh", generator), 3 * torch.randn(512, 3, generator=generator)

    def derivatives(size):
        outputs = torch.cat([net(piece) for piece in rows.split(size)])
        (slope,) = torch.autograd.grad(outputs.mean(), net.weights[0], create_graph=True)
        return outputs, slope, *torch.autograd.grad(slope.sum(), net.weights[0])

    torch.testing.assert_close(derivatives(512), derivatives(32))


def test_large_products_are_not_rounded_and_leave_no_setting_behind(generator):
    left, right = torch.randn(2, 256, 256, generator=generator)
    with large_products():
        product = left @ right
    assert (product - left.double() @ right.double()).abs().max() < 1e-3
    assert torch.get_float32_matmul_precision() == "highest"


def test_fit_ends_with_the_best_holdout_weights():
    module = torch.nn.ParameterList([torch.zeros(())])
    optimiser = torch.optim.SGD(module.parameters(), 1.0)
    list(Fit(module, optimiser, lambda: -module[0], 10, lambda: (module[0] - 3) ** 2, anneal=False))
    assert module[0].item() == 3


def test_fit_refuses_a_loss_that_is_not_finite():
    module = torch.nn.ParameterList([torch.zeros(())])
    with pytest.raises(UnderstudyError, match="not finite"):
        list(Fit(module, torch.optim.SGD(module.parameters(), 1.0), lambda: module[0] / 0, 5))


def test_soap_beats_adam_on_correlated_inputs(generator):
    mixing = torch.linalg.qr(torch.randn(12, 12, generator=generator))[0]
    inputs = torch.randn(1, 256, 12, generator=generator) * torch.logspace(0, -2, 12) @ mixing
    targets = inputs @ torch.randn(12, 3, generator=generator)

    def final_loss(kind):
        net = MLP([12, 3], "relu", torch.Generator().manual_seed(1), members=1)
        optimiser = kind(net.parameters(), 0.1, weight_decay=0)
        history = list(Fit(net, optimiser, lambda: (net(inputs) - targets).square().mean(), 300))
        return history[-1]["train_loss"]

    assert final_loss(SOAP) < 0.1 * final_loss(torch.optim.AdamW)


def test_soap_takes_no_long_step_when_another_direction_becomes_the_steepest():
    weights = torch.zeros(2, 2)
    optimiser = SOAP([weights], 1.0, 0.0, basis_every=5)
    for slopes in [[1e-3, 0], *[[0, 1]] * 4, [0, 0]]:
        before, weights.grad = weights.clone(), torch.tensor(slopes).float().diag()
        optimiser.step()
    assert 0.1 < (weights - before).abs().max() < 1.5


def test_mixed_precision_follows_float32_and_keeps_its_type(monkeypatch, generator):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    net, rows = MLP([5, 32, 3], "relu", generator, 2), torch.randn(2, 50, 5, generator=generator)
    exact = net(rows)
    net.mixed_precision = True
    mixed = net(rows)
    mixed.sum().backward()
    assert mixed.dtype == net.weights[0].grad.dtype == torch.float32
    assert 0 < (mixed - exact).norm() < 0.02 * exact.norm()


@pytest.mark.parametrize("name", ["Adam", "AdamW"])
def test_our_optimisers_step_as_torchs_do_without_its_compiler(name, monkeypatch):
    def trained(kind):
        optimiser = kind([weights := torch.ones(3, requires_grad=True)], 0.1, weight_decay=0.5)
        for _ in range(3):
            optimiser.zero_grad()
            (weights * torch.arange(3)).square().sum().backward()
            optimiser.step()
            optimiser.load_state_dict(optimiser.state_dict())
        return weights

    expected = trained(getattr(torch.optim, name))
    monkeypatch.setitem(sys.modules, "torch._dynamo", None)  # Importing it now fails.
    assert torch.equal(trained(getattr(optimisers, name)), expected)
