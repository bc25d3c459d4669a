"""Which candidate is delivered, what is said of it, and where that is repeated."""

import json
import shutil

import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.regulators import Regulator
from pipeline import load_policy, train
from pipeline.core.errors import UnderstudyError
from pipeline.core.scorecard import Scorecard
from pipeline.learners.linear import fit_linear
from pipeline.nets.normaliser import Normaliser
from pipeline.offline.checks import choice, verdict_on
from pipeline.offline.objectives.likeness import ExpertStates
from pipeline.project import layout
from tests import toy
from tests.projects import TINY, forbid_simulators, query, understudy

GOOD = {"cost": 0.1, "distance": 1.0, "likeness": 0.95, "unsure": 0.0}
AIMS = {"share_of_logs": 0.5}
MODEL = {"steps": 20, "error": 0.1, "no_change": 1.0, "worst_column": "level"}
MODEL |= {"holdout_share": 0.1, "expert_share": 0.1, "expert_ratio": 2.0}
LEVELS = ["trusted", "doubtful", "untrusted"]


def verdict_of(model=None, policy=None, rows=None, at_worst=0.6, scores=None, clone=0.3, **known):
    """Each of `rows` is the logged controller's figure, and the policy's."""
    candidates = {"optimised": GOOD | (policy or {}), "bc_offline": GOOD | {"likeness": clone}}
    evidence = {"model": MODEL | (model or {}), "candidates": candidates, "delivered": "optimised"}
    rows = {
        key: {"title": key, "unit": "m", "logged": logged, "policy": own}
        for key, (logged, own) in ({"failures": (0, 0)} | (rows or {})).items()
    }
    return verdict_on(evidence | known, Scorecard(rows, [], {}, {"high": at_worst}, None), scores)


@pytest.mark.parametrize(
    ("cost", "winner"), [(0.09, "optimised"), (0.11, "bc_expert"), (float("nan"), "bc_expert")]
)
def test_the_lowest_cost_wins_with_no_handicap(cost, winner):
    candidates = {"optimised": GOOD | {"cost": cost}, "bc_expert": GOOD}
    assert choice({"model": MODEL, "candidates": candidates})[0] == winner


def test_a_gait_that_strays_loses_to_a_dearer_one_that_does_not():
    candidates = {"optimised": GOOD | {"cost": 0.2}, "bc_expert": GOOD | {"distance": 3.8}}
    assert choice({"model": MODEL, "candidates": candidates})[0] == "optimised"


@pytest.mark.parametrize(
    ("changes", "level", "figure"),
    [
        ({"model": {"error": 0.95}}, "untrusted", "95%"),
        ({"reproduction": {"logs": 0.01, "expert": 0.3}}, "doubtful", "30%"),
        ({"model": {"expert_share": 1.5}}, "untrusted", "150%"),
        ({"rows": {"failures": (0.3, 0.2)}}, "doubtful", "20%"),
        ({"rows": {"failures": (0, 0.2)}}, "untrusted", "20%"),
        ({"rows": {"successes": (0.9, 0.7)}}, "untrusted", "70%"),
        ({"rows": {"outside_glucose": (0.01, 0.04)}}, "untrusted", "4%"),
        ({"policy": AIMS, "at_worst": 1.1}, "untrusted", "110%"),
        ({"policy": AIMS | {"score": 0.6}}, "doubtful", "60%"),
        ({"policy": {"likeness": 0.85}, "clone": 0.9}, "untrusted", "85%"),
        ({"policy": {"unsure": 0.85}}, "untrusted", "85%"),
        ({"policy": {"distance": 0.2}}, "doubtful", "20%"),
        ({"covered": 0.3}, "doubtful", "30%"),
    ],
)
def test_each_fault_lowers_the_verdict_and_shows_its_figure(changes, level, figure):
    verdict = verdict_of(**changes)
    assert verdict.level == level and verdict_of().level == "trusted"
    assert [x["figure"] for x in verdict.checks if x["result"] != "passed"] == [figure]
    assert ("Keep your controller" in verdict.advice[0]) == (level == "untrusted")
    assert ("Try it" in str(verdict)) == (level != "untrusted")


def test_a_poor_model_that_faults_the_policy_is_no_ground_for_a_try():
    model, policy = {"error": 0.6}, {"likeness": 0.7}
    levels = [verdict_of(*x).level for x in ((model, None), (None, policy), (model, policy))]
    assert levels == ["doubtful", "doubtful", "untrusted"]


