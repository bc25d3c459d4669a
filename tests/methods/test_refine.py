"""Rounds of real trials."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pipeline as understudy
from pipeline.dynamics.stored_ensembles import read_ensemble
from pipeline.evaluation.trials import best_start, judge, plan
from pipeline.nets.policy import read_policy
from pipeline.project import layout
from tests.projects import TINY

QUICK = {key: x for key, x in TINY.items() if key != "task"}
SHORT = {"model_steps": 4, "iterations": 2}


def record_of(delivered="optimised", newest="round_1", **scores):
    """A negative score is that of an episode that failed."""
    names = {"optimised", "bc_expert", "bc_offline", delivered, newest, *scores}
    episodes = [
        {"round": 1, "policy": name, "steps": 100, "failed": x < 0, "score": abs(x), "distance": 1}
        for name, own in scores.items()
        for x in own
    ]
    expected = {
        name: {"score": 0.6 if name == "bc_expert" else 0.9 if "bc" not in name else 0.1}
        for name in sorted(names)
    }
    return {"delivered": delivered, "newest": newest, "expected": expected, "episodes": episodes}


def test_a_policy_is_trusted_and_replaced_only_on_real_evidence():
    def outcome(**scores):
        return (verdict := judge(record_of(**scores))).level, verdict.delivered

    assert outcome(optimised=[0.9, 0.9, 0.9]) == ("trusted", "optimised")
    assert outcome(optimised=[0.9, 0.9]) == ("doubtful", "optimised")
    assert outcome(optimised=[0.9, 0.9, -0.5]) == ("doubtful", "optimised")
    assert outcome(optimised=[-0.4, -0.5, 0.9]) == ("untrusted", "optimised")
    assert outcome(optimised=[-0.4, -0.5], bc_expert=[0.8] * 3) == ("trusted", "bc_expert")
    assert outcome(optimised=[0.85] * 3, bc_expert=[0.87]) == ("trusted", "optimised")
    close = record_of(optimised=[0.9] * 3, round_1=[0.95] * 3)
    delivered = [judge(close | {"expert_score": x}).delivered for x in (0.89, 0.97)]
    assert delivered == ["optimised", "round_1"]
    pieces = record_of(optimised=[0.9] * 5)
    pieces["episodes"] = [x | {"completed": 0.2} for x in pieces["episodes"]]
    assert judge(pieces).level == "doubtful"
    hopeless = judge(record_of(optimised=[-0.1, -0.2]))
    assert (hopeless.level, hopeless.delivered) == ("doubtful", "round_1")
    assert "has had no real trial. It replaces `optimised`" in hopeless.reasons[0]


@given(
    st.integers(1, 30),
    st.lists(st.floats(-1, 1), max_size=4),
    st.lists(st.floats(0.4, 1), max_size=4),
)
def test_a_plan_spends_its_episodes_and_an_untried_policy_never_replaces_a_good_one(
    count, one, two
):
    record = record_of("bc_offline", optimised=one, bc_offline=two)
    counts = {name: x for name, (x, _) in plan(record, count).items()}
    assert sum(counts.values()) == count and min(counts.values()) >= 1
    assert counts["round_1"] == max(counts.values())
    assert not two or judge(record).delivered != "round_1"


def test_the_clone_is_tried_only_while_it_may_be_the_best_and_is_never_optimised():
    assert set(plan(record_of(newest="optimised"), 5)) == {"optimised", "bc_expert"}
    assert set(plan(record_of(optimised=[0.95] * 3), 5)) == {"round_1"}
    assert best_start(record_of(optimised=[0.8], round_1=[-0.3], bc_expert=[0.9])) == "optimised"


def run_line(controller, episodes, seed, gain):
    """A point that its command moves by `gain`."""
    draws, rows = np.random.default_rng(seed), []
    for episode in range(episodes):
        position = draws.uniform(-1, 1)
        for _ in range(30):
            rows.append((episode, position, action := float(controller(position, draws))))
            position += gain * action
    return pd.DataFrame(rows, columns=["episode", "obs_x", "action"])


def onnx_controller(path):
    session = onnxruntime.InferenceSession(path)
    return lambda x, _: session.run(["actions"], {"observations": np.float32([[x]])})[0][0, 0]


def test_a_few_trials_correct_the_model_and_count_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logs = run_line(lambda _, draws: draws.uniform(-1, 1), 100, 0, gain=0.2)
    shown = run_line(lambda x, _: np.clip(2 * (1 - x), -1, 1), 3, 1, gain=0.2)
    sizes = QUICK | {"ensemble.steps": 150, "ensemble.batch_size": 128}
    offline = understudy.train(logs=logs, expert=shown, output="run", **sizes)
    assert "optimised.onnx: " in (text := offline.plan()) and "least sure" in text

    # The machine has become weaker since the logs were taken.
    tried = Path("trials", f"{offline.verdict.delivered}.onnx")
    (trials := run_line(onnx_controller(tried), 3, 2, gain=0.05)).to_csv("trials/a.csv")
    logs[:30].to_parquet("trials/b.parquet")
    first = offline.refine(
        "trials", model_steps=200, learning_rate=0.01, trial_share=0.7, iterations=2
    )
    episodes = json.loads(Path("run/data/refine/1/round.json").read_text())["episodes"]
    assert [x["policy"] for x in episodes] == [offline.verdict.delivered] * 3 + [None]
    assert first.metrics["refined"]["real_steps"] == 4 * 29 and "score" not in first.metrics
    assert "1 episodes match no policy" in " ".join(first.verdict.reasons)

    def predicted_gain(path):
        return float(read_ensemble(path).predict(torch.zeros(1, 1), torch.ones(1, 1))[0].mean())

    assert predicted_gain(Path("run/data/refine/1/ensemble.safetensors")) < 0.1
    assert predicted_gain("run" / layout.ENSEMBLE) > 0.15
    assert first.refine(trials.round(5)) is first
    second = first.refine([trials, run_line(onnx_controller(tried), 1, 3, gain=0.05)], **SHORT)
    assert second.metrics["refined"]["real_episodes"] == 5
    with pytest.raises(understudy.UnderstudyError, match="trials: 'actions' is missing"):
        second.refine(trials.drop(columns="action"))
    with pytest.raises(understudy.UnderstudyError, match="no simulator"):
        second.refine()


@pytest.mark.parametrize(
    ("commands", "system"),
    [([-1, 0, 1], {}), ([-1, -0.3, 0.7, 1], {"history": 1, "angles": {"x": 20}})],
)
def test_a_round_changes_a_discrete_policy_and_one_with_a_window(commands, system, tmp_path):
    logs = run_line(lambda _, draws: draws.choice(commands), 12, 0, gain=0.2)
    offline = understudy.train(logs=logs, expert=logs[:60], system=system, output=tmp_path, **QUICK)
    offline.refine(logs[90:150], **SHORT)
    before, after = (
        read_policy(tmp_path / f"data/refine/1/candidates/{x}.safetensors")
        for x in ("optimised", "round_1")
    )
    assert bool(after.choices) == (not system)
    assert 0 < (after.net.weights[0] - before.net.weights[0]).abs().max() < 1
