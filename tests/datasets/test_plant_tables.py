"""Plants' tables: their clocks, their bad cells, their units, and their folders."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import UnderstudyError, load_data, train
from pipeline.api.data import read
from pipeline.datasets.config import DataConfig
from pipeline.datasets.timing.period import on_period_of
from tests.toy import pairs, warned

ROWS = np.arange(100)
NAMED = {"observations": "level", "actions": "valve"}
NIGHT = pd.Timestamp("2025-02-03 23:30") + pd.to_timedelta(ROWS, "min")
HOURS = pd.Timestamp("2025-02-01") + pd.to_timedelta(ROWS, "h")


def plant(**columns):
    """The level counts the rows, so a wrong row shows."""
    return pd.DataFrame({"level": ROWS + 0.25, "valve": np.sin(ROWS)} | columns)


def saved(frame, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, index=False, **options)
    return path


@pytest.mark.parametrize(
    ("clock", "period"),
    [
        ({"time": (45_700 + ROWS / 1440).round(8)}, 60),
        ({"time": 739_650 + ROWS / 86_400}, 1),
        ({"time": 45_700 + ROWS / 50}, 0.02),
        ({"Time [hr]": ROWS / 4}, 900),
        ({"Time (mins)": ROWS}, 60),
        ({"time [d]": ROWS / 24}, 3600),
        ({"TimeUS": 9 * 10**6 + 2500 * ROWS}, 0.0025),
        ({"timestamp": 1_200_000_000 + 4000 * ROWS}, 0.004),
        ({"timestamp": 1_700_000_000 + 3600 * ROWS}, 3600),
        ({"time": HOURS.strftime("%m/%d/%Y %H:%M")}, 3600),
        ({"time": HOURS.strftime("%d/%m/%Y %H:%M")}, 3600),
        ({"time": HOURS.strftime("%m/%d/%y %I:%M:%S %p")}, 3600),
        ({"time": NIGHT.strftime("%d.%m.%y %H:%M:%S")}, 60),
        ({"time": NIGHT.strftime("%d-%b-%y %H:%M:%S")}, 60),
        ({"time": NIGHT.strftime("%b %d, %Y %I:%M %p")}, 60),
        ({"time": NIGHT.strftime("%I:%M:%S %p")}, 60),
        ({"Date": NIGHT.strftime("%d/%m/%Y"), "Time": NIGHT.strftime("%H:%M")}, 60),
        ({"time": [f"{x}:00:00" for x in ROWS]}, 3600),
        ({"time": [f"{(58 + x // 20) % 60}:{x % 20 * 3:02}.0" for x in ROWS]}, 3),
        ({"date": pd.date_range("2025-01-01", periods=100).strftime("%m/%d/%Y")}, 86_400),
        ({"time": ROWS / 2, "T": 80 - ROWS / 7}, 0.5),
        ({"time": ROWS / 2, "Step": ROWS // 10 % 3}, 0.5),
        ({"T [°C]": np.cos(ROWS), "Step": np.round(9 * np.cos(ROWS / 3))}, None),
        ({"t": 20 + np.sin(ROWS / 5)}, None),
        ({"millis": 20 * ROWS}, 0.02),
        ({"time": NIGHT.strftime("%Y%m%d%H%M%S")}, 60),
        ({"timestamp": 10**7 + 4000 * ROWS, "timestamp_sample": ROWS}, 0.004),
        ({"T": 80 - ROWS / 4}, None),
    ],
    ids=lambda x: str([(k, v[1]) for k, v in x.items()]) if isinstance(x, dict) else "",
)
def test_a_clock_gives_its_true_period_and_keeps_the_order(clock, period, tmp_path):
    episodes = load_data(saved(plant(**clock), tmp_path / "log.csv"), NAMED)
    assert (episodes.period, episodes.lengths.tolist()) == (period, [100])
    assert episodes.observations[:, 0].tolist() == (ROWS + 0.25).tolist()


@pytest.mark.parametrize(
    ("stamps", "unit", "period"),
    [
        (20_000_000 + 4000 * ROWS, "us", 0.004),
        (50 * ROWS, "ms", 0.05),
        (45_700 + ROWS / 8, "d", 10_800),
        ([f"{10 + x // 60}:{x % 60:02}" for x in ROWS], "min", 60),
        ([f"{10 + x // 60}:{x % 60:02}" for x in ROWS], "s", 1),
    ],
)
def test_a_clock_with_two_readings_is_refused_until_its_unit_is_given(stamps, unit, period):
    with pytest.raises(UnderstudyError, match=r"data\.columns\.time_unit"):
        load_data(plant(time=stamps), NAMED)
    assert load_data(plant(time=stamps), NAMED | {"time_unit": unit}).period == period


def test_a_stated_unit_wins_and_an_index_is_a_clock(tmp_path):
    assert load_data(plant(**{"time [s]": ROWS}), NAMED | {"time_unit": "ms"}).period == 1
    (frame := plant().set_index(NIGHT)).to_parquet(tmp_path / "log.parquet")
    assert load_data(frame, NAMED).period == load_data(tmp_path, NAMED).period == 60


def test_neither_a_stray_file_nor_the_expert_slows_everything_down():
    fast, slow = plant(time=ROWS / 10), plant(**{"time [s]": ROWS * 5})
    logs = load_data([fast, slow, fast, fast], NAMED)
    assert (logs.period, len(logs)) == (0.1, 300) and warned(logs, "table 1 is left out")
    with pytest.raises(UnderstudyError, match=r"expert every 5 s.*data\.period"):
        read(fast, DataConfig(columns=NAMED), at_least=5.0)
    expert = read(slow, DataConfig(columns=NAMED, period=0.1), is_expert=True)
    assert not on_period_of(expert, logs).has_successor.any()


@given(
    st.sets(st.integers(0, 99), min_size=1, max_size=29),
    st.sampled_from(["", "Bad Input", "No", "-9999", "#N/A", "1e39", "nan"]),
    st.sampled_from(["level", "valve"]),
)
def test_bad_cells_are_cut_out_and_counted(tmp_path, bad, cell, column):
    frame = plant(time=NIGHT).astype({column: str})
    frame.loc[list(bad), column] = cell
    episodes = load_data(saved(frame, tmp_path / "log.csv"), NAMED)
    assert pairs(episodes) == [[x + 0.25, x + 1.25] for x in range(99) if not {x, x + 1} & bad]
    assert warned(episodes, f"{len(bad)} of 100 rows are left out")


def test_little_left_is_refused_and_true_extremes_are_kept():
    with pytest.raises(UnderstudyError, match=r"row 5, column 'valve' is blank. Only 5 of its 100"):
        load_data(plant(time=ROWS / 2, valve=np.where(ROWS < 5, 0.5, np.nan)), NAMED)
    off = np.where(ROWS < 20, 0, 1500 + np.sin(ROWS))
    pulses = np.where(ROWS % 10, np.sin(ROWS) / 99, 8)
    assert len(load_data(plant(level=off, valve=pulses), NAMED)) == 100
    assert len(load_data(plant(level=np.where(ROWS < 9, -127, 20 + np.sin(ROWS))), NAMED)) == 91
    assert len(load_data(plant(level=np.where(ROWS < 9, 9999, 700 + 30 * ROWS)), NAMED)) == 91


def test_points_between_thousands(tmp_path):
    def load(speeds, **settings):
        frame = plant(level=[f"{x:,}".replace(",", ".") for x in speeds], valve=ROWS)
        path = saved(frame, tmp_path / "log.csv", sep=";")
        return load_data(path, NAMED | settings).observations[:, 0].tolist()

    assert load(900 + 10 * ROWS) == (900 + 10 * ROWS).tolist()
    with pytest.raises(UnderstudyError, match=r"1\.100 may stand.*data\.columns\.decimal"):
        load(1100 + ROWS)
    assert load(1100 + ROWS, decimal=",") == (1100 + ROWS).tolist()


def test_units_are_converted_or_refused():
    def run(level, valve, factors=(1, 1)):
        return (plant() * factors).set_axis([level, valve], axis=1)

    for names, metric, other in (
        (NAMED, ("level [m]", "valve [N]"), ("level (mm)", "valve [kN]")),
        ({}, ("obs [m]", "action [N]"), ("obs [mm]", "action [kN]")),
        ({"observations": "l*", "actions": "v*"}, ("l_m", "v_N"), ("l_mm", "v_kN")),
    ):
        both = load_data([run(*metric), run(*other, (1000, 0.001))], names)
        np.testing.assert_allclose(*np.split(np.c_[both.observations, both.actions], 2), 1e-6)
    with pytest.raises(UnderstudyError, match="table 0: its level has no unit"):
        load_data([run(x, "valve") for x in ("level", "level [m]", "level [mm]")], NAMED)
    with pytest.raises(UnderstudyError, match=r"is in Hz, but .* in rpm"):
        load_data([run(x, "valve") for x in ("level [rpm]", "level [Hz]")], NAMED)
    assert load_data(run("level [1]", "valve"), NAMED).widths == (1, 1)


def test_every_run_in_a_folder_is_read_and_nothing_else(tmp_path):
    for name in ("a.csv", "b.txt", "c.dat", "march/d.CSV"):
        saved(plant(time=NIGHT), tmp_path / name)
    (tmp_path / "notes.txt").write_text("The pump was replaced.\n")
    (tmp_path / "optimised.onnx").write_bytes(b"\x08\x09")
    with pd.ExcelWriter(tmp_path / "e.xlsx") as book:
        for sheet in ("run", "old", "Summary"):
            plant(time=pd.to_timedelta(ROWS, "min").astype(str)).to_excel(book, sheet_name=sheet)
        plant()[:4].to_excel(book, sheet_name="extremes")
    (book := openpyxl.load_workbook(tmp_path / "e.xlsx"))["old"].sheet_state = "hidden"
    book.save(tmp_path / "e.xlsx")
    episodes = load_data(tmp_path, NAMED)
    assert episodes.lengths.tolist() == [100] * 5
    assert warned(episodes, "notes.txt is left out") and warned(episodes, "'old' (hidden)")
    assert not warned(episodes, "onnx")


@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad - Comm"), (192, 24), (0, 2**31)])
def test_a_historians_tags(good, bad, tmp_path):
    rows = plant(time=NIGHT).melt("time", var_name="Tag").assign(Quality=good)
    rows.loc[40:49, ["value", "Quality"]] = 0, bad
    changes = {"time": NIGHT[[0, 30, 60]], "Tag": "LIC.SP", "value": [5, 6, 7], "Quality": good}
    modes = {"time": NIGHT[[0, 80]], "Tag": "LIC.MODE", "value": ["AUTO", "MAN"], "Quality": good}
    rows = pd.concat([rows, pd.DataFrame(changes), pd.DataFrame(modes)]).sort_values("time")
    path, names = saved(rows, tmp_path / "log.csv"), NAMED | {"observations": ["level", "LIC.SP"]}
    episodes, kept = load_data(path, names), np.r_[:40, 50:100]
    assert (episodes.period, episodes.lengths.tolist()) == (60, [40, 50])
    assert warned(episodes, "10 of 100 rows are left out, since 'level'")
    expected = np.c_[kept + 0.25, 5 + (kept // 30).clip(max=2), np.sin(kept)]
    np.testing.assert_allclose(np.c_[episodes.observations, episodes.actions], expected, atol=1e-6)
    assert load_data(path, names, where='LIC.MODE == "man"').observations[0, 0] == 80.25


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"level": "value", "valve": "Value [%]"}, NAMED),
        ({"tank": "level", "pump": "valve"}, NAMED),
        ({"state": "level", "action": "valve"}, {}),
        (
            {"log_7_vehicle_rates_0": "xyz[0]", "log_7_controls_0": "control[0]"},
            {"observations": "vehicle_rates/xyz", "actions": "controls.control[0]"},
        ),
    ],
)
def test_a_folder_with_a_file_for_each_signal(files, names, tmp_path):
    for run in ("monday", "tuesday"):
        for (stem, title), column, rows in zip(
            files.items(), plant(), (slice(100), slice(10, 100, 2)), strict=True
        ):
            frame = pd.DataFrame({"time": NIGHT, title: plant()[column]})[rows]
            saved(frame, tmp_path / run / f"{stem}.csv")
    episodes = load_data(tmp_path, names)
    assert (episodes.period, episodes.lengths.tolist()) == (120, [45, 45])
    np.testing.assert_allclose(episodes.observations[:45, 0], ROWS[10::2] + 0.25, atol=1e-4)
    np.testing.assert_allclose(episodes.actions[:45, 0], np.sin(ROWS[10::2]), atol=1e-6)


def test_a_file_for_each_tag_has_a_quality_too(tmp_path):
    for tag, values in plant().items():
        quality = np.where((ROWS < 7) & (tag == "level"), "Bad", "Good")
        rows = {"Timestamp": NIGHT, "Tag": tag, "Value": values, "Quality": quality}
        saved(pd.DataFrame(rows), tmp_path / f"{tag}.csv")
    assert load_data(tmp_path, NAMED).observations.tolist() == (ROWS[7:, None] + 0.25).tolist()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"observations": ["level", "flwo"]}, r"0\.csv: .* names flwo, but the file has: .*flow"),
        ({"actions": "vlave"}, "No file has vlave"),
    ],
)
def test_a_misspelt_column_is_named_in_a_folder_of_runs(tmp_path, names, message):
    for run in range(3):
        saved(plant(time=ROWS, flow=np.cos(ROWS + run)), tmp_path / f"{run}.csv")
    with pytest.raises(UnderstudyError, match=message):
        train(logs=tmp_path, goal={"track": {"level": 3}}, data={"columns": NAMED | names})


def test_sources_have_names_of_their_own_and_open_loop_tests_need_no_set_point(tmp_path):
    saved(plant().set_axis(["y", "u"], axis=1), tmp_path / "bump/1.csv")
    saved(plant(u=ROWS // 50 + 3.5), tmp_path / "closed/1.csv")
    names = {"observations": ["wanted", "level"], "actions": "valve", "set_points": ["wanted"]}
    rename = {"y": "level", "bump": {"u": "valve"}, "closed": {"u": "wanted"}}
    episodes = load_data(tmp_path, names | {"rename": rename})
    assert list(episodes.observation_parts) == ["wanted", "level"] and warned(episodes, "open-loop")
    np.testing.assert_array_equal(*np.split(np.c_[episodes.observations, episodes.actions], 2))
    assert episodes.is_open_loop.tolist() == [True] * 100 + [False] * 100
    with pytest.raises(UnderstudyError, match="names wanted, but the file has"):
        load_data(tmp_path, names | {"rename": rename, "set_points": []})
    with pytest.raises(UnderstudyError, match="names level_sp, which no file has"):
        load_data(plant(), NAMED | {"observations": ["level", "level_sp"]})
    with pytest.raises(UnderstudyError, match="Choose the shared ones"):
        load_data([plant(), plant(to_goal=-ROWS)], NAMED | {"observations": ["level", "to_goal"]})


MODES = {
    "late": ROWS >= 90,
    "time": NIGHT,
    "mode": np.where(ROWS // 20 % 2, "Manual", "auto"),
    "fault code": ROWS % 50,
}


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ('mode == "manual"', np.r_[20:40, 60:80]),
        ('mode not in ["auto", "off"] and not level > 30', np.r_[20:30]),
        ("10 <= `fault code` < 15 or level < -1", np.r_[10:15, 60:65]),
        ('"2025-02-04 00:00" <= time < "2025-02-04 00:10"', np.r_[30:40]),
        ("late and late == true", np.r_[90:100]),
        ('time >= "23:50"', np.r_[20:30]),
        ('file == "log.csv" and time < 600', np.r_[:10]),
    ],
)
def test_a_condition_chooses_stretches(condition, rows, tmp_path):
    path = saved(plant(**MODES), tmp_path / "log.csv")
    for key, kept in (("where", set(rows)), ("exclude", set(ROWS) - set(rows))):
        episodes = load_data(path, NAMED, **{key: condition})
        assert pairs(episodes) == [[x + 0.25, x + 1.25] for x in ROWS if {x, x + 1} <= kept]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("open('ran', 'w')", "is no column"),
        ("level.__class__ == 1", "no column level.__class__"),
        ("level > 9 ** 9 ** 9", "is no column"),
        ("mode = 1", "is no condition"),
        ("not " * 99 + "level", "nested deeper"),
        ("mode == manual", "no column manual. Text to compare with needs quotes"),
        ("mode > 3", "mode holds Manual, auto"),
        ('mode == "hand"', "no row is left by data.expert_where"),
    ],
    ids=lambda x: x[:20],
)
def test_a_condition_is_only_data(condition, message):
    with pytest.raises(UnderstudyError, match=message):
        load_data(plant(**MODES), NAMED, where=condition)


def test_a_condition_reads_each_episodes_own_arrays_and_needs_one_value_in_a_row():
    steps = {"obs": np.c_[ROWS, -ROWS], "action": np.sin(ROWS), "mode": ROWS // 60}
    assert load_data([steps, steps], where="mode == 1").lengths.tolist() == [40, 40]
    with pytest.raises(UnderstudyError, match="obs has several values in a row"):
        load_data(steps, exclude="obs > 1")


def test_training_takes_the_marked_rows_as_the_expert_and_all_as_the_logs(monkeypatch):
    def stop(_, inputs, *__):
        raise UnderstudyError({role: len(x) for role, x in inputs.in_memory.items()})

    monkeypatch.setattr("pipeline.api.recipes.run_stages", stop)
    data = {"columns": NAMED, "expert_where": 'mode == "manual"', "exclude": "level > 70"}
    with pytest.raises(UnderstudyError, match="'expert': 30, 'offline': 70"):
        train(logs=plant(**MODES), data=data)


def test_the_expert_is_in_the_logs_and_dates_in_doubt_are_refused():
    config = DataConfig(offline="logs", expert_where='time > "2025-02-03 23:39"', columns=NAMED)
    assert config.expert == "logs" and len(read(plant(**MODES), config)) == 100
    frame = plant(time=NIGHT.strftime("%d/%m/%Y %H:%M"))[:30]
    with pytest.raises(UnderstudyError, match=r"data\.columns\.day_first"):
        read(frame, config, is_expert=True)
    assert len(load_data(frame, NAMED | {"day_first": True}, where=config.expert_where)) == 20
