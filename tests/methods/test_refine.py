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
from pipeline.core.files import read_record
from pipeline.dynamics.stored_ensembles import read_ensemble
from pipeline.methods.refine.evidence import best_start, comparison, plan, shown_name, tried
from pipeline.methods.refine.verdict import judge
from pipeline.nets.policy import read_policy
from pipeline.project import layout
from pipeline.project.validation import read_yaml
from tests.export.runners import first_actions
from tests.offline import plants
from tests.projects import TINY

QUICK = {key: x for key, x in TINY.items() if key != "task"}
SHORT = {"model_steps": 4, "iterations": 2}


def record_of(delivered="optimised", newest="round_1", **scores):
    """A negative score is that of an episode that failed. The newest was tried in round 2."""
    names = {"optimised", "bc_expert", "bc_offline", delivered, newest, *scores}
    episodes = [
        {"round": 1 + (name == newest), "policy": name, "failed": x < 0, "score": abs(x)}
        | {"steps": 100, "distance": 1}
        for name, own in scores.items()
        for x in own
    ]
    expected = {
        name: {"score": 0.6 if name == "bc_expert" else 0.9 if "bc" not in name else 0.1}
        for name in sorted(names)
    }
    return {"delivered": delivered, "newest": newest, "expected": expected, "episodes": episodes}


def test_a_policy_is_trusted_and_replaced_only_on_real_evidence():
    def outcome(earlier=None, **scores):
        return (verdict := judge(record_of(**scores), earlier)).level, verdict.delivered

    assert outcome(optimised=[0.9, 0.9, 0.9]) == ("trusted", "optimised")
    assert outcome(optimised=[0.9, 0.9]) == ("doubtful", "optimised")
    assert outcome(optimised=[0.9, 0.9, -0.5]) == ("doubtful", "optimised")
    assert outcome(optimised=[-0.4, -0.5, 0.9]) == ("untrusted", "optimised")
    assert outcome(optimised=[-0.4, -0.5], bc_expert=[0.8] * 3) == ("trusted", "bc_expert")
    assert outcome(optimised=[0.85] * 3, bc_expert=[0.99]) == ("trusted", "optimised")
    assert outcome(optimised=[-0.1, -0.2]) == ("untrusted", "optimised")
    assert outcome("untrusted", optimised=[0.9]) == ("untrusted", "optimised")
    assert outcome("untrusted", optimised=[0.9] * 3) == ("trusted", "optimised")
    close = record_of(optimised=[0.9] * 3, round_1=[0.96] * 3)
    delivered = [judge(close | {"expert_score": x}).delivered for x in (0.89, 0.97)]
    assert delivered == ["optimised", "round_1"]
    pieces = record_of(optimised=[0.9] * 5)
    pieces["episodes"] = [x | {"completed": 0.2} for x in pieces["episodes"]]
    assert judge(pieces).level == "doubtful"


@pytest.mark.parametrize(
    ("after", "outcome"),
    [
        ([0.4, 0.8, 0.6, 0.91], "better"),  # Only the pairs show it.
        ([0.31, 0.69, 0.5, 0.8], "the same"),
        ([0.2, 0.6, 0.41, 0.7], "worse"),
        ([0.9, 0.5, 0.9, 0.6], "not yet known"),
        ([0.9, 0.99, 0.9, -0.99], "not yet known"),
        ([0.99], "not yet known"),
    ],
)
def test_a_round_is_better_the_same_or_not_yet_known(after, outcome):
    record = record_of(optimised=[0.3, 0.7, 0.5, 0.8], round_1=after)
    assert comparison(record) == ("optimised", "round_1", outcome)
    assert judge(record).delivered == ("round_1" if outcome == "better" else "optimised")


def test_noisy_trials_seldom_deliver_a_worse_policy():
    draws = np.random.default_rng(0).normal([[0.6], [0.55]], 0.1, (300, 2, 5))
    delivered = [judge(record_of(optimised=x, round_1=y)).delivered for x, y in draws.tolist()]
    by_means = (draws[:, 1].mean(1) > draws[:, 0].mean(1)).sum()
    assert delivered.count("round_1") <= 6 and by_means > 50


SCORES = st.lists(st.floats(-1, 1), max_size=5)


@given(st.integers(1, 30), SCORES, SCORES)
def test_a_plan_spends_its_episodes_and_no_round_steps_back(count, held, other):
    record = record_of("bc_offline", optimised=other, bc_offline=held)
    counts = {name: x for name, (x, _) in plan(record, count).items()}
    assert sum(counts.values()) == count and min(counts.values()) >= 1
    assert counts["round_1"] == max(counts.values())
    if (delivered := judge(record).delivered) != "bc_offline":
        old, new = (tried(record)[x] for x in ("bc_offline", delivered))
        assert new.score > old.score and new.failure_share <= old.failure_share


