"""Training from a stated goal or from the expert's aims, as a user does it."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from pipeline import UnderstudyError, load_policy, train
from pipeline.cli.options import goal_changes
from pipeline.core.files import read_record
from pipeline.core.task import Task
from pipeline.project import layout
from pipeline.project.validation import read_yaml
from tests.offline import plants
from tests.offline.plants import BARELY, COLUMNS, LOGS, QUICK, SHOWN, SYSTEM
from tests.projects import forbid_simulators

TRACK = {"track": {"level": "level_target"}}


def learn(sizes=QUICK, logs=LOGS, system=SYSTEM, **more):
    return train(logs=logs, data=COLUMNS, system=system, **sizes | more)


def played(policy, gain=1.0):
    return plants.run(plants.of_policy(policy), 20, 7, gain)


@pytest.fixture(scope="module")
def from_goal():
    with pytest.MonkeyPatch.context() as patch:
        forbid_simulators(patch)
        return learn(goal=TRACK)


def test_a_goal_alone_gives_a_precise_policy_and_a_verdict(from_goal):
    assert plants.late_error(LOGS) > 0.2 > 0.03 > plants.late_error(played(from_goal.policy))
    assert (from_goal.verdict.level, from_goal.verdict.delivered) == ("trusted", "optimised")
    assert "no expert" in repr(from_goal) and "m of `level_target`" in repr(from_goal)


def test_it_holds_its_set_point_with_a_weaker_pump_where_the_expert_does_not(from_goal):
    own, theirs = played(from_goal.policy, 0.8), plants.run(plants.expert, 20, 7, 0.8)
    assert plants.late_error(own) < 0.6 * plants.late_error(theirs)


def test_the_scorecard_predicts_the_real_error_beside_the_logged_one(from_goal):
    def mean_error(table):
        return (table["level [m]"] - table["level_target [m]"])[table["step"] > 0].abs().mean()

    card, policy = from_goal.scorecard, from_goal.policy
    row, real = (
        card.rows["mean_error_level"],
        mean_error(plants.run(plants.of_policy(policy), 60, 0)),
    )
    assert row["logged"] == pytest.approx(mean_error(LOGS), rel=0.15)
    assert row["low"] < real < row["high"] < row["logged"]
    changed = {x["title"]: x["figures"]["mean_error_level"] for x in card.changes}
    assert changed["Unchanged"] < min(changed["Gain 0.8"], changed["Delay +1"])
    assert card.stands["gain"][0] < 1 and "level: mean error [m]" in repr(from_goal)


def test_it_moves_no_faster_than_the_logs_do_even_after_a_handover(from_goal):
    policy, most = from_goal.policy, LOGS.groupby("episode")["pump [V]"].diff().abs().max()
    policy.reset()
    commands = [policy.act(x)[0] for x in ([2, 3], [2, 1], [2, 3])]
    assert np.abs(np.diff(commands)) == pytest.approx(most, abs=1e-4)
    policy.reset()
    assert 0 < policy.act([1, 3], last_action=[0])[0] < most


def test_the_stored_policy_and_its_export_act_alike_over_an_episode(from_goal, tmp_path):
    from_goal.policy.save(tmp_path / "policy.safetensors")
    (policy := load_policy(tmp_path / "policy.safetensors")).export_onnx(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    feed = {"state": np.zeros((20, policy.memory), np.float32)}

    def exported(rows, _):
        actions, feed["state"], _ = session.run(None, feed | {"observations": rows.astype("f")})
        return actions

    pd.testing.assert_frame_equal(
        plants.run(exported, 20, 7), played(from_goal.policy), atol=1e-4, check_dtype=False
    )


@pytest.mark.parametrize("history", ["auto", 2])
def test_a_handover_in_onnx_takes_the_real_command_from_the_first_columns(history, tmp_path):
    policy = learn(
        BARELY,
        goal=TRACK,
        system=SYSTEM | {"history": history},
        optimize=BARELY["optimize"] | {"selection": {"rule": "last"}},
    ).policy
    policy.export_onnx(tmp_path / "policy.onnx")
    session, rows = onnxruntime.InferenceSession(tmp_path / "policy.onnx"), np.float32([[2, 2]])
    state = np.zeros((1, policy.memory), np.float32)
    first, state, _ = session.run(None, {"observations": rows, "state": state})
    state[:, :1] = 10
    second, *_ = session.run(None, {"observations": rows, "state": state})
    policy.act(rows)
    assert second == pytest.approx(policy.act(rows, last_action=[[10]]), abs=1e-5)
    assert second > first + 0.1


def test_a_goal_run_is_refined_by_trials_of_its_own_policy(from_goal):
    trials = plants.run(plants.of_policy(from_goal.policy), 3, 9, gain=0.9)
    refined = from_goal.refine(trials, model_steps=20, iterations=5)
    assert refined.verdict.level == "trusted" and refined.metrics["refined"]["distance"] < 0.5
    assert not any("match no policy" in reason for reason in refined.verdict.reasons)


def test_the_experts_aim_is_stored_as_a_user_would_state_it(tmp_path):
    result = learn(BARELY, expert=SHOWN, output=tmp_path)
    stored = read_yaml(tmp_path / layout.GOAL)["goal"]
    assert list(stored) == ["track"] and stored["track"]["level"]["target"] == "level_target"
    assert learn(BARELY, goal=stored).metrics["aims"] == result.metrics["aims"]


def test_a_range_is_kept_against_the_set_point():
    table = played(learn(goal=TRACK | {"within": {"level": {"high": 2.0}}}).policy)
    late = table[table["step"] > 25]
    assert late["level [m]"].max() < 2.1 < 2.7 < late["level_target [m]"].max()


def test_a_function_is_a_goal():
    result = learn(goal={"function": lambda x: (x["level"] - 0.8 * x["level_target"]).abs()})
    table = played(result.policy).assign(**{"level_target [m]": lambda x: 0.8 * x.iloc[:, 1]})
    assert plants.late_error(table) < 0.08


@pytest.mark.parametrize("goal", [TRACK, {"from_expert": False}], ids=["aims", "likeness"])
def test_a_switch_stays_on_or_off_among_continuous_commands(goal):
    valve = np.random.default_rng(0).integers(2, size=len(LOGS)) * 5.0
    data = {"columns": COLUMNS["columns"] | {"actions": ["pump", "valve"]}}
    logs, shown = LOGS.assign(valve=valve), SHOWN.assign(valve=5.0)
    result = train(logs=logs, expert=shown, data=data, system=SYSTEM, goal=goal, **BARELY)
    commands = result.policy.act(LOGS.iloc[:400, :2].to_numpy())
    assert set(commands[:, 1]) <= {0, 5} and len(set(commands[:, 0])) > 100


def test_without_a_history_the_policy_keeps_no_integrals():
    assert (
        learn(BARELY, goal=TRACK, system=SYSTEM | {"history": 0}).policy.state_layout["policy"] == 0
    )


def test_discrete_actions_pursue_a_goal_too():
    logs = plants.run(lambda rows, draws: 8 * draws.integers(2, size=len(rows)), 60, 0)
    sizes = QUICK | {"optimize": {"iterations": 6, "imagination": {"episodes": 64, "steps": 12}}}
    result = learn(sizes, logs, {"inputs": "level_target"}, goal=TRACK)
    assert result.policy.choices == [0, 8]
    assert plants.late_error(played(result.policy)) < 0.5 * plants.late_error(logs)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        (
            {"track": {"height": 1}},
            r"goal.track names height, but the observations are level \[m\]",
        ),
        ({"track": {"level": "level"}}, "level cannot be its own set-point"),
        ({"track": {"level_target": 1}}, "level_target is in system.inputs"),
        ({"track": {"level*": 1}}, "must name one column"),
        ({"track": {"level": {"target": 1, "tolerance": 0}}}, "tolerance: should be greater"),
        ({"within": {"level": {}}}, "give low, high or both"),
        ({"function": lambda x: 1.0}, "returned float. It gets a dict of torch tensors"),
        ({"function": lambda x: x["depth"]}, "raised KeyError"),
        ({"effort": 1.0}, "give data.expert a path, or with MILO state a goal"),
    ],
)
def test_a_wrong_goal_is_refused_by_name(goal, message):
    with pytest.raises(UnderstudyError, match=message):
        learn(BARELY, goal=goal)


def test_the_option_takes_values_columns_and_tolerances():
    aims = goal_changes(["tilt=0", "level [m] = tank:level_target:0.01", "x=-1.5:2"])["goal.track"]
    assert aims == {
        "tilt": {"target": 0, "tolerance": None},
        "level [m]": {"target": "tank:level_target", "tolerance": 0.01},
        "x": {"target": -1.5, "tolerance": 2},
    }
    with pytest.raises(UnderstudyError, match="expected COLUMN=TARGET"):
        goal_changes(["tilt"])


def parked(runs, seed, speed, is_flagged=True):
    """A car drives to a bay at 0. A run ends when it is there, or at a wall at -0.5."""
    draws, tables = np.random.default_rng(seed), []
    for run in range(runs):
        place, rows = draws.uniform(2, 4), []
        while len(rows) < 60 and abs(place) > 0.05 and place > -0.5:
            rows.append((place, push := speed(place, draws)))
            place += 0.2 * push
        table = pd.DataFrame([*rows, (place, 0.0)], columns=["obs_place", "action"])
        ends = {"terminated": (table.index == len(rows)) & (len(rows) < 60)} if is_flagged else {}
        tables.append(table.assign(episode=run, **ends))
    return pd.concat(tables, ignore_index=True)


def test_endings_like_the_experts_are_successes_and_the_others_failures(tmp_path):
    logs = parked(80, 0, lambda x, draws: draws.normal(-0.6, 1.2))
    shown = parked(4, 1, lambda x, _: -min(2, 2 * x))
    result = train(logs=logs, expert=shown, output=tmp_path, **BARELY)
    assert result.metrics["aims"][0].startswith("brings `place` within")
    ((rule),) = Task.load(tmp_path / layout.TASK).healthy
    assert rule.low == pytest.approx(-0.5, abs=0.05) and rule.high == np.inf


def test_an_ending_that_the_expert_only_puts_off_is_no_goal():
    logs = parked(40, 0, lambda x, draws: draws.normal(-2, 0.5))
    shown = parked(4, 1, lambda x, _: -0.4)
    aims = train(logs=logs, expert=shown, **BARELY).metrics["aims"]
    assert not any(line.startswith("brings") for line in aims)


def test_a_target_beyond_all_recordings_is_not_to_be_tried():
    verdict = learn(BARELY, goal={"track": {"level": {"target": 5, "tolerance": 0.1}}}).verdict
    assert "No recording brings `level` to its target" in " ".join(verdict.reasons)
    results = {x["check"]: x["result"] for x in verdict.checks}
    assert results["Policy: remaining offset of level"] == "failed badly"


def test_an_operators_pause_teaches_no_waiting_but_waiting_for_a_cue_is_kept():
    def waiting(episode, cue):
        places = np.clip(0.2 * (np.arange(40) - 25), 0, 1)
        table = {"obs_place": places, "obs_cue": cue * (np.arange(40) >= 25)}
        return pd.DataFrame(table | {"action": np.diff(places, append=1), "episode": episode})

    pushes = np.random.default_rng(0).uniform(-0.2, 0.25, (20, 40))
    table = {"obs_place": (pushes.cumsum(1) - pushes).ravel(), "action": pushes.ravel()}
    logs = pd.DataFrame(table).assign(episode=lambda x: x.index // 40)
    logs.insert(1, "obs_cue", logs["episode"] % 2)
    paused, cued = (train(logs=logs, expert=waiting(0, x), **BARELY) for x in (0, 1))
    assert any("25 steps are left out" in x for x in paused.warnings)
    assert paused.metrics["aims"][0].endswith("of 1") and "40 expert pairs" in repr(cued)


def docked(controller, runs, seed):
    """A cart has to stop within 5 cm of 0, which ends its run."""
    draws, tables = np.random.default_rng(seed), []
    for run in range(runs):
        state, rows, act = np.array([draws.uniform(2, 4), 0.0]), [], controller()
        while len(rows) < 80 and not (is_there := (np.abs(state) < [0.05, 0.1]).all()):
            rows.append((*state, push := float(np.clip(act(state, draws), -2, 2).item())))
            state = state + 0.2 * np.array([state[1], push])
        table = pd.DataFrame([*rows, (*state, 0.0)], columns=["obs_place", "obs_speed", "action"])
        tables.append(table.assign(episode=run, terminated=(table.index == len(rows)) & is_there))
    return pd.concat(tables, ignore_index=True)


def test_it_goes_on_to_the_experts_ending_where_the_true_goal_is_smaller_than_the_guess():
    logs = docked(lambda: lambda x, draws: -0.3 * x[0] - 0.5 * x[1] + 0.6 * draws.normal(), 40, 0)
    shown = docked(lambda: lambda x, _: -1.5 * x[0] - 2.2 * x[1], 3, 1)
    result = train(logs=logs, expert=shown, **QUICK)
    own = docked(lambda: plants.of_policy(result.policy), 10, 2)
    assert result.verdict.delivered == "optimised" and own["terminated"].sum() == 10
    assert len(own) / 10 < 1.3 * len(shown) / 3


def test_a_failure_rule_from_short_files_is_never_silent(tmp_path):
    logs = parked(
        60, 0, lambda x, draws: -2.0 if 0.05 < x < 0.3 else draws.normal(-0.4, 1.2), False
    )
    logs = logs.groupby("episode").filter(lambda x: abs(x["obs_place"].iloc[-1]) > 0.05)
    result = train(logs=logs, goal={"track": {"place": 1}}, output=tmp_path, **BARELY)
    assert read_record(tmp_path / layout.DATA_SUMMARY)["termination"]["explained"] > 0.5
    assert any("place is below -0." in x and "system.healthy" in x for x in result.warnings)
