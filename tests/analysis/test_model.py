"""The model of a tank whose law is known: level' = 0.9 level + 0.05 pump."""

import html
import shutil
import sys
from dataclasses import replace

import control
import fmpy
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

import pipeline as understudy
from pipeline import UnderstudyError
from pipeline.core.extras import import_installed
from tests.manual import python_blocks
from tests.offline import plants
from tests.projects import understudy as command

LEVEL, TARGET, PUMP = "level [m]", "level_target [m]", "pump [V]"
GOAL = {"track": {"level": {"target": "level_target", "tolerance": 0.1}}}
GIVEN = {"data": plants.COLUMNS | {"period": 2.0}, "system": plants.SYSTEM}
RUN = plants.run(plants.logged, 1, 7).set_axis(range(100, 140))


@pytest.fixture(scope="module")
def result():
    return understudy.train(logs=plants.LOGS, goal=GOAL, **GIVEN, **plants.BARELY)


@pytest.fixture(scope="module")
def model(result):
    return result.model


def proportional(seen):
    return 2 * seen["level_target"] + 6 * (seen["level_target"] - seen["level"])


def integrating(seen, memory):
    memory["sum"] = memory.get("sum", 4.0) + seen["level_target"] - seen["level"]
    return {"pump": proportional(seen) + memory["sum"] - 4}


def test_a_free_run_reads_only_the_warm_up_and_keeps_the_tables_index(model):
    blank = RUN.assign(**{LEVEL: RUN[LEVEL].where(RUN["step"] < 3)})
    found = model.simulate(blank.iloc[:, ::-1], warm_up=3)
    pd.testing.assert_frame_equal(found, RUN[[LEVEL, TARGET]], atol=1e-3)
    stronger = model.simulate(RUN.assign(**{PUMP: RUN[PUMP] + 1}), warm_up=1)
    assert (stronger[LEVEL] - RUN[LEVEL]).iloc[-1] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (RUN.drop(columns=PUMP), {}, r"the table needs one column 'pump \[V\]'"),
        (RUN.assign(**{PUMP: RUN[PUMP].where(RUN.index != 120)}), {}, r"pump \[V\] at index 120"),
        (RUN.assign(**{PUMP: "off"}), {}, "commands must be numbers"),
        (RUN.assign(time=RUN["step"]), {}, "rows are 1 s apart, and the model's steps take 2 s"),
        (RUN.assign(time_ms=500 * RUN["step"]), {}, "rows are 0.5 s apart"),
        (RUN, {"warm_up": 40}, "warm_up: must be from 1 to 39"),
        (RUN, {"band": 90}, "band: must be between 0 and 1"),
    ],
)
def test_a_table_that_would_mislead_is_refused(model, table, options, message):
    with pytest.raises(UnderstudyError, match=message):
        model.simulate(table, **options)


def test_a_saved_model_still_tells_open_loop_tests_from_the_controllers_runs(model, tmp_path):
    plant = model._plant
    replace(plant, problem=replace(plant.problem, closed_loop_steps=78)).save(
        file := tmp_path / "m"
    )
    assert len(understudy.load_model(file)._plant.problem.controlled) == 78


