"""Each fault is planted in a tank's logs, which are clean without it."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline as understudy
from pipeline.api.fitting import run_until
from pipeline.core.files import read_record
from pipeline.core.task import Task
from pipeline.core.types import Transitions
from pipeline.datasets.store import read_batch
from pipeline.diagnosis.order import in_order
from pipeline.diagnosis.sensors import frozen_sensors
from pipeline.project import layout
from pipeline.runtime.driver.dvc_files import stage_bodies
from tests.offline import plants
from tests.offline.plants import LOGS, SHOWN
from tests.projects import ROOT
from tests.projects import understudy as command

LEVEL, TARGET, PUMP = "level [m]", "level_target [m]", "pump [V]"
TRACK = {"goal.track": {"level": "level_target"}}


def checked(logs, expert=None, **changes):
    """The warnings, the task and the training steps."""
    given = {"task": None, "data": plants.COLUMNS, "system": plants.SYSTEM, "data.offline": logs}
    with run_until(
        "prepare", given | {"data.expert": expert, "model_only": True} | changes
    ) as root:
        summary = read_record(root / layout.DATA_SUMMARY)
        text = "\n".join(
            x for role in ("offline", "expert") for x in summary.get(role, {}).get("warnings", ())
        )
        return (
            text,
            Task.load(root / layout.TASK),
            read_batch(root / layout.TRAIN, Transitions, "cpu"),
        )


def stopped(*data, **changes):
    with pytest.raises(understudy.UnderstudyError, match="would go wrong") as error:
        checked(*data, **{"model_only": False} | changes)
    return " ".join(str(error.value).split())


def after_action(table):
    return table.assign(**{LEVEL: table.groupby("episode")[LEVEL].shift(-1)}).dropna()


def test_clean_logs_pass_in_silence():
    assert checked(LOGS, plants.run(plants.logged, 3, 1))[0] == ""


@pytest.mark.parametrize(("listed", "inputs"), [([], ()), (["wanted"], (1,))])
def test_a_listed_set_point_is_not_predicted_whatever_its_name(listed, inputs):
    columns = {"observations": ["level", "wanted"], "actions": "pump", "set_points": listed}
    logs = LOGS.rename(columns={TARGET: "wanted [m]"})
    _, task, _ = checked(logs, data={"columns": columns}, system={})
    assert tuple(task.state_layout.inputs) == inputs


def test_a_frozen_sensor_is_named_by_file_and_time_and_its_rows_are_left_out(tmp_path, capsys):
    (tmp_path / "logs").mkdir()
    for number, run in LOGS[:400].groupby("episode"):
        run = run.drop(columns=["episode", "step"]).assign(**{"time [s]": 2 * run["step"]})
        if number == 3:
            run.loc[run["time [s]"].between(10, 58), LEVEL] = 0
        run.to_csv(tmp_path / "logs" / f"{number}.csv", index=False)
    names = "--observations", "level,level_target", "--actions", "pump"
    command(tmp_path, "check", "--logs", "logs", *names, "--track", "level=level_target")
    out, warnings = capsys.readouterr()
    assert "`level [m]` stands still" in warnings and "at 0 for 50 s, from 10 s into" in warnings
    assert "3.csv. A sensor froze, so those 25 rows are left out" in warnings
    assert "taken for set-points, and not predicted: `level_target [m]`" in warnings
    assert "Checked 364 logged steps" in out


@pytest.mark.parametrize(("creeps", "is_left_out"), [(True, False), (False, True)])
def test_a_machine_that_creeps_to_a_standstill_has_no_frozen_sensor(creeps, is_left_out):
    *levels, commands = np.random.default_rng(0).normal(size=(3, 1000))
    for level, rate in zip(levels, (0.5, 0.3), strict=True):
        level[700:] = 0.5 + creeps * rate ** np.arange(300)
    table = pd.DataFrame({"obs_left": levels[0], "obs_right": levels[1], "action": commands})
    (finding,), left_out = frozen_sensors(understudy.load_data(table), ())
    assert "`left`, `right` stand still" in finding.text and left_out.any() == is_left_out


def test_the_command_reads_a_projects_params_and_finds_the_expert_in_the_logs(tmp_path, capsys):
    pd.concat([LOGS.assign(mode=0), SHOWN.assign(mode=1, episode=SHOWN["episode"] + 99)]).to_csv(
        tmp_path / "logs.csv", index=False
    )
    data = plants.COLUMNS | {"offline": "logs.csv", "expert_where": "mode == 1"}
    (tmp_path / "params.yaml").write_text(json.dumps({"task": None, "data": data}))
    (tmp_path / "dvc.yaml").touch()
    command(tmp_path, "check", "--exclude", "episode == 99")
    runs = SHOWN["episode"].nunique() - 1
    assert f" and {runs * plants.STEPS} of an expert" in capsys.readouterr().out


def test_inspect_lists_the_names_until_some_are_chosen(tmp_path, capsys):
    LOGS.to_csv(tmp_path / "logs.csv", index=False)
    command(tmp_path, "inspect", "logs.csv")
    assert capsys.readouterr().out.startswith(f"logs.csv: the file has: {LEVEL}, {TARGET}, {PUMP}")
    for options, message in [
        (["--observations", "height"], "names height, but the file has"),
        (["--json"], "'observations' is missing"),
        (["--observations", "pump", "--actions", "level*", "--task", "hopper"], "has 11 and 3"),
    ]:
        with pytest.raises(SystemExit, match=message):
            command(tmp_path, "inspect", "logs.csv", *options)


def test_a_dead_sensor_stops_only_a_goal_that_needs_it():
    dead = LOGS.assign(**{LEVEL: 0.0})
    assert "`level [m]` reads 0 in every row" in stopped(dead, **TRACK)
    assert "constant, and are ignored: `level [m]` (0)" in checked(dead)[0]


def test_commands_that_sit_on_a_limit_or_never_move():
    wild = plants.run(lambda x, draws: draws.normal(13, 6, len(x)), 20, 0)
    assert "`pump [V]` sits on a limit in 7" in checked(wild)[0]
    assert "`pump [V]` is 4 in every row" in stopped(
        LOGS.assign(**{PUMP: 4.0}), **TRACK, **{"system.discrete": False}
    )


def test_a_fixed_law_stops_a_policy_but_not_a_model_or_a_run_with_an_expert():
    fixed = plants.run(lambda x, _: 4 + x[:, 1] - x[:, 0], 20, 0)
    assert "`pump [V]` is a function of the observations" in stopped(fixed, **TRACK)
    for found in (
        checked(fixed),
        checked(fixed, SHOWN, model_only=False),
        checked(fixed, **TRACK, model_only=False, check={"stop": False}),
    ):
        assert "is a function of the observations" in found[0]


def test_rounding_in_the_file_is_not_taken_for_a_dither():
    fixed = plants.run(lambda x, _: 4 + x[:, 1] - x[:, 0], 20, 0)
    coarse = fixed.assign(**{PUMP: (fixed[PUMP] * 25).round() / 25})
    assert "is a function of the observations" in checked(coarse, **TRACK, model_only=False)[0]


def test_a_dither_that_is_too_quick_for_the_system():
    dither = iter(np.diff(np.random.default_rng(0).normal(0, 0.1, (41, 20)), axis=0))
    quick = plants.run(lambda x, _: 2 * x[:, 1] + next(dither), 20, 0)
    assert "too quick to show a lasting effect" in checked(quick)[0]


def test_a_wrapping_column_becomes_an_angle_unless_the_user_forbids_it():
    logs = LOGS.assign(heading=(20 * np.arange(len(LOGS)) + 3 * LOGS[PUMP]) % 360)
    names = {"data.columns.observations": ["level", "level_target", "heading"]}
    text, task, _ = checked(logs, **names)
    assert "taken for angles: `heading`" in text and task.window.angles[0][:2] == (2, 360)
    assert not checked(logs, **names, check={"roles": False})[1].window.angles


def test_a_target_outside_the_logs_warns_and_an_absurd_one_stops():
    assert (
        "`level [m]` to be 4, and it was only" in checked(LOGS, **{"goal.track": {"level": 4}})[0]
    )
    assert "Is the target in the column's unit?" in stopped(LOGS, **{"goal.track": {"level": 200}})


@pytest.mark.parametrize(
    ("columns", "factor", "units"),
    [([LEVEL, TARGET], 1000, "mm and m"), ([PUMP], 0.01, "percent"), ([LEVEL], 3.281, "feet")],
)
def test_an_expert_in_other_units_stops(columns, factor, units):
    shown = SHOWN.copy()
    shown[columns] *= factor
    text = stopped(LOGS, shown, system={"inputs": "level_target"})
    assert f"`{columns[0]}` runs from" in text and units in text


def test_an_expert_that_only_goes_further_is_a_warning():
    far = SHOWN.copy()
    far[[LEVEL, TARGET, PUMP]] *= 2
    assert (
        "the expert is beyond the logs" in checked(LOGS, far, system={"inputs": "level_target"})[0]
    )


@pytest.mark.parametrize("shown", [SHOWN, after_action(SHOWN)], ids=["aligned", "shifted"])
def test_observations_after_their_action_are_realigned_if_the_expert_confirms_it(shown):
    text, _, steps = checked(after_action(LOGS), shown)
    assert "shifted by one row" in text and ("but not the expert's" in text) == (shown is SHOWN)
    law = 0.9 * steps.observations[:, 0] + 0.05 * steps.actions[:, 0]
    np.testing.assert_allclose(steps.next_observations[:, 0], law, atol=1e-5)


def test_without_an_expert_the_user_decides_on_the_shift():
    assert "set check.observed_after_action=true" in stopped(after_action(LOGS), **TRACK)
    assert len(checked(after_action(LOGS), check={"observed_after_action": True})[2]) == 57 * 38


@settings(max_examples=25)
@given(
    st.floats(0.5, 1),
    st.integers(0, 3),
    st.floats(0, 3),
    st.sampled_from([0, 0.01, 0.3]),
    st.sampled_from([0.02, 1]),
)
def test_rows_in_order_are_never_taken_for_shifted_or_frozen(pole, delay, gain, noise, dither):
    draws, level, queue, rows = np.random.default_rng(0), 0.0, [0.0] * delay, []
    for _ in range(600):
        seen = round(level + noise * draws.normal(), 2)
        queue.append(-gain * seen + dither * draws.normal())
        rows.append([seen, queue[-1]])
        level = pole * level + 0.1 * queue.pop(0) + 0.01 * draws.normal()
    logs = understudy.load_data(pd.DataFrame(rows, columns=["obs_level", "action"]))
    assert not in_order(logs, None, None)[0] and not frozen_sensors(logs, ())[1].any()


def test_fit_and_train_prepare_the_same_files_for_the_model():
    def prepared(changes):
        given = {"task": None, "data": plants.COLUMNS, "data.offline": LOGS}
        with run_until("prepare", given | changes) as root:
            deps = stage_bodies(ROOT / "dvc.yaml")["ensemble"]["deps"]
            return [(root / x).read_bytes() for x in deps]

    assert prepared(TRACK | {"model_only": True}) == prepared(TRACK)
