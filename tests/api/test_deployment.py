"""A policy away from the pipeline: true values in, by name, whatever their size."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import gymnasium
import mlflow.pyfunc
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from mlflow.pyfunc.scoring_server import invocations

import pipeline as understudy
from pipeline.core.task import HealthyRange, Task
from pipeline.datasets.precision import find_centring
from pipeline.datasets.spaces import encode_and_fit
from pipeline.envs import spaces
from pipeline.methods.common.results import sampling_advice
from pipeline.nets.policy import CategoricalPolicy, GaussianPolicy
from pipeline.project import layout
from pipeline.runtime.tracking.mlflow_model import log_policy
from tests.export import rig
from tests.export.runners import first_actions
from tests.projects import TINY

ORIGIN, UNIT = np.array([5_400_000, 0]), np.array([0.1, 2e-6])  # float32 has steps of 0.5 there
NAMES = ["obs_north", "obs_strain"]


def log_of(seed, noise=0.0):
    """Each action is one observation, in that column's own terms."""
    draws = np.random.default_rng(seed)
    plain = draws.uniform(-1, 1, (200, 2))
    frame = pd.DataFrame(ORIGIN + UNIT * plain, columns=NAMES)
    frame[["action_left", "action_right"]] = plain + noise * draws.normal(size=plain.shape)
    return frame.assign(episode=frame.index // 20)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("centred")
    log_of(0, 0.1).to_csv(folder / "logs.csv", index=False)
    settings = {key: x for key, x in TINY.items() if key != "task"}
    settings |= {
        "system.history": 0,
        "system.safe_action": [0.25, -0.5],
        "baselines.bc_expert.steps": 150,
        "optimize.iterations": 2,
    }
    with (  # conftest's patches do not reach a module's fixture.
        mock.patch("pipeline.dynamics.identification._PROBE_STEPS", 10),
        mock.patch("pipeline.methods.drawing.draw"),
    ):
        logs, output = folder / "logs.csv", folder / "run"
        understudy.train(logs=logs, expert=log_of(1), output=output, **settings)
    return folder / "run"


def test_a_map_coordinate_and_a_tiny_column_steer_the_policy_and_its_export(run, tmp_path):
    policy = understudy.load_policy(run / layout.policy_path("bc_expert"))
    unseen = log_of(2)
    rows, wanted = unseen[NAMES].to_numpy(), unseen[["action_left", "action_right"]].to_numpy()
    assert np.abs(policy.act(unseen) - wanted).mean(0).max() < 0.1
    assert policy.safe_action == [0.25, -0.5]
    assert policy.familiarity(rows).mean() > 0.5 > policy.familiarity([5_400_001, 0])

    policy.export_onnx(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    stated = session.get_modelmeta().custom_metadata_map
    actions = first_actions(session, np.float32(rows - json.loads(stated["observation_origin"])))
    policy.reset()
    np.testing.assert_allclose(actions, policy.act(unseen), atol=1e-5)
    assert json.loads(stated["action_names"]) == policy.action_names == ["left", "right"]
    assert json.loads(stated["action_bounds"]) == policy.action_bounds
    assert json.loads(stated["training_range"]) == policy.training_range
    np.testing.assert_allclose((policy.training_range - ORIGIN) / UNIT, [[-1, -1], [1, 1]], 0.03)


def test_the_mlflow_model_takes_columns_by_name_and_gives_a_row_for_each(run, tmp_path):
    weights, copy = run / layout.policy_path("bc_expert"), tmp_path / "models"
    log_policy(SimpleNamespace(attach=lambda x: shutil.copytree(x, copy / x.name)), weights)
    plain, model = (mlflow.pyfunc.load_model(copy / x) for x in ("policy", "policy_by_name"))
    table = log_of(2).rename(columns=lambda x: x.removeprefix("obs_"))[:2]
    found = model.predict(table[["strain", "north"]])["actions"]
    assert found.shape == (2, 2) and model.metadata.signature.outputs.inputs[0].shape == (-1, 2)
    np.testing.assert_allclose(found, understudy.load_policy(weights).act(table), atol=1e-5)
    with pytest.raises(mlflow.MlflowException, match=r"missing inputs \['strain'\]"):
        model.predict(table[["north"]])
    np.testing.assert_allclose(plain.predict(table.to_numpy()[:, :2])["actions"], found)
    with pytest.raises(ValueError, match="same length"):
        plain.predict(table[["strain", "north"]])


@pytest.mark.parametrize("has_state", [False, True])
def test_the_mlflow_model_answers_json(has_state, generator, tmp_path):
    net = rig.tracking() if has_state else GaussianPolicy(2, 3, [2], generator)
    net.save(weights := tmp_path / "weights")
    log_policy(SimpleNamespace(attach=lambda x: shutil.copytree(x, tmp_path / x.name)), weights)
    model, policy = mlflow.pyfunc.load_model(tmp_path / "policy"), understudy.TrainedPolicy(net)
    rows = rig.Rig(2).read().tolist() if has_state else [[0.5, -0.25], [0.1, 0.2]]
    named = {"observations": rows} | ({"state": [[0.0] * policy.memory] * 2} if has_state else {})
    bodies, wanted = [{"inputs": named}, {"inputs": rows}, {"instances": rows}], policy.act(rows)
    for body in bodies[: 1 if has_state else 3]:
        schema = model.metadata.get_input_schema()
        reply = invocations(json.dumps(body), "application/json", model, schema)
        found = json.loads(reply.response)["predictions"]["actions"]
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_rules_and_simulators_see_true_values(run, monkeypatch):
    task, true = Task.load(run / layout.TASK), ORIGIN + UNIT * np.array([[0.2, 0.5], [0.4, -0.5]])
    trial = understudy.load_data({"observations": true, "actions": np.zeros((2, 2))})
    rows = torch.from_numpy(encode_and_fit(trial, task).observations)
    for rule in (
        {"healthy": (HealthyRange(slice(0, 1), high=5_400_000.03),)},
        {"ends": lambda x: (x[:, 0] > 5_400_000.03) & (x[:, 1] > -2e-6)},
    ):
        assert replace(task, **rule).terminated(rows).tolist() == [False, True]

    machine = gymnasium.Env()
    machine.observation_space = machine.action_space = gymnasium.spaces.Box(-1, 1, (2,))
    machine.reset = lambda **_: (true[1], {})
    monkeypatch.setattr(spaces, "make_env", lambda *_: machine)
    env = spaces.make_flat_env(replace(task, observation_parts={}))
    assert env.reset()[0].tolist() == rows[1].tolist()


@pytest.mark.parametrize("form", ["table", "arrays", "episodes", "tables"])
def test_reading_keeps_a_coordinates_detail_and_nothing_else_is_widened(form):
    def read(frame):
        arrays = {"observations": frame[NAMES].to_numpy(), "actions": np.ones(len(frame))}
        pieces = [{key: x[rows] for key, x in arrays.items()} for rows in np.s_[:9, 9:]]
        forms = {"arrays": arrays, "episodes": pieces, "tables": [frame[:9], frame[9:]]}
        return understudy.load_data(forms.get(form, frame))

    frame = log_of(0)
    assert read(frame).observations[:, 0].tolist() == frame.obs_north.tolist()
    # Rounding leaves such noise on a constant.
    for constant in (8.32 + frame.action_left * 1e-14, 1 + frame.action_left * 1e-7):
        ordinary = read(frame.assign(obs_north=frame.action_left, obs_strain=constant.round(7)))
        assert not find_centring(ordinary)
    assert read(frame.assign(obs_north=8.32)).observations.dtype == np.float32


def test_a_jump_in_a_coordinate_is_no_transition():
    north = 5_400_000 + np.array([0, 0.1, 0.2, 0.3, 7, 7.1, 7.2])
    episodes = understudy.load_data({"obs": north, "next_obs": north + 0.1, "action": north % 1})
    assert episodes.lengths.tolist() == [4, 3]


def test_a_discrete_policy_samples_its_own_distribution_in_python_and_onnx(tmp_path, generator):
    net = CategoricalPolicy(1, 3, [2], generator, first_action=5)
    net.net.biases[-1].data = torch.tensor([0.6, 0.3, 0.1]).log()
    policy, rows = understudy.TrainedPolicy(net), np.zeros((4000, 1), np.float32)
    policy.export_onnx(tmp_path / "policy.onnx", sample=True)
    torch.manual_seed(0), onnxruntime.set_seed(0)
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    first, second = (session.run(None, {"observations": rows})[0] for _ in range(2))
    for drawn in (first, policy.act(rows, sample=True)):
        np.testing.assert_allclose(np.bincount(drawn - 5) / len(rows), [0.6, 0.3, 0.1], atol=0.04)
    assert (first != second).any() and (policy.act(rows) == 5).all()
    with pytest.raises(understudy.UnderstudyError, match="only a policy with discrete actions"):
        understudy.TrainedPolicy(GaussianPolicy(1, 1, [2], generator)).act([0], sample=True)


@pytest.mark.parametrize(("greedy", "error", "warns"), [(0, 0.03, 1), (0, 0.3, 0), (0.6, 0, 0)])
def test_a_greedy_policy_that_is_clearly_worse_gets_a_warning(greedy, error, warns):
    returns = {"policy": greedy, "sampled": 0.66, "random": 0.02}
    errors = {"policy": 0, "sampled": error}
    assert len(sampling_advice({"return": returns, "standard_error": errors})) == warns