def test_a_poor_model_is_no_ground_for_a_try_without_an_expert():
    levels = [verdict_of({"error": 0.6}, x).level for x in (AIMS, AIMS | {"score": 1.0})]
    assert levels == ["untrusted", "doubtful"]


@pytest.mark.parametrize(
    ("offset", "known", "level"),
    [
        (0.1, {}, "trusted"),
        (0.3, {}, "doubtful"),
        (0.3, {"never_met": ["level"]}, "untrusted"),
        (0.3, {"policy": AIMS | {"score": 1.0}}, "trusted"),
    ],
)
def test_without_an_expert_a_policy_must_come_within_the_tolerance(offset, known, level):
    rows = {"remaining_offset_level": (0.8, offset)}
    verdict = verdict_of(rows=rows, tolerances={"level": 0.2}, **{"policy": AIMS} | known)
    assert verdict.level == level and ("leave `level` further" in str(verdict)) == (
        level != "trusted"
    )


@pytest.mark.parametrize(
    ("ours", "tolerance", "level"),
    [(0.5, 0.4, "doubtful"), (0.41, 0.4, "trusted"), (0.5, 0.6, "trusted")],
)
def test_a_gain_on_one_aim_hides_no_loss_on_another(ours, tolerance, level):
    def row(policy):
        # The expert's runs are twice as hard as the logs.
        return {"logged": 0.4, "policy": policy / 2, "expert": 0.4, "beside_expert": policy}

    rows = {"failures": {"logged": 0, "policy": 0}}
    rows |= {"mean_error_ball": row(ours), "mean_error_beam": row(0.1)}
    own = GOOD | AIMS | {"score": 1.1}
    evidence = {"model": MODEL, "candidates": {"optimised": own}, "delivered": "optimised"}
    evidence["tolerances"] = {"ball": tolerance, "beam": 0.4}
    verdict = verdict_on(evidence, Scorecard(rows, [], {}, {"high": 0.6}, None))
    assert verdict.level == level
    if level == "doubtful":
        assert "hold `ball` less well" in str(verdict) and verdict.checks[-3]["figure"] == "75%"


def test_advice_names_the_column():
    assert "`level` worst" in str(verdict_of({"error": 0.6}))
    assert "`T` comes near 351" in str(verdict_of(policy={"unsure": 0.7, "beyond": ("T", 351.2)}))


@pytest.mark.parametrize(
    ("error", "score", "clone", "level"),
    [
        (0.1, 0.4, 0.79, "doubtful"),
        (0.1, 0.2, 0.1, "untrusted"),
        (0.1, 0.9, 1.0, "doubtful"),
        (0.9, 0.97, 0.5, "trusted"),
    ],
)
def test_a_simulator_overrules_the_model(error, score, clone, level):
    verdict = verdict_of({"error": error}, scores={"policy": score, "logged": 0.3, "clone": clone})
    assert verdict.level == level and "overrules" in verdict.reasons[-1]


@given(st.floats(0, 2), st.floats(0, 1), st.floats(0, 1), st.floats(0, 1))
def test_worse_evidence_never_raises_the_verdict(error, failures, more_error, more_failures):
    before = verdict_of({"error": error}, rows={"failures": (0.1, failures)})
    after = verdict_of(
        {"error": error + more_error}, rows={"failures": (0.1, failures + more_failures)}
    )
    assert LEVELS.index(after.level) >= LEVELS.index(before.level)


@pytest.mark.parametrize("broken", [{"model": {"error": "nan"}}, {"policy": {"distance": "nan"}}])
def test_a_figure_that_is_no_number_is_never_trusted(broken):
    ((part, figures),) = broken.items()
    assert verdict_of(**{part: {k: float(x) for k, x in figures.items()}}).level == "untrusted"


@pytest.mark.parametrize(
    "fault",
    [{"model": {"expert_share": 0.2, "holdout_share": 0.08}}, {"policy": {"distance": 1.5}}],
)
def test_a_fault_that_a_regulator_can_bear_is_a_doubt_where_the_system_can_fall(fault):
    assert [verdict_of(**fault, can_end=x).level for x in (False, True)] == ["trusted", "doubtful"]


