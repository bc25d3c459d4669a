"""Greedy or sampled actions: who chooses, on which episodes, and what follows the choice."""

import shutil
from types import SimpleNamespace

import gymnasium
import mlflow.pyfunc
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

from pipeline import UnderstudyError, load_policy, train
from pipeline.methods.common.delivery import sampling_wins
from pipeline.methods.common.results import sampling_advice
from pipeline.runtime.tracking.mlflow_model import log_policy
from tests.projects import understudy

ROWS, TASK = np.zeros((200, 1), np.float32), f"{__name__}:Latch"
TINY = {"steps": 40, "envs": 2, "rollout_steps": 10, "policy.hidden": [4], "threads": 1}
TINY |= {"evaluation": {"episodes": 12, "snapshots": 1, "snapshot_episodes": 1}}
ONLINE = TINY | {"grades.steps": 0, "delivery.episodes": 8}
SHOWN = {"observations": ROWS[:8], "actions": np.arange(8) % 2, "terminals": np.arange(8) % 2 > 0}
STARTS = []


class Latch(gymnasium.Env):
    """It opens once both buttons have been pressed, and shows nothing. Greedy actions repeat."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        STARTS.append(self.np_random.random())
        self.pressed = []
        return ROWS[0], {}

    def step(self, action):
        self.pressed.append(action)
        is_open = len(set(self.pressed)) == 2
        return ROWS[0], float(is_open), is_open, len(self.pressed) == 8, {}


def varies(actions):
    return len(set(actions)) == 2


def test_every_interface_samples_where_only_that_works_unless_told_otherwise(tmp_path, capsys):
    result = train("a2c", task=TASK, **ONLINE)
    returns = result.metrics["return"]
    assert returns["policy"] == returns["sampled"] > 0.8 and returns["greedy"] == 0
    assert not result.warnings and "Policy, greedy" in repr(result) and "samples" in repr(result)
    # Each way plays the reported starts once, as random actions do. The choice had others.
    assert {STARTS.count(x) for x in STARTS[-12:]} == {3}

    result.policy.save(weights := tmp_path / "policy.safetensors")
    policy = load_policy(weights)
    assert varies(policy.act(ROWS)) and not varies(policy.act(ROWS, sample=False))
    for flags in ([], ["--greedy"]):
        understudy(tmp_path, "export", "--policy", str(weights), *flags)
        session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
        assert varies(session.run(None, {"observations": ROWS})[0]) != bool(flags)
        assert ("may get stuck" in capsys.readouterr().err) == bool(flags)
    log_policy(SimpleNamespace(attach=lambda x: shutil.copytree(x, tmp_path / x.name)), weights)
    assert varies(mlflow.pyfunc.load_model(tmp_path / "policy").predict(ROWS)["actions"])


QUICK = {f"baselines.{x}.steps": 1 for x in ("bc_expert", "bc_offline", "bc_both")}
GAIL = TINY | {"expert": SHOWN, "cloning.steps": 1, "discriminator.warmup_updates": 0}
SEABO = {"logs": {key: np.concatenate([x] * 20) for key, x in SHOWN.items()}, "expert": SHOWN}
SEABO |= QUICK | {"iql": {"updates": 1, "hidden": [4]}, "evaluation.episodes": 12}


@pytest.mark.parametrize(
    ("method", "settings"),
    [("a2c", ONLINE | {"delivery.sample": False}), ("gail-a2c", GAIL), ("seabo", SEABO)],
)
def test_without_the_right_to_choose_it_stays_greedy_and_warns(method, settings):
    result = train(method, task=TASK, **settings)
    assert result.metrics["return"]["policy"] == 0 and not varies(result.policy.act(ROWS))
    assert any("export --sample" in x for x in result.warnings)


def test_sampling_can_be_asked_for_if_actions_are_discrete():
    assert train("gail-a2c", task=TASK, **GAIL, delivery={"sample": True}).policy.samples
    with pytest.raises(UnderstudyError, match=r"delivery\.sample: needs discrete actions"):
        train("ppo", task="pendulum", delivery={"sample": True})


def test_greedy_actions_win_a_tie_or_a_lead_that_is_only_noise():
    assert sampling_wins([1, 1, 0, 0], [0.9] * 4)
    assert not any(sampling_wins([1] * 4, x) for x in ([1] * 4, [0.9] * 4, [2, 0, 2, 0.5]))


def test_one_level_on_which_the_other_way_is_better_gets_a_warning():
    def level(greedy):
        returns = {"policy": 0.5, "sampled": 0.5, "greedy": greedy, "random": 0}
        return {"return": returns, "standard_error": dict.fromkeys(returns, 0.01)}

    (advice,) = sampling_advice({"samples": 1, "levels": {"a": level(0.1), "b": level(0.9)}})
    assert advice.startswith("on b, sampled") and "--greedy" in advice
