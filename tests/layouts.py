"""One data set, saved in each layout as the program that defines the layout saves it."""

import json
import os
import pickle
import warnings
from dataclasses import dataclass
from functools import partial
from unittest import mock

import gymnasium
import h5py
import minari
import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from minari.data_collector import EpisodeBuffer


@dataclass
class Episode:
    states: np.ndarray  # (T + 1, O)
    actions: np.ndarray
    rewards: np.ndarray
    fell: bool

    def __len__(self):
        return len(self.actions)

    def last(self, flag=True):
        return (np.arange(len(self)) == len(self) - 1) & flag


def random_episodes(lengths, observation_size=3, action_size=2, seed=0):
    rng = np.random.default_rng(seed)
    return [
        Episode(
            rng.normal(size=(length + 1, observation_size)).astype("f"),
            rng.uniform(-1, 1, (length, action_size)).astype("f"),
            rng.integers(-9, 9, length) / 4,
            length < max(lengths),
        )
        for length in lengths
    ]


def d4rl_arrays(episodes, successors=True):
    rows = [
        {
            "observations": e.states[:-1],
            "actions": e.actions,
            "rewards": e.rewards,
            "terminals": e.last(e.fell),
            "timeouts": e.last(not e.fell),
        }
        | ({"next_observations": e.states[1:]} if successors else {})
        for e in episodes
    ]
    return {key: np.concatenate([row[key] for row in rows]) for key in rows[0]}


def write_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name] = values


def write_npz(path, **arrays):
    with path.open("wb") as file:
        np.savez(file, **arrays)


def d4rl(path, episodes, successors=True):
    extras = {"metadata/algorithm": "SAC", "infos/action_log_probs": np.zeros(3)}
    write_hdf5(path, d4rl_arrays(episodes, successors) | extras)


def d3rlpy(path, episodes):
    arrays = d4rl_arrays(episodes, successors=False)
    arrays["episode_terminals"] = 1.0 * (arrays.pop("timeouts") | arrays["terminals"])
    write_hdf5(path, arrays)


def minari_buffers(path, buffers, data_format="hdf5", **description):
    with (
        mock.patch.dict(os.environ, MINARI_DATASETS_PATH=str(path)),
        warnings.catch_warnings(action="ignore"),
    ):
        minari.create_dataset_from_buffers(
            "test/logs-v0", buffers, data_format=data_format, **description
        )
    return path / "test/logs-v0"


def buffer_of(e, **changes):
    flags = {"terminations": e.last(e.fell), "truncations": e.last(not e.fell)}
    fields = {"observations": e.states, "actions": e.actions, "rewards": e.rewards, **flags}
    return EpisodeBuffer(**fields | changes)


def box(*shape):
    return gymnasium.spaces.Box(-np.inf, np.inf, shape)


def minari_set(path, episodes, data_format="hdf5"):
    sizes = episodes[0].states.shape[1], episodes[0].actions.shape[1]
    spaces = {"observation_space": box(sizes[0]), "action_space": box(sizes[1])}
    return minari_buffers(path, [buffer_of(e) for e in episodes], data_format, **spaces)


def robomimic(path, episodes, successors=True):
    with h5py.File(path, "w") as file:
        file.create_group("data").attrs["env_args"] = json.dumps({"env_name": "Lift"})
        for number, e in enumerate(episodes):
            demo = file.create_group(f"data/demo_{number}")
            demo["actions"], demo["rewards"] = e.actions, e.rewards
            demo["dones"], demo["states"] = np.ones(len(e), int), np.zeros((len(e), 9))
            for group, rows in [("obs", e.states[:-1]), ("next_obs", e.states[1:])][
                : 1 + successors
            ]:
                demo[f"{group}/robot_10"], demo[f"{group}/robot_2"] = rows[:, -1], rows[:, :-1]
                demo[f"{group}/camera"] = np.zeros((len(e), 4, 4, 3), np.uint8)


def imitation(path, episodes):
    write_npz(
        path,
        obs=np.concatenate([e.states for e in episodes]),
        acts=np.concatenate([e.actions for e in episodes]),
        rews=np.concatenate([e.rewards for e in episodes]),
        infos=np.array([{}], object),
        terminal=np.ones(len(episodes), bool),
        indices=np.cumsum([len(e) for e in episodes[:-1]]),
    )


def imitation_folder(path, episodes):
    rows = [{"obs": e.states, "acts": e.actions, "rews": e.rewards} for e in episodes]
    table = pa.Table.from_pylist([{key: x.tolist() for key, x in row.items()} for row in rows])
    path.mkdir()
    with pa.ipc.new_stream(path / "data-00000-of-00001.arrow", table.schema) as stream:
        stream.write(table)


def stable_baselines(path, episodes):
    x = d4rl_arrays(episodes)
    starts = np.roll(x["terminals"] | x["timeouts"], 1)
    write_npz(
        path,
        obs=x["observations"],
        actions=x["actions"],
        rewards=x["rewards"],
        episode_starts=starts,
        episode_returns=np.zeros(len(episodes)),
    )


