"""The layouts of robots and rigs, written by their makers' libraries where those install."""

import json
import shutil
from pathlib import Path

import h5py
import matio
import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml
import zarr
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.io import savemat

from pipeline import UnderstudyError, load_data
from tests.toy import warned

STATES = np.arange(60, dtype=np.float32).reshape(30, 2) / 4
ACTIONS = -np.arange(30, dtype=np.float32)[:, None] - 0.5
SECONDS = 0.02 * np.arange(30)
NAMED = {"observations": ["angle", "speed"], "actions": "torque"}
TOPICS = {"observations": "/joint_states/position", "actions": "/command"}
EPOCH = 1_790_000_000 * 10**9


def check(episodes, layout, lengths, period=None):
    np.testing.assert_allclose(episodes.observations, STATES, atol=1e-5)
    np.testing.assert_allclose(episodes.actions, ACTIONS, atol=1e-5)
    assert (episodes.layout, episodes.lengths.tolist()) == (layout, lengths)
    assert episodes.period == pytest.approx(period)


def rig_table(rows=slice(None)):
    columns = {"time [s]": SECONDS, "angle [rad]": STATES[:, 0], "speed [rad/s]": STATES[:, 1]}
    return pd.DataFrame(columns | {"torque [Nm]": ACTIONS[:, 0], "measured [Nm]": 0.0})[rows]


def test_a_folder_of_runs_with_physical_names(tmp_path):
    for number, rows in ((2, slice(10)), (10, slice(10, 20)), (11, slice(20, 30))):
        (folder := tmp_path / f"run{number}").mkdir()
        table = rig_table(rows).iloc[:, :: -1 if number == 10 else 1]
        table.to_csv(folder / "trajectory.csv", index=False)
    check(episodes := load_data(tmp_path, NAMED), "csv", [10, 10, 10], 0.02)
    assert len(episodes.warnings) == 1 and warned(episodes, "[Nm] (likewise in 2 more files)")

    with pytest.raises(UnderstudyError) as refusal:
        load_data(tmp_path)
    pasted = yaml.safe_load("data:" + str(refusal.value).partition("\ndata:")[2])["data"]["columns"]
    assert pasted["observations"] == pasted["actions"] == list(rig_table())[1:]
    with pytest.raises(UnderstudyError, match="to two fields"):
        load_data(tmp_path, pasted)

    rig_table().rename(columns={"angle [rad]": "angle [mm]"}).to_csv(folder / "trajectory.csv")
    with pytest.raises(UnderstudyError, match=r"run11.*angle is in mm.*run2.*in rad"):
        load_data(tmp_path, NAMED)


def test_a_row_of_units_belongs_to_the_header(tmp_path):
    rows = rig_table().assign(**{"time [s]": 1000 * SECONDS}).to_csv(header=False, index=False)
    (path := tmp_path / "log.csv").write_text(
        f"time,angle,speed,torque,current\nms,rad,rad/s,Nm,A\n{rows}"
    )
    check(episodes := load_data(path, NAMED), "csv", [30], 0.02)
    assert list(episodes.observation_parts) == ["angle [rad]", "speed [rad/s]"]


def test_a_workbook_has_a_run_on_each_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "log.xlsx") as book:
        pd.DataFrame({"Notes": ["new belt"]}).to_excel(book, sheet_name="Notes")
        rig_table(slice(15)).to_excel(book, sheet_name="one", startrow=2, index=False)
        rig_table(slice(15, 30)).to_excel(book, sheet_name="two")
    check(episodes := load_data(path, NAMED), "excel", [15, 15], 0.02)
    assert warned(episodes, "sheet 'Notes'")
    (book := openpyxl.load_workbook(path))["one"]["B6"] = "#N/A"
    book.save(path)
    assert warned(load_data(path, NAMED), "line 6, column 'angle [rad]' is '#N/A'")


