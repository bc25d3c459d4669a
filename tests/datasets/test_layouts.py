"""Every layout gives the same arrays, and each one's traps give the right answer."""

import collections
import json
import os
import pickle
import tempfile
import zipfile
from pathlib import Path

import gymnasium
import h5py
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pipeline.core.errors import UnderstudyError
from pipeline.core.types import Transitions
from pipeline.datasets import prepare
from pipeline.datasets.config import DataConfig
from pipeline.datasets.load import load_episodes, load_named, load_sources
from pipeline.datasets.sources import find_sources
from tests import layouts
from tests.layouts import WITH_LAST_STATES, WITHOUT_LAST_STATES, box, buffer_of, random_episodes
from tests.toy import pairs, warned

WRITERS = WITH_LAST_STATES | WITHOUT_LAST_STATES
NO_CAUSE = ("robomimic", "imitation", "milo", "stable", "gail", "several")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "logs.data"


@pytest.mark.parametrize("layout", WRITERS)
@settings(max_examples=3)
@given(st.lists(st.integers(1, 9), max_size=4), st.integers(2, 12), st.integers(1, 3))
@example([1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3], 12, 2)
def test_one_data_set_prepares_to_the_same_arrays(layout, lengths, observation_size, action_size):
    truth = random_episodes([4, *lengths], observation_size, action_size)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "logs.data")
        WRITERS[layout](path, truth)
        episodes = load_episodes(path / "test/logs-v0" if "minari" in layout else path)
    found = prepare.gather(Transitions, episodes, np.flatnonzero(episodes.has_successor))

    expected = layouts.d4rl_arrays(truth)
    ends = expected["terminals"] | expected["timeouts"]
    kept = np.ones_like(ends) if layout in WITH_LAST_STATES else ~ends
    for name in ("observations", "actions", "next_observations"):
        np.testing.assert_array_equal(getattr(found, name), expected[name][kept], strict=True)
    assert found.ended.tolist() == (ends if kept.all() else ends[1:][kept[:-1]]).tolist()
    assert episodes.returns().tolist() == [e.rewards.sum() for e in truth]
    if not layout.startswith(NO_CAUSE):
        assert episodes.terminated.tolist() == expected["terminals"].tolist()


@pytest.mark.parametrize(
    ("name", "counts", "mean_return"),
    [
        ("cs285/expert_data_Hopper-v4.pkl", (2, 2000, 2000), 3717.51),
        ("cs285/expert_data_Walker2d-v4.pkl", (2, 2000, 2000), 5383.31),
        ("cs285/expert_data_HalfCheetah-v4.pkl", (2, 2000, 2000), 4034.80),
        ("cs285/expert_data_Ant-v4.pkl", (2, 2000, 2000), 4681.89),
        ("imitation/cartpole_final.npz", (57, 26964, 26964), 473.05),
        ("stable_baselines/expert_pendulum.npz", (100, 20000, 19900), -149.87),
        ("d3rlpy/pendulum_random_v1.1.0.h5", (500, 99500, 99000), -1223.62),
        ("d3rlpy/cartpole_v1.1.0.h5", (1582, 99866, 98284), 63.13),
        *((f"csv/{x}", (1, 3997, 3996), None) for x in ("", "observations.csv", "actions.csv")),
    ],
)
def test_other_peoples_files(shared_data, name, counts, mean_return):
    found = load_episodes(shared_data / name).summary()
    assert (found["episodes"], found["steps"], found["transitions"]) == counts
    assert found["mean_return"] == pytest.approx(mean_return, abs=0.005)


def test_a_real_lfs_pointer(shared_data):
    with pytest.raises(UnderstudyError, match="Git LFS pointer"):
        load_episodes(shared_data / "imitation/lfs_pointer_npz_format_rollout.npz")


def test_minari_by_its_three_paths_and_its_id(tmp_path, monkeypatch):
    folder = layouts.minari_set(tmp_path, random_episodes([3, 5]))
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    for name in (folder, folder / "data", folder / "data/main_data.hdf5", Path("test/logs-v0")):
        found = load_episodes(name).summary()
        assert (found["format"], found["transitions"], found["warnings"]) == ("minari", 8, [])
    with pytest.raises(UnderstudyError, match="minari download test/other-v0"):
        load_episodes(Path("test/other-v0"))


def test_a_minari_episode_without_its_last_observation_is_named(tmp_path):
    truth = random_episodes([2, 3, 1])
    buffers = [
        buffer_of(truth[0]),
        buffer_of(truth[1], observations=truth[1].states[:-1]),
        buffer_of(truth[2]),
    ]
    episodes = load_episodes(
        layouts.minari_buffers(tmp_path, buffers, observation_space=box(3), action_space=box(2))
    )
    assert warned(episodes, "the last step of episode_1 has no next")
    assert episodes.has_successor.tolist() == [1, 1, 1, 1, 0, 1]
    assert pairs(episodes)[-1] == truth[2].states.ravel().tolist()