def cs285(path, episodes, protocol=4):
    paths = [
        {
            "observation": np.asfortranarray(e.states[:-1]),
            "image_obs": np.array([], np.uint8),
            "action": e.actions.astype(">f8"),
            "reward": list(e.rewards),
            "next_observation": e.states[1:],
            "terminal": e.last(),
        }
        for e in episodes
    ]
    path.write_bytes(pickle.dumps(paths, protocol))


def mjrl(path, episodes):
    paths = [
        {"observations": e.states[:-1], "actions": e.actions, "rewards": e.rewards}
        | {"env_infos": {"goal": np.array(["a"])}, "terminated": True}
        for e in episodes
    ]
    path.write_bytes(pickle.dumps(paths))


def milo(path, episodes, **options):
    steps = [(e.states[:-1], e.actions, e.states[1:], e.rewards, e.last()) for e in episodes]
    torch.save([{"episode": x, "ep_rew": x[3].sum()} for x in steps], path, **options)


def padded(episodes):
    def pad(arrays):
        return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, arrays)), True, 77)

    return {
        "states": pad(e.states[:-1] for e in episodes),
        "actions": pad(e.actions for e in episodes),
        "rewards": pad(e.rewards for e in episodes),
        "lengths": torch.tensor([len(e) for e in episodes]),
    }


def gail_hdf5(path, episodes):
    names = ("obs_B_T_Do", "a_B_T_Da", "r_B_T", "len_B")
    write_hdf5(path, dict(zip(names, padded(episodes).values(), strict=True)))


def table(episodes, successors=True):
    x, columns = d4rl_arrays(episodes, successors), {}
    for name, key in (
        ("obs", "observations"),
        ("action", "actions"),
        ("next_obs", "next_observations"),
    ):
        columns |= {f"{name}_{i}": values for i, values in enumerate(x[key].T)} if key in x else {}
    flags = {"terminated": x["terminals"], "truncated": x["timeouts"]}
    return pd.DataFrame(columns | {"reward": x["rewards"]} | flags)


def interleaved(episodes):
    frame = table(episodes).drop(columns="truncated")
    frame["episode"] = np.repeat(
        [f"run {i}" for i in range(len(episodes))], list(map(len, episodes))
    )
    frame["step"] = frame.groupby("episode").cumcount()
    return frame.sort_values("step", kind="stable")


def cells(episodes):
    return pd.DataFrame({key: list(x) for key, x in d4rl_arrays(episodes).items()})


def field_files(path, episodes, save):
    path.mkdir()
    for name, values in d4rl_arrays(episodes).items():
        save(path / name, values)


def several(path, episodes):
    path.mkdir()
    for number, e in enumerate(episodes):
        (d4rl, imitation, cs285)[number % 3](path / f"part{number}.h5", [e])


WITH_LAST_STATES = {
    "d4rl": d4rl,
    "npz": lambda path, episodes: write_npz(path, **d4rl_arrays(episodes)),
    "minari": minari_set,
    "minari in arrow": partial(minari_set, data_format="arrow"),
    "robomimic": robomimic,
    "imitation": imitation,
    "imitation folder": imitation_folder,
    **{f"cs285, protocol {n}": partial(cs285, protocol=n) for n in (0, 2, 4, 5)},
    "flat pickle": lambda path, episodes: path.write_bytes(pickle.dumps(d4rl_arrays(episodes))),
    "milo": milo,
    "milo, old container": partial(milo, _use_new_zipfile_serialization=False),
    "csv": lambda path, episodes: table(episodes).to_csv(path),
    "csv, sorted names": lambda path, episodes: table(episodes).sort_index(axis=1).to_csv(path),
    "csv, interleaved": lambda path, episodes: interleaved(episodes).to_csv(path),
    "csv, lists in cells": lambda path, e: (
        cells(e).map(lambda x: np.array(x).tolist()).to_csv(path)
    ),
    "parquet": lambda path, episodes: table(episodes).to_parquet(path),
    "parquet, interleaved": lambda path, episodes: interleaved(episodes).to_parquet(path),
    "parquet, lists in cells": lambda path, episodes: cells(episodes).to_parquet(path),
    "a csv per field": partial(field_files, save=lambda path, x: np.savetxt(f"{path}.csv", x)),
    "an npy per field": partial(field_files, save=np.save),
    "several files": several,
}
WITHOUT_LAST_STATES = {
    "d4rl without successors": partial(d4rl, successors=False),
    "d3rlpy": d3rlpy,
    "robomimic without successors": partial(robomimic, successors=False),
    "stable baselines": stable_baselines,
    "mjrl": mjrl,
    "gail": lambda path, episodes: torch.save(padded(episodes), path),
    "gail hdf5": gail_hdf5,
    "csv without successors": lambda path, episodes: table(episodes, False).to_csv(path),
}