def test_a_saved_model_and_its_onnx_step_run_alike(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    expected = model.simulate(RUN, warm_up=1)
    pd.testing.assert_frame_equal(understudy.load_model(tmp_path).simulate(RUN, 1), expected)
    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    seen = expected[:1].to_numpy(np.float32)
    state = np.zeros((1, session.get_inputs()[2].shape[1]), np.float32)
    for pump in RUN[[PUMP]].to_numpy(np.float32)[:-1, None]:
        seen, state = session.run(None, {"observations": seen, "actions": pump, "state": state})
    np.testing.assert_allclose(seen, expected[-1:], atol=1e-4)


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_its_fmu_follows_a_step_as_simulate_does(model, tmp_path):
    model.export_fmu(path := tmp_path / "tank.fmu")
    starts = {"start_level": 1.0, "command_pump": 6.0, "in_level_target": 2.0}
    found = fmpy.simulate_fmu(path, stop_time=20, output_interval=2, start_values=starts)
    step = pd.DataFrame({LEVEL: [1.0] * 11, TARGET: 2.0, PUMP: 6.0})
    np.testing.assert_allclose(found["out_level"], model.simulate(step, 1)[LEVEL], atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_its_environment_passes_gymnasiums_check_and_rewards_the_aims(model):
    check_env(env := model.as_env(), skip_render_check=True)

    def total(controller):
        seen, rewards, is_over = env.reset(seed=0)[0], [], False
        while not is_over:
            seen, reward, _, is_over, _ = env.step(controller(seen[None], None))
            rewards.append(reward)
        assert len(rewards) == plants.STEPS
        return sum(rewards)

    assert total(lambda *_: np.zeros(1)) < 5 * total(plants.expert) < 0


def test_its_linearisation_is_the_tanks_law(model):
    point = model.operating_point({"level": 2.5})
    assert point.to_dict() == pytest.approx({LEVEL: 2.5, TARGET: 2.5, PUMP: 5}, abs=0.01)
    system = model.linearize({"level": 2.5})
    assert (system.dt, system.input_labels) == (2, ["pump", "level_target"])
    assert system.poles() == pytest.approx([0.9], abs=1e-3)
    assert system.dcgain()[0] == pytest.approx([0.5, 0], abs=0.01)


@pytest.mark.filterwarnings("ignore:.*encountered in divide")
def test_margins_are_those_of_the_closed_form(model):
    z = control.tf([1, 0], 1, 2)
    _, phase, _, crossing = control.margin((6 + z / (z - 1)) * 0.05 / (z - 0.9))
    found = model.margins(integrating, {"level": 2}).loc[PUMP]
    assert found["stable"] and found["lowest gain"] == 0
    assert found["highest gain"] == pytest.approx(1.9 / (6.5 * 0.05), rel=0.01)
    assert found["phase [deg]"] == pytest.approx(phase, rel=0.01)
    assert found["delay [s]"] == pytest.approx(np.radians(phase) / crossing, rel=0.01)
    too_strong = model.margins(lambda x: 4 + 60 * (2 - x["level"]), {"level": 2})
    assert not too_strong["stable"].any()


def test_a_users_controller_is_scored_beside_the_policy(result, model):
    table = model.compare({"Mine": proportional, "Policy": result.policy})
    row, card = table.loc["level: mean error [m]"], result.scorecard.rows["mean_error_level"]
    assert row["Policy"] == pytest.approx(card["policy"])
    real = plants.run(plants.expert, 60, 0).query("step > 0")
    assert row["Mine"] == pytest.approx((real[LEVEL] - real[TARGET]).abs().mean(), rel=0.25)
    assert model.margins(result.policy)["stable"].all()


def test_a_controller_that_breaks_the_contract_is_told_how(model):
    calls = iter(range(100))
    for controller, message in [
        (lambda seen: seen["height"], "raised KeyError"),
        (lambda seen: [1, 2], "must return 1 finite number"),
        (lambda seen: next(calls) / 10, "Keep its state in the dict"),
    ]:
        with pytest.raises(UnderstudyError, match=message):
            model.scorecard(controller)


def test_the_manuals_examples_run(result, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RUN.to_csv("monday.csv")
    names = {"model": model, "result": result}
    for block in python_blocks("docs/how-to/model.md")[1:]:
        exec(block, names)
    assert names["margins"]["stable"].all()


def test_an_experiment_keeps_to_its_size(model, tmp_path):
    model.save(file := tmp_path / "model.safetensors")
    command(tmp_path, "experiment", "--model", str(file), "--size", "pump=0.8", "--rows", "300")
    offsets = pd.read_csv(tmp_path / "experiment.csv", index_col="time [s]")[f"offset of {PUMP}"]
    assert list(offsets.index[-2:]) == [596, 598] and 0 < offsets.abs().max() <= 0.8
    with pytest.raises(UnderstudyError, match=r"size names valve, but the commands are pump"):
        model.experiment(size={"valve": 1})


def test_an_experiment_is_as_slow_as_the_plant_and_keeps_clear_of_a_limit():
    """The logs rest near 1, and their slow level hardly feels quick offsets."""

    def proposed(**goal):
        logs = plants.run(lambda x, draws: 2 + draws.normal(0, 0.2, len(x)), 20, 0)
        logs = logs.query("step > 15").assign(**{TARGET: 1.5})
        sizes = {"ensemble": plants.BARELY["ensemble"], "goal": GOAL | goal}
        fitted = understudy.fit_model(logs=logs, **GIVEN, **sizes)
        return fitted.experiment(size=1, rows=400).offsets[PUMP]

    free, limited = proposed(), proposed(within={"level": {"low": 0.9}})
    assert free.rolling(20).mean().std() > 0.4  # White noise would give 0.22.
    assert free.rolling(20).mean().min() < -0.5 < limited.rolling(20).mean().min()


def test_an_experiment_carries_a_spring_far_beyond_its_logs_towards_its_goal():
    """The logs stay within 0.02, and without a goal an experiment would stay within 0.06."""
    spring, draws = control.c2d(control.tf(1, [1, 0.3, 1]), np.pi / 20), np.random.default_rng(0)

    def positions(forces):
        return control.forced_response(spring, U=forces).outputs

    logs = [
        pd.DataFrame({"obs": positions(x), "action": x}) for x in draws.normal(0, 0.01, (8, 150))
    ]
    system = {"action_low": -1, "action_high": 1, "history": 1}
    given = {"goal": {"track": {0: 0.3}}, "ensemble": plants.BARELY["ensemble"], "system": system}
    offsets = understudy.fit_model(logs=logs, **given).experiment(0.1, 600).offsets.iloc[:, 0]
    assert positions(offsets.to_numpy()).max() > 0.15


def test_a_hidden_state_and_a_wrapping_angle_with_a_calibrated_band(tmp_path):
    """A wheel whose speed is not logged, with noise that no model can predict."""

    def wheel(runs, seed):
        draws, tables = np.random.default_rng(seed), []
        for _ in range(runs):
            torques = np.repeat(draws.uniform(-1, 1, 12), 5)
            speeds = control.forced_response(control.tf(0.1, [1, -0.8], 1), U=torques).outputs
            angles = draws.uniform(-3, 3) + np.cumsum(speeds + draws.normal(0, 0.01, 60))
            tables.append(pd.DataFrame({name: np.angle(np.exp(1j * angles)), "torque": torques}))
        return tables

    name = "<b>$angle$"
    columns = {"observations": [name], "actions": "torque"}
    given = {"data": {"columns": columns, "holdout": 0.4}, "system": {"history": 2}}
    fitted = understudy.fit_model(logs=wheel(40, 0), **given, ensemble=plants.BARELY["ensemble"])
    tested = [(x[name][35:], fitted.simulate(x[35:], 5, band=0.8)) for x in wheel(10, 1)]
    assert max((found[name] - real).abs().max() for real, found in tested) < 1
    inside = [real.between(x[f"{name} low"], x[f"{name} high"])[5:] for real, x in tested]
    assert 0.6 < np.mean(inside) < 0.97
    fitted.write_page(tmp_path / "model.html")
    page = (tmp_path / "model.html").read_text()
    assert html.escape(name) in page and name not in page and page.count("<img") == 2


def test_a_script_with_the_name_of_a_package_is_not_run_in_its_place(tmp_path, monkeypatch):
    (tmp_path / "six.py").write_text("raise SystemExit('the machine has moved')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "six", raising=False)
    assert import_installed("six").PY3 and sys.path[0] == str(tmp_path)