def test_recorded_flags_win_over_minaris_stated_limit(tmp_path):
    env = gymnasium.make("Pendulum-v1", max_episode_steps=5)
    buffers = [buffer_of(e) for e in random_episodes([10], action_size=1)]
    episodes = load_episodes(layouts.minari_buffers(tmp_path, buffers, env=env))
    assert (episodes.lengths.tolist(), episodes.env_id) == ([10], "Pendulum-v1")
    assert warned(episodes, "limits episodes to 5 steps, but one has 10")


@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_minari_dict_observations_and_discrete_actions(tmp_path, data_format):
    (e,) = random_episodes([4])
    spaces = gymnasium.spaces
    states = {"speed": e.states[:, :1], "arm": {"angles": e.states[:, 1:]}}
    folder = layouts.minari_buffers(
        tmp_path,
        [buffer_of(e, observations=states, actions=np.array([0, 2, 1, 0]))],
        data_format,
        observation_space=spaces.Dict(speed=box(1), arm=spaces.Dict(angles=box(2))),
        action_space=spaces.Discrete(3),
    )
    episodes = load_episodes(folder)
    assert list(episodes.observation_parts.items()) == [("arm/angles", 2), ("speed", 1)]
    assert episodes.observations.tolist() == e.states[:-1, [1, 2, 0]].tolist()
    assert episodes.actions.tolist() == [[0], [2], [1], [0]]


def test_minari_never_builds_the_environment_that_a_file_names(tmp_path):
    folder = layouts.minari_set(tmp_path, random_episodes([3]), "arrow")
    metadata = json.loads((folder / "data/metadata.json").read_text())
    del metadata["action_space"]
    (folder / "data/metadata.json").write_text(json.dumps(metadata))
    with pytest.raises(UnderstudyError, match="lacks observation_space or action_space"):
        load_episodes(folder)


def test_robomimic_masks_and_keys(path):
    truth = random_episodes([2, 3, 4])
    layouts.robomimic(path, truth)
    with h5py.File(path, "r+") as file:
        file["mask/train"], file["mask/valid"] = np.array([b"demo_2", b"demo_0"]), [b"demo_1"]
    episodes = load_episodes(path)
    assert episodes.lengths.tolist() == [2, 4]
    assert warned(episodes, "mask/train") and warned(episodes, "left out: camera")
    assert load_episodes(path, DataConfig(mask=None)).lengths.tolist() == [2, 3, 4]
    with pytest.raises(UnderstudyError, match="its masks are: train, valid"):
        load_episodes(path, DataConfig(mask="test"))
    columns = {"observations": ["robot_10", "robot_2"]}
    chosen = load_episodes(path, DataConfig.model_validate({"mask": "valid", "columns": columns}))
    states = truth[1].states[:, [2, 0, 1]]
    assert pairs(chosen) == np.hstack([states[:-1], states[1:]]).tolist()


def test_robomimics_repeated_last_observation_is_no_transition(path):
    truth = random_episodes([2, 3])
    for e in truth:
        e.states[-1] = e.states[-2]
    layouts.robomimic(path, truth)
    assert load_episodes(path).has_successor.tolist() == [1, 0, 1, 1, 0]


def test_raw_robomimic_states_are_not_taken_for_observations(path):
    layouts.write_hdf5(
        path, {"data/demo_0/states": np.ones((3, 2)), "data/demo_0/actions": [1, 2, 3]}
    )
    with pytest.raises(UnderstudyError, match="dataset_states_to_obs"):
        load_episodes(path)


def pickled(path, content):
    path.write_bytes(pickle.dumps(content))
    return load_episodes(path)


def test_two_observations_and_one_action_are_one_transition(path):
    assert pairs(pickled(path, [{"obs": [[1.0], [2.0]], "act": [[0.5]]}])) == [[1, 2]]


def test_dict_observations_have_one_order_however_they_are_kept(path):
    steps = [{"z": np.float32(i), "a": np.array([i + 10, i + 20])} for i in range(2)]
    columns = collections.OrderedDict(z=[0, 1], a=[[10, 20], [11, 21]])
    for observations in (steps, np.array(steps), columns):
        episodes = pickled(path, [{"observations": observations}])
        assert (pairs(episodes), episodes.widths) == ([[10, 20, 0, 11, 21, 1]], (3, 0))


class RunsCode:
    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


@pytest.mark.parametrize(
    "save",
    [
        lambda content, path: path.write_bytes(pickle.dumps(content)),
        torch.save,
        lambda content, path: torch.save(content, path, _use_new_zipfile_serialization=False),
    ],
)
def test_anything_but_arrays_is_refused_by_name_and_never_run(path, save):
    save(
        [{"observations": np.zeros(3), "infos": np.array([RunsCode(path.with_name("ran"))])}], path
    )
    with pytest.raises(
        UnderstudyError, match=r"logs.data: it holds a (posix|os).mkdir, which is refused"
    ):
        load_episodes(path)
    assert not path.with_name("ran").exists()


