import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.errors import UnderstudyError
from pipeline.core.types import Demonstrations, Step, Transitions
from pipeline.datasets import prepare
from pipeline.datasets.config import DataConfig
from pipeline.datasets.load import load_episodes
from pipeline.datasets.moments import constant_columns
from pipeline.datasets.spaces import encode_and_fit
from pipeline.datasets.statistics import compute_statistics
from pipeline.datasets.store import read_batch, write_episodes
from pipeline.envs.play import RandomPolicy, play
from pipeline.envs.tasks import TASKS
from tests.toy import LINE, pairs, warned


@pytest.fixture
def path(tmp_path):
    return tmp_path / "logs.data"


def flat(path, observations, **arrays):
    arrays = {"observations": observations, "actions": np.zeros(len(observations))} | arrays
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            if values is not None:
                file[name] = values
    return load_episodes(path)


def counting(path, lengths, **arrays):
    """Observations count the rows."""
    rows = np.arange(sum(lengths))
    return flat(path, rows, timeouts=np.isin(rows + 1, np.cumsum(lengths)), **arrays)


STATES, FALL = [0, 1, 2, 100, 101], [0, 0, 1, 0, 0]


def test_no_transition_crosses_an_episodes_end(path):
    assert pairs(flat(path, STATES, terminals=FALL)) == [[0, 1], [1, 2], [100, 101]]
    whole = flat(path, STATES, terminals=FALL, next_observations=[1, 2, 3, 101, 102])
    assert pairs(whole) == [[0, 1], [1, 2], [2, 3], [100, 101], [101, 102]]


def test_a_reset_state_stored_as_successor_is_no_transition(path):
    episodes = flat(path, STATES, terminals=FALL, next_observations=[1, 2, 100, 101, 102])
    assert pairs(episodes) == [[0, 1], [1, 2], [100, 101], [101, 102]]
    assert warned(episodes, "first state")


def test_unflagged_jumps_end_episodes(path):
    episodes = flat(path, STATES, next_observations=[1, 2, 3, 101, 102])
    assert episodes.lengths.tolist() == [3, 2]
    assert warned(episodes, "cut there")


def test_shuffled_transitions_are_kept_but_give_no_return(path):
    rows = np.random.default_rng(0).permutation(60)
    ends = rows % 30 == 29
    episodes = flat(path, rows, next_observations=rows + 0.5, timeouts=ends, rewards=np.ones(60))
    assert (len(pairs(episodes)), episodes.mean_return()) == (60, None)
    assert warned(episodes, "not in episode order")


def test_no_flags_warns_and_cuts_nothing(path):
    episodes = flat(path, np.arange(90), rewards=np.ones(90))
    encode_and_fit(episodes, LINE)
    assert episodes.lengths.tolist() == [90]
    assert warned(episodes, "no step is flagged") and warned(episodes, "longer than the task's")
    assert episodes.mean_return() is None


@pytest.mark.parametrize("shape", [(15,), (15, 1)])
def test_returns_are_summed_before_rows_are_dropped(path, shape):
    episodes = counting(path, [5, 5, 5], rewards=np.repeat([1, 10, 100], 5).reshape(shape))
    assert episodes.mean_return() == (5 + 50 + 500) / 3
    assert len(pairs(episodes)) == 12


def test_an_unfinished_episode_gives_steps_but_no_return(path):
    episodes = flat(path, STATES, terminals=FALL, rewards=np.ones(5))
    assert (len(episodes), episodes.mean_return()) == (5, 3)
    assert warned(episodes, "last episode")


def test_one_step_episodes_invent_no_transition(path):
    episodes = flat(path, [0, 1, 2, 3], terminals=[1, 1, 0, 1])
    assert (episodes.lengths.tolist(), pairs(episodes)) == ([1, 1, 2], [[2, 3]])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"actions": [[0, 0], [0, 0], [0, 1e39]]}, r"'actions' row 2, column 1 .* is 1e\+39"),
        ({"rewards": [0, np.nan, 0]}, "'rewards' row 1, column 0 .* is nan"),
        ({"rewards": np.zeros((3, 2))}, "'rewards' .* one value per step"),
        ({"actions": np.zeros(2)}, "'actions' has 2 rows, but there are 3 steps"),
        ({"actions": [b"a", b"b", b"c"]}, "'actions' must hold numbers"),
        ({"actions": 1.0}, "'actions' has no rows"),
        ({"actions": np.zeros((3, 2, 2))}, "'actions' .* one row per step"),
        ({"terminals": [0, 2, 0]}, "'terminals' row 1 is 2.0; a flag is 0 or 1"),
        ({"next_observations": np.zeros((3, 2))}, r"'next_observations' has the shape \(3, 2\)"),
    ],
)
def test_bad_fields_are_named(path, arrays, message):
    with pytest.raises(UnderstudyError, match=f"logs.data: {message}"):
        flat(path, [0, 1, 2], **arrays)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda _: b"<!DOCTYPE html>", "a web page"),
        (lambda _: b"PK\x03\x04 and no more", "truncated"),
        (lambda _: b"", "empty"),
    ],
)
def test_files_that_are_not_data_say_what_they_are(path, change, message):
    flat(path, STATES)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(UnderstudyError, match=f"logs.data: .*{message}"):
        load_episodes(path)


