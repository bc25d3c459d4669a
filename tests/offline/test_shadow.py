"""Shadow mode, on a tank whose pump may have worn."""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from pipeline import UnderstudyError, train
from tests.offline import plants
from tests.projects import digests, understudy


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shadow")


@pytest.fixture(scope="module")
def result(folder):
    data = {"logs": plants.LOGS, "data": plants.COLUMNS | {"period": 2}, "system": plants.SYSTEM}
    sizes = plants.QUICK | {"baselines": plants.BARELY["baselines"]}
    goal = {"track": {"level": "level_target"}}
    with mock.patch("pipeline.methods.drawing.draw"):  # No test here looks at the run's charts.
        return train(**data, goal=goal, output=folder / "run", **sizes)


def own_runs(result, count, gain=1.0):
    return plants.run(plants.of_policy(result.policy), count, 4, gain)


def test_unseen_logs_are_measured_and_replayed_and_show_no_drift(result):
    found = result.evaluate(logs := plants.run(plants.logged, 5, 8))
    row, later = found.rows["mean_error_level"], logs[logs["step"] > 0]
    real = (later["level [m]"] - later["level_target [m]"]).abs().mean()
    assert row["recorded"] == pytest.approx(real, rel=1e-4)
    assert row["replayed"] == pytest.approx(real, rel=0.1) and row["high"] < real
    assert found.drift.level == "not drifted" and "would likely have done better" in str(found)
    assert found.own_share == 0 and found.differing_share > 0.5


def test_a_worn_pump_is_drift_even_if_it_is_recent_and_few_steps_tell_nothing(result):
    clean = result.evaluate(own_runs(result, 3))
    assert (clean.drift.level, clean.own_share, clean.differences) == ("not drifted", 1, [])
    worn = result.evaluate(own_runs(result, 3, gain=0.8))
    assert (worn.drift.level, worn.drift.gain) == ("drifted", 0.8)
    recent = result.evaluate([own_runs(result, 30), own_runs(result, 8, gain=0.8)]).drift
    assert recent.level == "drifted" and "last quarter" in recent.reasons[-1]
    assert result.evaluate(own_runs(result, 1, gain=0.8)[:3]).drift.level == "not known"


def test_the_command_names_the_file_and_the_time_of_an_override(result, folder, tmp_path, capsys):
    (recorded := tmp_path / "recorded").mkdir()
    for number, table in own_runs(result, 2).groupby("episode"):
        steps = table.pop("step").to_numpy()
        table = table.drop(columns="episode").assign(**{"time [s]": 2.0 * steps})
        if number:
            table["pump [V]"] += np.where((steps >= 25) & (steps < 30), 3, 0)
            table["time [s]"] += np.where(steps >= 15, 1000, 0)  # The logger paused.
        table.to_csv(recorded / f"<i>{number}.csv", index=False)
    stored = digests(folder, "run/**/*")
    understudy(tmp_path, "evaluate", "recorded", "--run", str(folder / "run"))
    report = tmp_path / "reports/evaluate"
    first = json.loads((report / "evaluation.json").read_text())["differences"][0]
    assert (Path(first["file"]).name, first["start"], first["end"]) == ("<i>1.csv", 1050, 1060)
    assert first["recorded"] > first["policy"] + 1 and first["command"] == "pump [V]"
    assert "recorded/<i>1.csv" in capsys.readouterr().out
    page = (report / "report.html").read_text()
    assert "&lt;i&gt;1.csv" in page and "<i>" not in page and "1,050" in page
    assert digests(folder, "run/**/*") == stored


def test_episodes_of_one_table_are_numbered_and_commands_are_needed(result):
    table = own_runs(result, 3)
    table.loc[(table["episode"] == 1) & table["step"].between(10, 19), "pump [V]"] = 0
    first = result.evaluate(table).differences[0]
    assert (first["file"], first["start"]) == ("the data, episode 2 of 3", 20)
    with pytest.raises(UnderstudyError, match="recordings: 'actions' is missing"):
        result.evaluate(table.drop(columns="pump [V]"))
