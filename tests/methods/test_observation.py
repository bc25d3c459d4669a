import json
from contextlib import chdir
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

from pipeline.api.policy import load_policy
from pipeline.core.errors import UnderstudyError
from pipeline.core.seeds import make_generator
from pipeline.core.types import Demonstrations, Transitions
from pipeline.datasets.store import read_batch
from pipeline.envs.play import play
from pipeline.envs.player import RewardFreePlayer
from pipeline.methods.observation.config import SuccessConfig
from pipeline.methods.observation.recipe import ObservationTraining, draw_mixture
from pipeline.methods.observation.success import Judge, infer_rule
from pipeline.methods.registry import find_method
from pipeline.nets.attention import AttentiveEncoder, SelfAttention
from pipeline.nets.inverse import InverseModel
from pipeline.nets.policy import policy_for, read_policy
from pipeline.project.layout import params_of
from pipeline.project.validation import overlay
from tests import toy
from tests.online_runs import mean_return, taken_over, task_named
from tests.projects import configured, make_project, query, run_here, run_online, runs, set_params

NET = {"features": 16, "hidden": [16], "channels": [8], "learning_rate": 0.01, "batch_size": 32}
NET |= {"first_steps": 100, "steps": 20}
SMALL = {"iterations": 3, "random_episodes": 20, "episodes": 4, "inverse": NET, "policy": NET}
SMALL |= {"success": {"trial_episodes": 4}, "evaluation": {"episodes": 8}}


class Walker:
    def __init__(self, column):
        self.column = column

    def act(self, observations, generator=None, state=None):
        return torch.eye(3)[[self.column] * len(observations)], state


def corridor(**kwargs):
    return replace(task_named("Corridor", **kwargs), horizon=20)


def training(name, task, column=2, **changes):
    shown = Transitions.concatenate(list(play(task, Walker(column), 8, 1, sampled=False)))
    expert = replace(toy.demonstrations(shown), actions=shown.actions[:, :0])
    config = configured(name, task, overlay(SMALL, changes))
    player = RewardFreePlayer(task, 0, torch.device("cpu"))
    length, generator = len(shown) / 8, make_generator(0, "")
    return ObservationTraining(task, player, expert, length, True, config, generator)


@pytest.mark.parametrize(
    ("name", "pictures", "column"),
    [
        ("bco", False, 2),
        ("abco", False, 2),
        ("iupe", False, 2),
        ("iupe", True, 2),
        ("iupe", False, 0),
    ],
)
def test_it_goes_where_the_states_go_whatever_that_pays(name, pictures, column):
    list(run := training(name, task := corridor(pictures=pictures), column))
    mean = mean_return(task, run.policy)
    assert mean > -6.5 if column == 2 else mean == -20


@pytest.mark.parametrize("name", ["bco", "iupe"])
def test_neither_true_rewards_nor_an_interruption_change_the_result(tmp_path, name):
    quick = {net: {"first_steps": 8, "steps": 4} for net in ("inverse", "policy")}
    history = list(whole := training(name, corridor(), **quick))
    upside_down = (training(name, corridor(paid=-3.0), **quick) for _ in range(2))
    (last,) = run = taken_over(*upside_down, 2, tmp_path)
    assert last["real_return"] == -3 * history[-1]["real_return"] != 0
    assert last["env_steps"] == history[-1]["env_steps"]
    torch.testing.assert_close(run.kept, whole.kept, atol=0, rtol=0)
    torch.testing.assert_close(run.policy.state_dict(), whole.policy.state_dict(), atol=0, rtol=0)


def test_the_best_iteration_is_kept_and_each_net_has_its_own_falling_rate():
    run = training("bco", corridor(), inverse={"decay": 0.5}, policy={"learning_rate": 0.1})
    weights, verdicts = [], iter([0.2] * 4 + [0.9] * 4 + [0.5] * 4)
    run.judge.progress = lambda _: next(verdicts)
    for _ in run:
        weights.append(run.policy.net.weights[0].detach().clone())
    assert [torch.equal(x, run.kept["best"]["net.weights.0"]) for x in weights] == [0, 1, 0]
    state = run.capture()
    rates = [state[f"_{x}_trainer"]["_optimiser"]["param_groups"][0] for x in ("inverse", "policy")]
    assert rates[0]["lr"] / rates[1]["lr"] == pytest.approx(0.01 * 0.5**2 / (0.1 * 0.9**2))


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_successes_make_up_their_share_of_the_mixture(generator, share):
    random = toy.random_walks(generator, 9)
    own = replace(random[:3], actions=torch.full((3, 1), 7.0))
    assert (draw_mixture(random, own, share, 100, generator).actions == 7).sum() == 100 * share


def test_the_rule_of_success_follows_from_lengths():
    assert infer_rule(470, 22, expert_ends=True) == "lasts"
    assert infer_rule(100, 200, expert_ends=True) == "arrives"
    assert infer_rule(100, 200, expert_ends=False) == "resembles"
    assert infer_rule(1000, 1000, expert_ends=True) == "resembles"


def test_an_episode_succeeds_by_resembling_the_experts(generator):
    random, expert = toy.random_walks(generator, 20).split(30), toy.expert_pairs(generator)
    judge = Judge(SuccessConfig(), expert, 30, False, random, generator)
    assert judge.succeeded(toy.walk(lambda x: 3 * (1 - x), 1, generator))
    assert not judge.succeeded(toy.walk(lambda x: 3 * (-1 - x), 1, generator))