def test_matlab_files_of_every_version(tmp_path):
    variables = {"t": SECONDS[None], "x": STATES, "u": ACTIONS}
    names = {"observations": "x", "actions": "u"}
    savemat(tmp_path / "plain.mat", variables | {"x": STATES.T, "note": "new belt", "gain": 3})
    savemat(tmp_path / "struct.mat", {"log": variables}, do_compression=True)
    savemat(tmp_path / "old.mat", variables | {"A": np.eye(2), "B": np.eye(2)}, format="4")
    matio.save_to_mat(str(tmp_path / "large.mat"), variables, version="v7.3")
    for path in tmp_path.iterdir():
        check(load_data(path, names), "matlab", [30], 0.02)
    with pytest.raises(UnderstudyError, match=r"struct.mat: 'observations' is missing.*x, u"):
        load_data(tmp_path / "struct.mat")


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_lerobot(version, tmp_path):
    joints = ["wrist", "elbow"]
    features = {
        "observation.state": {
            "shape": [2],
            "names": {"motors": joints} if version == "v2.1" else joints,
        },
        "observation.effort": {"shape": [2], "names": joints},
        "action": {"shape": [1], "names": ["wrist"]},
        **{
            name: {"shape": [1], "names": None}
            for name in ("episode_index", "frame_index", "timestamp")
        },
    }
    features = {name: x | {"dtype": "float32"} for name, x in features.items()}
    features["observation.images.top"] = {"dtype": "video", "shape": [8, 8, 3], "names": None}
    for folder in ("meta/episodes/chunk-000", "data/chunk-000"):
        (tmp_path / folder).mkdir(parents=True)
    info = {"codebase_version": version, "fps": 30, "total_frames": 30, "features": features}
    (tmp_path / "meta/info.json").write_text(json.dumps(info))
    episode, frame = np.divmod(np.arange(30), 10)
    columns = list(STATES), list(0 * STATES), ACTIONS[:, 0], episode, frame, frame / 30
    table = pd.DataFrame(dict(zip(features, columns, strict=False)))
    table.to_parquet(tmp_path / "meta/episodes/chunk-000/file-000.parquet")
    for number, rows in table.groupby(episode if version == "v2.1" else episode // 2):
        stem = f"episode_{number:06d}" if version == "v2.1" else f"file-{number:03d}"
        rows.to_parquet(tmp_path / f"data/chunk-000/{stem}.parquet")
    episodes = load_data(tmp_path)
    np.testing.assert_array_equal(
        np.c_[episodes.observations, episodes.actions], np.c_[STATES, ACTIONS]
    )
    assert (episodes.lengths.tolist(), episodes.period) == ([10] * 3, pytest.approx(1 / 30, 1e-4))
    assert list(episodes.observation_parts) == joints
    assert warned(episodes, "observation.effort, observation.images.top")
    assert (
        load_data(tmp_path, {"observations": "elbow"}).observations.tolist()
        == STATES[:, 1:].tolist()
    )


def test_lerobots_nested_names_and_a_clock_of_the_users(tmp_path):
    for name, order in (("a", [0, 1]), ("b", [1, 0])):
        names = [[["elbow", "wrist"][x] for x in order]]
        columns = {
            "observation.state": list(STATES[:, order]),
            "wall": SECONDS,
            "frame_index": range(30),
        }
        features = {x: {"dtype": "float32", "shape": [1]} for x in columns}
        features["observation.state"] |= {"shape": [2], "names": names}
        for folder in ("meta", "data/chunk-000"):
            (tmp_path / name / folder).mkdir(parents=True)
        pd.DataFrame(columns).to_parquet(tmp_path / name / "data/chunk-000/file-000.parquet")
        info = {"codebase_version": "v3.0", "fps": 30, "features": features}
        (tmp_path / name / "meta/info.json").write_text(json.dumps(info))
    episodes = load_data(tmp_path, {"time": "wall"})
    assert episodes.observations.tolist() == 2 * STATES.tolist() and episodes.period == 0.02


def test_a_data_set_that_lerobot_itself_wrote():
    """With its version 0.4.4. A state is [episode, step, 1], and an action is half the step."""
    episodes = load_data(Path(__file__).with_name("lerobot_v3"))
    assert episodes.returns().tolist() == episodes.lengths.tolist() == [10, 11, 12]
    assert [*episodes.observations[-1], *episodes.actions[-1]] == [2, 11, 1, 5, 11, 5.5]
    assert list(episodes.observation_parts)[:2] == ["shoulder_pan.pos", "elbow.pos"]


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_replay_buffers(version, tmp_path):
    root = zarr.open_group(folder := tmp_path / "buffer.zarr", mode="w", zarr_format=version)
    arrays = {"data/state": STATES, "data/action": ACTIONS, "meta/episode_ends": np.array([12, 30])}
    for name, values in (arrays | {"data/img": np.zeros((30, 4, 4, 3), np.float32)}).items():
        root.create_array(name, data=values)
    for path in (folder, shutil.make_archive(str(folder), "zip", folder)):
        check(episodes := load_data(path), "zarr", [12, 18])
        assert warned(episodes, "not used: img")
    if version == 2:
        about = folder / "data/state/.zarray"
        about.write_text(
            json.dumps(json.loads(about.read_text()) | {"filters": [{"id": "pickle"}]})
        )
        with pytest.raises(UnderstudyError, match="codec pickle"):
            load_data(folder)


def test_aloha_maniskill_and_neorl(tmp_path):
    (tmp_path / "aloha").mkdir()
    for number, rows in ((2, slice(12)), (10, slice(12, 30))):
        with h5py.File(tmp_path / f"aloha/episode_{number}.hdf5", "w") as file:
            file["observations/qpos"], file["observations/qvel"] = np.hsplit(STATES[rows], 2)
            file["observations/effort"] = file["action"] = ACTIONS[rows]
            file["observations/images/top"] = np.zeros((len(STATES[rows]), 50), np.uint8)
    check(episodes := load_data(tmp_path / "aloha"), "aloha", [12, 18])
    assert warned(episodes, "observations/effort")

    (tmp_path / "trajectory.json").write_text('{"env_info": {"env_id": "PickCube-v1"}}')
    with h5py.File(tmp_path / "trajectory.h5", "w") as file:
        for number, rows in ((2, slice(12)), (10, slice(12, 30))):
            (group := file.create_group(f"traj_{number}")).create_group("obs")
            group["env_states/articulations/panda"] = np.vstack([STATES[rows], [99, 99]])
            group["actions"] = ACTIONS[rows]
            group["success"] = group["terminated"] = np.arange(len(STATES[rows])) > 8
    check(episodes := load_data(tmp_path / "trajectory.h5"), "maniskill", [12, 18])
    assert episodes.has_successor.all() and not episodes.terminated.any()
    assert episodes.env_id == "PickCube-v1" and warned(episodes, "env_states")

    later = np.where(np.arange(30)[:, None] == 11, 99, STATES + 0.5)
    arrays = {"obs": STATES, "next_obs": later, "action": ACTIONS, "index": [0, 12]}
    np.savez(tmp_path / "neorl.npz", **arrays, reward=np.ones((30, 1)), done=np.zeros((30, 1)))
    check(episodes := load_data(tmp_path / "neorl.npz"), "neorl", [12, 18])
    assert episodes.returns().tolist() == [12, 18] and episodes.warnings == []


def write_bag(path, kind, lost=(), unchanged=()):
    """States at 100 Hz that arrive late, their joints in either order; commands at 50 Hz."""
    store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.ROS2_JAZZY)
    types, serialise = store.types, store.serialize_ros1 if kind == "ros1" else store.serialize_cdr
    plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
    writer = (
        rosbag1.Writer(path)
        if kind == "ros1"
        else rosbag2.Writer(path, version=9, storage_plugin=plugin)
    )
    with writer as bag:
        topics = {"/joint_states": "sensor_msgs/msg/JointState", "/command": "std_msgs/msg/Float64"}
        state, command = (bag.add_connection(*x, typestore=store) for x in topics.items())
        for tick in range(59):
            time, order = EPOCH + tick * 10**7, slice(None, None, -1 if tick % 3 else 1)
            stamp = types["builtin_interfaces/msg/Time"](*divmod(time, 10**9))
            header = types["std_msgs/msg/Header"](*[tick][: kind == "ros1"], stamp, "")
            position = np.array([tick / 4, tick / 4 + 0.25])[order].copy()
            joints = types[state.msgtype](
                header, ["elbow", "wrist"][order], position, *[np.empty(0)] * 2
            )
            if tick % 2 == 0 and tick // 2 not in unchanged:
                message = types[command.msgtype](float(ACTIONS[tick // 2, 0]))
                bag.write(command, time, serialise(message, command.msgtype))
            if tick not in lost:
                bag.write(state, time + 7 * 10**6, serialise(joints, state.msgtype))
    return path


@pytest.mark.parametrize("kind", ["ros1", "ros2", "mcap"])
def test_bags(kind, tmp_path):
    path = write_bag(tmp_path / ("run.bag" if kind == "ros1" else "run"), kind)
    check(load_data(path, TOPICS), "ros1" if kind == "ros1" else "ros2", [30], 0.02)
    (file,) = [path] if kind == "ros1" else path.glob("run*")
    check(load_data(file, TOPICS), kind, [30], 0.02)
    with pytest.raises(UnderstudyError, match=r"/joint_states \(.*JointState\): position/elbow"):
        load_data(path)
    with pytest.raises(UnderstudyError, match=r"actions names /cmd, which it lacks(.|\n)*/command"):
        load_data(path, TOPICS | {"actions": "/cmd"})
    file.write_bytes(file.read_bytes()[:3000])
    with pytest.raises(UnderstudyError, match="truncated or damaged"):
        load_data(file, TOPICS)


def test_missing_states_cut_a_bag_and_missing_commands_stand(tmp_path):
    path = write_bag(tmp_path / "run.bag", "ros1", lost=range(19, 24), unchanged=(20, 21, 28, 29))
    episodes = load_data(path, TOPICS)
    assert episodes.lengths.tolist() == [10, 18]
    assert (-episodes.actions[17:, 0] - 0.5).tolist() == [19, 19, 19, *range(22, 28), 27, 27]


def test_mcap_with_json_and_a_type_name_that_is_code(tmp_path):
    def write(name, encoding):
        with (path := tmp_path / "log.mcap").open("wb") as file:
            (writer := McapWriter(file)).start()
            channel = writer.register_channel(
                "rig", encoding, writer.register_schema(name, "ros2msg", b"")
            )
            for tick, (state, action) in enumerate(
                zip(STATES.tolist(), ACTIONS[:, 0].tolist(), strict=True)
            ):
                data = json.dumps({"arm": {"q": state}, "u": action}).encode()
                writer.add_message(channel, tick * 2 * 10**7, data, 0)
            writer.finish()
        return load_data(path, {"observations": "rig.arm.q", "actions": "rig.u"})

    check(write("Rig", "json"), "mcap", [30], 0.02)
    with pytest.raises(UnderstudyError, match="not the name of a message type"):
        write("a/msg/B(print(1))", "cdr")


def test_real_rigs(shared_data):
    names = {"observations": ["pos_meas*", "vel_meas*"], "actions": "tau_con*"}
    expert = load_data(shared_data / "rigs/mcpilco", names)
    assert (len(expert), expert.period) == (3300, 0.0303)
    assert load_data(shared_data / "rigs/excitation", names).period == pytest.approx(0.002, 0.05)
