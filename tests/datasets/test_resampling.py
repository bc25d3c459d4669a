"""Slowing down keeps what is slow, drops what is fast, and makes nothing up."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from pipeline import UnderstudyError, load_data
from tests.toy import warned

TIMES = np.arange(6400) / 1000
NOISE = np.random.default_rng(0).normal(size=6400)


def slowed(period, obs=TIMES, action=0.5, columns=None, **more):
    frame = pd.DataFrame({"time": TIMES, "obs": obs, "action": action} | more)
    return load_data(frame, columns, period)


def test_noise_shrinks_and_a_fast_tone_does_not_become_a_slow_one():
    assert slowed(0.064, NOISE).observations[2:].std() < 0.3
    slow = np.sin(2 * np.pi * TIMES)
    found = slowed(0.02, slow + np.sin(2 * np.pi * 49 * TIMES)).observations[:, 0]
    np.testing.assert_allclose(found[2:-2], slow[::20][2:-2], atol=0.1)
    np.testing.assert_allclose(slowed(0.02, slow).observations[:, 0], slow[::20], atol=0.005)


@pytest.mark.parametrize("lag", [4, 20, 100, 10_000])
def test_a_plant_keeps_its_gain_and_does_not_respond_before_its_command(lag):
    commands, pole = NOISE[:320], np.exp(-1 / lag)
    levels = lfilter([0, 1 - pole], [1, -pole], np.repeat(commands, 20))
    columns = {"increments": []}
    found = slowed(0.02, levels, np.repeat(commands, 20), columns).observations[:, 0]
    causes = np.c_[found[:-2], commands[:-2], commands[1:-1]]
    _, gain, foresight = np.linalg.lstsq(causes, found[1:-1])[0] / (1 - pole**20)
    assert gain == pytest.approx(1, abs=0.02) and abs(foresight) < 0.01


def test_later_samples_do_not_change_a_reading():
    changed = np.where(np.arange(6400) > 3200, -NOISE, NOISE)
    first, second = (slowed(0.02, np.clip(x, -2, 2)).observations[:161] for x in (NOISE, changed))
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_a_sensor_that_is_slower_than_the_commands_is_reported():
    sparse = np.where(np.arange(6400) % 4 == 0, np.sin(TIMES), np.nan)
    found = slowed(None, action=NOISE, columns={"observations": ["obs", "gps"]}, gps=sparse)
    assert warned(found, "'gps' comes only every 0.004 s")


def test_whole_numbers_with_many_levels_are_averaged():
    widths = (1500 + 100 * NOISE).round()
    found = slowed(0.02, action=widths).actions[:, 0]
    np.testing.assert_allclose(found, widths.reshape(-1, 20).mean(1), rtol=1e-5)


def test_a_set_point_that_is_logged_on_change_stays_a_staircase():
    stairs = TIMES // 0.8
    changes = np.where(np.diff(stairs, prepend=-1), stairs, np.nan)
    found = slowed(None, columns={"observations": ["obs", "wish"]}, wish=changes)
    assert found.observations[:, 1].tolist() == stairs.tolist()


@pytest.mark.parametrize("turn", [2 * np.pi, 360, 4096])
def test_nothing_is_averaged_across_a_wrap(turn):
    angle = turn * (0.02 * np.sin(5 * TIMES + 1) % 1)
    found = slowed(0.05, angle, angle)
    assert np.abs(np.c_[found.observations, found.actions] / turn - 0.5).min() > 0.47


def test_pulses_keep_their_impulse():
    pulses = np.where(np.arange(6400) % 700 == 3, 2.5 + TIMES / 99, 0)
    assert 50 * slowed(0.05, action=pulses).actions.sum() == pytest.approx(pulses.sum(), 1e-4)


def test_increments_are_summed_and_speeds_are_averaged():
    position = np.cumsum(NOISE) - NOISE
    sums = NOISE.reshape(-1, 10).sum(1)
    np.testing.assert_allclose(slowed(0.01, position, NOISE).actions[:, 0], sums, atol=1e-4)
    speeds = slowed(0.01, position / 1000, NOISE).actions[:, 0]
    np.testing.assert_allclose(speeds, sums / 10, atol=1e-5)
    with pytest.raises(UnderstudyError, match=r"data\.columns\.increments"):
        slowed(0.01, columns={"actions": "delta"}, delta=NOISE)
    for listed, expected in ((["delta"], sums), ([], sums / 10)):
        found = slowed(0.01, columns={"actions": "delta", "increments": listed}, delta=NOISE)
        np.testing.assert_allclose(found.actions[:, 0], expected, atol=1e-4)


@pytest.mark.parametrize("steps", [[0.1] * 30 + [0.03] * 10, [0.1, 0.2, 0.1, 0.2, 0.1]])
def test_uneven_rows_become_even(steps):
    times = np.cumsum(np.resize(steps, 200))
    found = load_data(pd.DataFrame({"time": times, "obs": times, "action": np.sin(times)}))
    assert len(found.lengths) == 1
    np.testing.assert_allclose(np.diff(found.observations[:, 0]), found.period, rtol=0.01)


@pytest.mark.parametrize(
    ("silence", "lengths"), [((0.1, 9), [100]), ((2, 9), [200]), ((2, 5), [200, 140])]
)
def test_commands_that_stop_are_not_held(silence, lengths):
    is_sent = (np.arange(6400) % 10 == 0) & ((silence[0] > TIMES) | (silence[1] <= TIMES))
    found = slowed(None, action=np.where(is_sent, NOISE, np.nan))
    assert found.lengths.tolist() == lengths and warned(found, "rows are left out, since 'action'")