@pytest.mark.parametrize(
    ("error", "unexplained", "delivered"),
    [(0.1, 0.0, "optimised"), (0.6, 0.0, "linear"), (0.9, 0.5, "optimised")],
)
def test_an_exact_fit_beats_a_failed_model_and_a_copy_of_the_logs_is_never_delivered(
    error, unexplained, delivered
):
    far = GOOD | {"cost": 2.0}
    candidates = {"optimised": GOOD, "linear": far, "bc_offline": GOOD | {"cost": 0.0}}
    evidence = {"model": MODEL | {"error": error}, "candidates": candidates}
    assert choice(evidence | {"linear_unexplained": unexplained})[0] == delivered


def test_a_small_gap_to_the_set_point_counts_as_far(generator):
    set_points = torch.randn(500, 1, generator=generator)
    states = set_points + 0.02 * torch.randn(500, 2, generator=generator)
    along, across = ExpertStates(states, Normaliser(2)).distances(torch.tensor([[1, 1], [0, 0.3]]))
    assert along < 1.2 and across > 5


def test_the_linear_fit_finds_a_saturating_controller_and_owns_up_to_another(generator):
    def fitted(controller):
        return fit_linear(toy.LINE, toy.demonstrations(toy.walk(controller, 20, generator, 8)))

    policy, unexplained = fitted(lambda x: 3 * (1 - x))
    actions = policy.act(torch.tensor([[0.9], [1.2]]))[0]
    assert unexplained < 1e-6 and actions.flatten().tolist() == pytest.approx([0.3, -0.6], abs=1e-3)
    assert fitted(lambda x: 0.9 * torch.cos(25 * x))[1] > 0.5
    assert fitted(torch.ones_like) is None


def learn(system, /, **more):
    logs, shown = system.data(0)
    sizes = {key: x for key, x in TINY.items() if key != "task"}
    return train(
        logs=logs, expert=shown, **sizes | {"ensemble": {"hidden": [32], "steps": 300}} | more
    )


def test_a_hidden_state_gets_a_warning(monkeypatch, capsys):
    forbid_simulators(monkeypatch)
    result = learn(system := Regulator(log_episodes=30, sees_velocity=False), system={"history": 0})
    assert result.verdict.level == "untrusted" and system.score(result.policy.act) < 0.8
    assert "Verdict: untrusted" in capsys.readouterr().err and "system.history" in repr(result)


def test_a_clone_is_the_floor_and_is_not_called_milo():
    barely = {"optimize.iterations": 1, "optimize.inner_steps": 1}
    result = learn(system := Regulator(log_episodes=30), goal={"from_expert": True}, **barely)
    assert (result.verdict.level, result.verdict.delivered) == ("trusted", "linear")
    assert system.score(result.policy.act) > 0.9
    assert "Delivered clone" in repr(result) and "MILO" not in repr(result)


def test_two_expert_pairs_are_no_ground_for_trust():
    result = learn(Regulator(log_episodes=5), data={"expert_samples": 2}, ensemble={"steps": 5})
    assert result.verdict.level == "untrusted"


def test_the_metrics_the_row_and_the_export_repeat_the_verdict(finished, tmp_path, capsys):
    verdict = json.loads((finished / layout.METRICS).read_text())["verdict"]
    assert verdict["level"] != "trusted" and verdict["reasons"]  # It has barely been trained.
    tags = query(finished, "SELECT value FROM tags WHERE key = 'verdict.level'")
    assert tags == [(verdict["level"],)]
    assert len(list(finished.glob("mlruns/**/report.html"))) == 1
    understudy(finished, "export", str(exported := tmp_path / "policy.onnx"), "--allow-untrusted")
    assert f"Verdict: {verdict['level']}" in capsys.readouterr().out
    assert json.loads(onnx.load(exported).metadata_props[0].value)["verdict"] == verdict


def test_a_verdict_follows_its_weights_and_no_others(finished, tmp_path):
    policy = load_policy(finished / layout.POLICY)
    policy.save(path := tmp_path / "robot.safetensors")
    assert load_policy(path).verdict == policy.verdict is not None
    shutil.copy(finished / layout.CHECKPOINTS / "iteration_000002.safetensors", path)
    assert load_policy(path).verdict is None
    (tmp_path / "robot.verdict.json").write_text("{")
    with pytest.raises(UnderstudyError, match=r"robot\.verdict\.json"):
        load_policy(path)