def test_a_rival_is_tried_only_while_it_may_be_the_best_and_a_clone_is_never_optimised():
    assert set(plan(record_of(newest="optimised"), 5)) == {"optimised", "bc_expert"}
    assert set(plan(record_of(optimised=[0.95] * 3), 5)) == {"round_1"}
    undecided = record_of(newest="round_2", optimised=[0.92] * 3, round_1=[1, 0.8, 1])
    assert set(plan(undecided, 5)) == {"round_2", "round_1"}
    assert best_start(record_of(optimised=[0.8], round_1=[-0.3], bc_expert=[0.9])) == "optimised"


def test_the_plan_is_saved_and_only_trials_that_went_wrong_have_failed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plants, "STEPS", 100)
    long = plants.run(plants.logged, 1, 5).assign(episode=99)
    monkeypatch.setattr(plants, "STEPS", 40)
    system = plants.SYSTEM | {"healthy": [{"column": "level", "high": 3.2}]}
    data = {"logs": [plants.LOGS, long], "expert": plants.SHOWN, "data": plants.COLUMNS}
    offline = understudy.train(**data, system=system, output="run", **plants.BARELY)
    text, saved = offline.plan(), read_yaml(Path("trials/plan.yaml"))
    assert saved["length"] == 40 and "lasts 40 steps" in Path("trials/plan.md").read_text()
    assert "bc_" not in text and all(Path(x["file"]).exists() for x in saved["policies"])
    (wanted,) = saved["trials"][1]["set_points"]
    assert (
        plants.LOGS["level_target [m]"] - wanted["values"]["level_target [m]"]
    ).abs().min() < 0.01
    limits, levels = saved["abort_limits"]["level [m]"], plants.LOGS["level [m]"]
    assert 0.5 < limits["below"] < levels.min() and levels.quantile(0.99) < limits["above"] < 3.15

    clean = plants.run(plants.of_policy(offline.policy), 8, 3)
    clean = clean[(clean["episode"] < 5) | (clean["step"] < 20)].copy()
    ending = clean["step"].between(17, 19)
    clean.loc[ending & (clean["episode"] == 6), "level [m]"] = limits["above"] + 0.01
    # The last row is inside the abort limits, and the next one would have been a failure.
    clean.loc[ending & (clean["episode"] == 7), "level [m]"] = [2, 2.2, 2.9]
    clean.to_csv("trials/runs.csv", index=False)
    offline.refine("trials", **SHORT)
    episodes = read_record(Path("run/data/refine/1/round.json"))["episodes"]
    assert [x["failed"] for x in episodes] == [False] * 6 + [True] * 2
    assert [round(x["completed"], 1) for x in episodes[:6]] == [1] * 5 + [0.5]
    page = Path("run/reports/refine/1/report.html").read_text()
    assert page.index("Before:") < page.index("level: mean error [m]") < page.index("Verdict")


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
    return lambda x, _: first_actions(session, np.float32([[x]]))[0, 0]


def test_a_few_trials_correct_the_model_and_count_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logs = run_line(lambda _, draws: draws.uniform(-1, 1), 100, 0, gain=0.2)
    shown = run_line(lambda x, _: np.clip(2 * (1 - x), -1, 1), 3, 1, gain=0.2)
    sizes = QUICK | {"ensemble.steps": 150, "ensemble.batch_size": 128}
    offline = understudy.train(logs=logs, expert=shown, output="run", **sizes)
    assert "optimised.onnx: " in (text := offline.plan()) and "least sure" in text

    # The machine has become weaker since the logs were taken.
    exported = Path("trials", f"{shown_name(offline.verdict.delivered)}.onnx")
    (trials := run_line(onnx_controller(exported), 3, 2, gain=0.05)).to_csv("trials/a.csv")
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
    second = first.refine([trials, run_line(onnx_controller(exported), 1, 3, gain=0.05)], **SHORT)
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
    shadow = offline.evaluate(logs[90:180])
    assert shadow.differences and (shadow.drift.gain is None) == (not system)
    offline.refine(logs[90:150], **SHORT)
    before, after = (
        read_policy(tmp_path / f"data/refine/1/candidates/{x}.safetensors")
        for x in ("optimised", "round_1")
    )
    assert bool(after.choices) == (not system)
    assert 0 < (after.net.weights[0] - before.net.weights[0]).abs().max() < 1