def nested(depth):
    return {"x": nested(depth - 1)} if depth else [1.0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], "no episodes"),
        ("text", "it holds a str"),
        ([[1, 2]], "episode 0: expected a dict"),
        ([{"pose": [1]}], "'observations' is missing; the file has: pose"),
        ([{"obs": [1, 2], "act": [1, 2]}, {"obs": [1]}], "episode 1: it lacks act"),
        ([{"obs": [1, 2, 3], "act": [1]}], "episode 0: 'obs' has 3 rows, but there are 1 steps"),
        ([{"obs": [[1, 2]]}, {"obs": [[1]]}], "episode 1: its observations have 1 columns"),
        ([{"obs": [[1, 2], [1]]}], "episode 0: the rows of 'obs' are not all of one length"),
        ([{"obs": [1]}, {"obs": [1, np.nan]}], "episode 1: 'obs' row 1, column 0"),
        ([{"obs": [1, 2], "act": [0, 1], "reward": 1.0}], "'reward' has no rows"),
        ([{"obs": nested(50)}], "nested deeper than the limit"),
        ([{"obs": [[0.0] * 9000] * 9000}] * 9000, "the limits are"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_odd_pickles_are_explained(path, content, message):
    with pytest.raises(UnderstudyError, match=f"logs.data: .*{message}"):
        pickled(path, content)


def huge_episodes(path):
    with h5py.File(path, "w") as file:
        for number in range(3):
            file.create_dataset(f"episode_{number}/observations", (6 * 10**7, 3), "f4", chunks=True)


def huge_npz(path):
    with zipfile.ZipFile(path, "w") as archive, archive.open("observations.npy", "w") as member:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**11, 3)}
        np.lib.format.write_array_header_1_0(member, header)


def huge_tensor(path):
    torch.save({"observations": torch.zeros(1, 3).expand(10**11, 3)}, path)


@pytest.mark.parametrize("write", [huge_episodes, huge_npz, huge_tensor])
def test_a_file_that_declares_too_much_is_refused_unread(path, write):
    write(path)
    with pytest.raises(UnderstudyError, match="the limits are"):
        load_episodes(path)


@pytest.mark.parametrize(
    "layout", ["npz", "cs285, protocol 4", "milo", "milo, old container", "parquet"]
)
@settings(max_examples=10)
@given(st.floats(0.05, 0.95))
def test_a_cut_file_is_an_error(path, layout, share):
    WRITERS[layout](path, random_episodes([30, 20]))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UnderstudyError, match=r"logs\.data: "):
        load_episodes(path)


def test_several_files_keep_their_episodes_apart_and_match_columns_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("obs_x,obs_y,act,reward\n1,10,0,1\n2,20,0,1\n")
    (tmp_path / "b.csv").write_text("obs_y,obs_x,act,reward,done\n30,3,0,4,0\n40,4,0,4,1\n")
    (tmp_path / "c.csv").write_text("obs_x,obs_y,act,done\n5,50,0,1\n")
    (tmp_path / "d.csv").write_text("obs_x,obs_z,act\n5,50,0\n")
    (tmp_path / "e.csv").write_text("obs_x,obs_y\n5,50\n")

    def load(*names):
        return load_sources(find_sources([f"{name}.csv" for name in names], tmp_path))

    episodes = load("a", "b", "c")
    assert pairs(episodes) == [[1, 10, 2, 20], [3, 30, 4, 40]]
    assert episodes.returns().tolist() == [8] and np.isnan(episodes.rewards[-1])
    with pytest.raises(UnderstudyError, match=r"d.csv: its observations are x \(1\), z \(1\), but"):
        load("a", "d")
    with pytest.raises(UnderstudyError, match=r"e.csv: it has 2 observation and 0 action columns"):
        load("a", "e")
    with pytest.raises(UnderstudyError, match=r"a.csv is given twice"):
        load("a", "b", "a")


@pytest.mark.parametrize("layout", ["flat", "episodes", "two files", "grey"])
def test_pictures_keep_every_pixel_and_their_shape(layout, tmp_path):
    shape = (4, 6) if layout == "grey" else (4, 6, 3)
    shown = np.random.default_rng(0).integers(256, size=(2, 6, *shape), dtype=np.uint8)
    pairs = [{"observations": x[:-1], "next_observations": x[1:]} for x in shown]
    if layout == "episodes":
        (tmp_path / "a.pkl").write_bytes(pickle.dumps(pairs))
    elif layout == "two files":
        for name, episode in zip("ab", pairs, strict=True):
            np.savez(tmp_path / name, **episode, timeouts=np.arange(5) == 4)
    else:
        joined = {key: np.concatenate([x[key] for x in pairs]) for key in pairs[0]}
        np.savez(tmp_path / "a", **joined, timeouts=np.arange(10) % 5 == 4)
    _, episodes = load_named([str(x) for x in sorted(tmp_path.iterdir())], tmp_path, DataConfig())
    assert episodes.image_shape == (4, 6, 1 if layout == "grey" else 3)
    assert list(episodes.lengths) == [5, 5]
    assert np.array_equal(episodes.observations, shown[:, :-1].reshape(10, -1))
    assert np.array_equal(episodes.next_observations(np.arange(10)), shown[:, 1:].reshape(10, -1))
