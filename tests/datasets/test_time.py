"""Clocks, gaps and periods. The observation is the true time, so a wrong row shows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import UnderstudyError, load_data
from pipeline.datasets.timing.period import on_period_of
from tests.toy import pairs, warned

SECONDS = 0.05 * np.arange(40)
START = pd.Timestamp("2026-12-12 23:59:59")
DATES = START + pd.to_timedelta(50 * np.arange(40), "ms")


def table(seconds=SECONDS, **clock):
    steps = np.arange(len(seconds))
    return pd.DataFrame((clock or {"time": seconds}) | {"obs": seconds, "action": steps + 0.5})


def saved(frame, folder, name="log.csv", **options):
    (path := folder / name).parent.mkdir(exist_ok=True)
    frame.to_csv(path, index=False, **options)
    return path


@pytest.mark.parametrize(
    "clock",
    [
        {"Time (s)": SECONDS + 7},
        {"t": SECONDS},
        {"t [ms]": 50 * np.arange(40)},
        {"time_us": 50_000 * np.arange(40)},
        {"timestamp": 1_790_000_000.5 + SECONDS},
        {"timestamp": 1_790_000_000_000 + 50 * np.arange(40)},
        {"%time": 1_790_000_000_000_000_001 + 50_000_000 * np.arange(40)},
        {"timestamp": DATES},
        {"datetime": [x.isoformat() + "+02:00" for x in DATES]},
        {"time": (DATES - pd.Timedelta("1h")).strftime("%H:%M:%S.%f")},
        {"time": DATES.strftime("%d.%m.%Y %H:%M:%S,%f")},
    ],
    ids=lambda x: f"{next(iter(x))}={list(*x.values())[1]}",
)
def test_every_kind_of_clock_gives_the_period(clock, tmp_path):
    frame = table(**clock)
    frame.to_parquet(tmp_path / "log.parquet")
    for source in (frame, saved(frame, tmp_path), tmp_path / "log.parquet"):
        episodes = load_data(source)
        assert (episodes.period, episodes.lengths.tolist()) == (0.05, [40])
        assert not warned(episodes, "clock")


def test_a_clock_without_a_unit_says_how_it_was_read():
    frame = table(time=10 * np.arange(40))
    assert load_data(frame).period == 10 and warned(load_data(frame), "time_unit")
    assert load_data(frame, {"time_unit": "ms"}).period == 0.01
    with pytest.raises(UnderstudyError, match=r"10 s apart.*time_unit"):
        load_data(frame, period=0.05)


def test_a_column_that_is_no_clock_is_passed_over_unless_it_is_named(tmp_path):
    path = saved(table(time=["noon"] * 40), tmp_path)
    assert load_data(path).period is None and warned(load_data(path), "'noon'")
    assert load_data(table(), {"time": False}).period is None
    with pytest.raises(UnderstudyError, match=r"log.csv: 'time' has 'noon'"):
        load_data(path, {"time": "time"})
    episodes = load_data(saved(table(time=[*DATES[:39], "Total"]), tmp_path))
    assert len(episodes) == 39 and warned(episodes, "line 41, column 'time' is 'Total'")


@given(st.sets(st.integers(1, 38), max_size=6), st.booleans(), st.integers(0, 99))
def test_no_transition_spans_a_lost_row(lost, newest_first, seed):
    jittery = SECONDS + np.random.default_rng(seed).uniform(-0.004, 0.004, 40)
    frame = table(time=jittery).drop(index=list(lost))
    episodes = load_data(frame[::-1] if newest_first else frame)
    kept = [x for x in range(39) if not {x, x + 1} & lost]
    np.testing.assert_allclose(pairs(episodes), np.c_[SECONDS, SECONDS + 0.05][kept], atol=1e-6)
    assert warned(episodes, " gap") == bool(lost) and 0.001 < episodes.jitter < 0.006


def test_data_that_is_passed_on_does_not_warn_of_its_jitter_again():
    first = load_data(table(time=SECONDS + np.random.default_rng(0).uniform(-0.008, 0.008, 40)))
    assert warned(first, "jitter") and load_data(first).warnings == first.warnings


def test_a_clock_that_jumps_back_ends_an_episode_that_keeps_its_return():
    episodes = load_data(pd.concat([table(), table(SECONDS[:30])]).assign(reward=1.0))
    assert episodes.returns().tolist() == [40, 30] and warned(episodes, "jumps back 1 times")


def test_repeated_stamps_are_reported():
    doubled = load_data(table().iloc[[*range(10), 9, *range(10, 40)]])
    assert pairs(doubled) == pairs(load_data(table())) and warned(doubled, "1 time stamps")
    coarse = load_data(table(seconds := 0.1 * np.arange(201), time=np.floor(seconds + 1e-9)))
    assert (coarse.period, len(coarse.lengths)) == (0.1, 1) and warned(coarse, "evenly spaced")


def test_a_longer_period_interpolates_states_and_keeps_the_impulse_and_the_return():
    episodes = load_data(table().assign(reward=1.0), period=0.125)
    np.testing.assert_allclose(episodes.observations[:, 0], 0.125 * np.arange(16), atol=1e-6)
    # Two whole commands and half of a third, then the other half and two more.
    np.testing.assert_allclose(episodes.actions[:2, 0], [(2 + 2.5 / 2) / 2.5, (2.5 / 2 + 8) / 2.5])
    assert episodes.returns().tolist() == [40] and episodes.period == 0.125


def test_resampling_makes_up_no_choice_set_point_or_angle():
    seconds = 0.01 * np.arange(300)
    angle, choices = (9 * seconds + np.pi) % (2 * np.pi) - np.pi, 3.0 * (np.arange(300) % 2)
    frame = (
        table(seconds)
        .assign(action=choices, obs_0=angle, obs_1=seconds // 1.005)
        .drop(columns="obs")
    )
    episodes = load_data(frame, period=0.035)
    misses = np.angle(np.exp(1j * (episodes.observations[:, 0] - 9 * 0.035 * np.arange(86))))
    assert np.abs(misses).max() < 0.05 and set(episodes.observations[:, 1]) == {0, 1, 2}
    assert set(episodes.actions[:, 0]) <= {0, 3}


def test_files_and_demonstrations_at_other_rates_come_to_the_slowest(tmp_path):
    for name, seconds in (("fast", 0.01 * np.arange(100)), ("slow", SECONDS)):
        saved(table(seconds), tmp_path, f"logs/{name}.csv")
    logs = load_data(tmp_path / "logs")
    shown = on_period_of(load_data(table(0.02 * np.arange(50))), logs)
    for episodes in (logs, shown):
        np.testing.assert_allclose(np.diff(pairs(episodes)), 0.05, atol=1e-6)
    assert logs.lengths.tolist() == [20, 40] and warned(logs, "fast.csv: its rows are 0.01 s")


def test_a_table_with_blanks_between_slower_samples(tmp_path):
    frame = table(0.01 * np.arange(100)).rename(columns={"obs": "obs_0"})
    frame["obs_1"] = (2 * frame["obs_0"]).where(frame.index % 11 == 0)
    frame["action"] = frame["action"].where(frame.index % 5 == 0)
    for source in (frame, saved(frame, tmp_path)):
        episodes = load_data(source)
        np.testing.assert_allclose(episodes.observations, np.outer(SECONDS[:20], [1, 2]), atol=1e-6)
        assert episodes.actions[:, 0].tolist() == [5 * x + 0.5 for x in range(20)]
    (frame := table()).loc[7, "obs"] = np.nan
    episodes = load_data(saved(frame, tmp_path))
    assert episodes.lengths.tolist() == [7, 32] and warned(episodes, "line 9, column 'obs' is bl")


def test_steps_without_episode_ids_are_never_joined_wrongly():
    frame = pd.concat([table(step=np.arange(40)) + 100 * np.array([0, x, 0]) for x in range(3)])
    assert pairs(load_data(frame[::-1])) == pairs(load_data(frame))
    with pytest.raises(UnderstudyError, match=r"interleaved.*data.columns.episode"):
        load_data(frame.sort_values("step", kind="stable"))