def test_a_huge_declared_shape_is_refused_unread(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("observations", (10**12, 17), "f4", chunks=(10, 17))
    with pytest.raises(UnderstudyError, match="limits are"):
        load_episodes(path)


def test_an_npz_never_unpickles(tmp_path):
    np.savez(tmp_path / "x.npz", observations=np.array([{}], object), actions=[0])
    with pytest.raises(UnderstudyError, match="'observations' must hold numbers"):
        load_episodes(tmp_path / "x.npz")


def test_our_own_files_round_trip_and_carry_a_version(path):
    task = TASKS["walker2d"]
    steps = Step.concatenate(list(play(task, RandomPolicy(task), 3, 0, sampled=True)))
    write_episodes(path, steps, "Walker2d-v4")
    episodes = load_episodes(path)
    assert (episodes.layout, len(episodes.lengths), episodes.warnings) == ("understudy", 3, [])
    assert pairs(episodes) == torch.hstack([steps.observations, steps.next_observations]).tolist()
    encode_and_fit(episodes, task)
    assert warned(episodes, "recorded in Walker2d-v4, and the task is Walker2d-v5")
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 2
    with pytest.raises(UnderstudyError, match="version is 2"):
        load_episodes(path)


def test_actions_are_clipped_and_counted_and_widths_checked(path):
    episodes = flat(path, np.zeros((4, 3)), actions=[2, -2, 5.1, 1])
    encode_and_fit(episodes, TASKS["pendulum"])
    assert episodes.actions[:, 0].tolist() == [2, -2, 2, 1]
    assert warned(episodes, "1 action values were clipped")
    with pytest.raises(UnderstudyError, match=r"3 observation and 1 action .* has 11 and 3"):
        encode_and_fit(episodes, TASKS["hopper"])


episode_lengths = st.lists(st.integers(1, 30), max_size=12).map(lambda rest: [12, *rest])


@given(episode_lengths, st.floats(0.01, 0.5), st.integers(0, 99))
def test_the_split_loses_nothing_and_keeps_episodes_apart(path, lengths, share, seed):
    episodes = counting(path, lengths)
    train, holdout = prepare.split_holdout(episodes, share, np.random.default_rng(seed))
    assert len(train) and len(holdout)
    assert sorted([*train, *holdout]) == np.flatnonzero(episodes.has_successor).tolist()
    owner = np.repeat(np.arange(len(lengths)), lengths)
    assert set(owner[train]).isdisjoint(owner[holdout]) or sum(n > 1 for n in lengths) == 1

    prepare.write_transitions(path, episodes, train)
    stored = read_batch(path, Transitions)
    continued = torch.isin(stored.next_observations, stored.observations)[:, 0]
    assert torch.equal(stored.ended, ~continued)


def test_expert_subsets(path):
    episodes = counting(path, [10, 20, 30])

    def draw(**settings):
        return prepare.draw_expert_rows(episodes, DataConfig(**settings), np.random.default_rng(0))

    assert len(set(draw(expert_samples=25))) == 25
    assert set(draw(expert_samples=10)) < set(draw(expert_samples=25))
    assert draw(expert_trajectories=2).tolist() == list(range(30))
    assert not episodes.warnings
    assert len(draw(expert_samples=100)) == 60 and warned(episodes, "all 60")
    prepare.write_demonstrations(path, episodes, np.array([8, 9]))
    assert read_batch(path, Demonstrations).has_successor.tolist() == [True, False]


def test_statistics_across_blocks(path, monkeypatch):
    monkeypatch.setattr("pipeline.datasets.episodes._BLOCK_ROWS", 7)
    noise = np.random.default_rng(0).normal(size=101)
    states = np.stack([100 + noise, noise.clip(max=0.5), np.full(101, 8.32)], 1).astype("f")
    found = compute_statistics(flat(path, states), np.arange(100))
    np.testing.assert_allclose(found.observations.std, states[:100].astype("d").std(0), atol=1e-9)
    np.testing.assert_allclose(found.changes.mean, (states[100] - states[0]) / 100, atol=1e-6)
    assert (found.floor[:2], found.ceiling[:2]) == ([None, None], [None, 0.5])
    assert constant_columns(found.observations) == [2]