def test_attention_starts_shut_and_then_mixes_tokens_by_their_content(generator):
    attention, tokens = SelfAttention(8, generator), torch.randn(1, 3, 8, generator=generator)
    assert torch.equal(attention(tokens), tokens)
    attention.gate.data.fill_(1)
    queries, keys, values = (tokens[0] @ attention.projection.weights[0]).split([1, 1, 8], -1)
    weights = (queries @ keys.T).softmax(-1)
    torch.testing.assert_close(attention(tokens)[0], tokens[0] + weights @ values)
    shapes, encoder = [], AttentiveEncoder(5, 4, generator)
    encoder.attention.register_forward_hook(lambda _, given, __: shapes.append(given[0].shape[:2]))
    encoder(torch.zeros(2, 5))
    assert shapes == [(2, 5)]


def test_labels_are_drawn_row_by_row_with_the_models_chances_or_its_error(generator):
    steps = toy.random_walks(generator, 100)
    model = InverseModel(corridor().record(), [4], generator)
    model.head.net.biases[-1].data = torch.tensor([0.2, 0.3, 0.5]).log()
    assert model.label(steps).mean(0).tolist() == [0, 0, 1]
    assert model.label(steps, generator).mean(0).tolist() == pytest.approx(
        [0.2, 0.3, 0.5], abs=0.03
    )
    model = InverseModel(toy.LINE.record(), [4], generator)
    model.validate(steps)  # It says about 0 of uniform actions, whose mean square is 1/3.
    assert model.label(steps, generator).std().item() == pytest.approx(1 / 3, abs=0.03)


def test_a_timm_backbone_is_stored_whole(generator, tmp_path):
    pytest.importorskip("timm")
    trunk = {"encoder": "timm", "backbone": "resnet10t", "features": 8, "image_shape": [32, 32, 1]}
    task = replace(corridor(), observation_size=32 * 32)
    policy, rows = policy_for(task, [8], generator, trunk=trunk), torch.rand(3, 32 * 32)
    policy.save(path := tmp_path / "policy.safetensors")
    torch.testing.assert_close(read_policy(path).outputs(rows[:1]), policy.outputs(rows)[:1])
    with pytest.raises(UnderstudyError, match="timm has no model"):
        policy_for(task, [8], generator, trunk=trunk | {"backbone": "local-dir:."})


def test_from_a_file_of_pictures_to_a_row_and_models_that_reload(tmp_path, capsys):
    steps = Transitions.concatenate(list(play(corridor(pictures=True), Walker(2), 8, 1, False)))
    now, after = (x.view(-1, 4, 8, 3).byte() for x in (steps.observations, steps.next_observations))
    rest = {"terminals": steps.terminated, "rewards": -np.ones(len(steps))}
    changes = {"system.kwargs": {"pictures": True}, "system.horizon": 20, "data.expert": "e.npz"}
    project = make_project(tmp_path, {"task": "tests.online_tasks:Corridor", **changes})
    # Another robot's actions, which fit nothing here.
    np.savez(project / "e.npz", obs=now, next_obs=after, actions=np.ones((len(now), 5)), **rest)
    (project / params_of("observation")).write_text(json.dumps(SMALL | {"learners": ["iupe"]}))
    run_online(project, "iupe", family="observation")
    assert "First iteration" in capsys.readouterr().out
    ((name, _),) = runs(project, "understudy")
    metrics = dict(query(project, "SELECT key, value FROM latest_metrics"))
    assert "iupe" in name and metrics["score.policy"] > 0.8 and metrics["env_steps"] > 300
    folder = project / "data/observation/iupe"
    shown = read_batch(folder / "expert.h5", Demonstrations)
    assert not shown.has_actions and torch.equal(shown.observations, steps.observations)
    assert torch.equal(
        InverseModel.load(folder / "inverse.safetensors").label(shown), steps.actions
    )
    (policy := load_policy(folder / "policy.safetensors")).export_onnx(onnx := tmp_path / "p.onnx")
    (actions,) = onnxruntime.InferenceSession(onnx).run(
        None, {"observations": shown.observations.numpy()}
    )
    assert set(actions) == set(policy.act(now.numpy())) == {1}

    np.savez(project / "e.npz", obs=now.permute(0, 3, 1, 2), **rest)
    with pytest.raises(SystemExit, match=r"e\.npz: .* shape \(3, 4, 8\), but .* \(4, 8, 3\) are"):
        run_online(project, "iupe", "validate", "prepare", family="observation")


def test_the_offline_data_labels_states_for_the_main_pipeline(tmp_path):
    project = make_project(tmp_path, {"data.expert_trajectories": 1, "optimize.iterations": 1})
    run_here(project, "validate", "collect", "prepare")
    true = read_batch(project / "data/prepared/expert.h5", Demonstrations)
    np.savez(project / "states.npz", observations=true.observations)
    labelling = {"enabled": True, "hidden": [32], "steps": 400, "learning_rate": 0.02}
    set_params(project, {"data.expert": "states.npz", "data.labelling": labelling})
    run_here(project, "validate", "prepare")
    found = read_batch(project / "data/prepared/expert.h5", Demonstrations)
    assert torch.equal(found.observations, true.observations[:-1])
    assert (found.actions - true.actions[:-1]).abs().mean() < 0.1 < true.actions.abs().mean()
    model = InverseModel.load(project / "data/prepared/inverse.safetensors")
    torch.testing.assert_close(model.label(found), found.actions)
    run_here(project, "ensemble", "threshold", "warmstart", "baselines", "optimize", "evaluate")
    with chdir(project):
        results = (milo := find_method()[0]).results(milo.outputs())
    assert "49 expert pairs (model-labelled)" in results.text
    assert results.metrics["inverse_error"] < 0.2 and "bc_expert" in results.metrics["return"]
