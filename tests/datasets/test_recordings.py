"""Signals with their own clocks, in files that each format's own library wrote."""

import sqlite3
import struct

import matio
import numpy as np
import pandas as pd
import pytest
from google.protobuf.type_pb2 import Field
from matio.utils import MatlabOpaque
from mcap_protobuf.writer import Writer as ProtobufWriter
from nptdms import ChannelObject, TdmsWriter
from pyulog import ULog
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.io import savemat

from pipeline import UnderstudyError, load_data
from tests.toy import warned

TIMES = np.arange(60) / 50
STATE, COMMAND = 1 + TIMES, np.cos(40 * TIMES)
START = 1_790_000_000 * 10**9
ROS1, HUMBLE = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_HUMBLE)
ROS1.register(
    get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
)


def check(path, observations, actions, rows=slice(None), **more):
    episodes = load_data(path, {"observations": observations, "actions": actions} | more)
    found = np.c_[episodes.observations, episodes.actions]
    np.testing.assert_allclose(found, np.c_[STATE, COMMAND][rows], atol=1e-5)
    assert episodes.period == pytest.approx(0.02)
    return episodes


def new(kind, *fields):
    return ROS1.types[kind.replace("/", "/msg/")](*fields)


def header(seconds, frame=""):
    stamp = new("builtin_interfaces/Time", *divmod(START + round(seconds * 1e9), 10**9))
    return new("std_msgs/Header", 0, stamp, frame)


def bag(path, *streams):
    """Each stream is a topic, a node, times of receipt and messages."""
    with rosbag1.Writer(path := path / "run.bag") as writer:
        for topic, node, times, messages in streams:
            kind = messages[0].__msgtype__
            link = writer.add_connection(topic, kind, typestore=ROS1, callerid=node)
            for time, x in zip(times, messages, strict=True):
                writer.write(link, START + round(time * 1e9), ROS1.serialize_ros1(x, kind))
    return path


def floats(topic, values, times=TIMES, node="/node"):
    return topic, node, times, [new("std_msgs/Float64", x) for x in values]


@pytest.mark.parametrize("skew", [0.3, -0.3, -5000])
def test_a_robots_clock_is_not_mixed_with_the_recorders(skew, tmp_path):
    points = [
        new("geometry_msgs/PointStamped", header(t + skew), new("geometry_msgs/Point", x, 0, 0))
        for t, x in zip(TIMES, STATE, strict=True)
    ]
    path = bag(tmp_path, ("/tip", "/node", TIMES, points), floats("/u", COMMAND, TIMES + 0.001))
    assert warned(check(path, "/tip/point/x", "/u"), "recorder's clock")


def test_frames_and_waypoints(tmp_path):
    def frame(time, child, x):
        turn = new("geometry_msgs/Quaternion", 0, 0, 0, 1)
        pose = new("geometry_msgs/Transform", new("geometry_msgs/Vector3", x, 0, 0), turn)
        return new("geometry_msgs/TransformStamped", header(time, "odom"), child, pose)

    def waypoint(number, x):
        due = new("builtin_interfaces/Duration", 0, (number + 1) * 2 * 10**7)
        return new("trajectory_msgs/JointTrajectoryPoint", np.array([x]), *[np.empty(0)] * 3, due)

    frames = [
        new("tf2_msgs/TFMessage", [frame(t, "base", x), frame(t, "arm", -7)][:: (-1) ** n])
        for n, (t, x) in enumerate(zip(TIMES, STATE, strict=True))
    ]
    # The last two waypoints of each plan are replaced before they are due.
    plans = [
        new(
            "trajectory_msgs/JointTrajectory",
            header(t),
            ["elbow"],
            [waypoint(*x) for x in enumerate([*own, 9, 9])],
        )
        for t, own in zip(TIMES[::10], COMMAND.reshape(6, 10), strict=True)
    ]
    path = bag(tmp_path, ("/tf", "/a", TIMES, frames), ("/plan", "/b", TIMES[::10], plans))
    check(path, "/tf/transforms/base/transform/translation/x", "/plan/points/positions")


@pytest.mark.parametrize("other", ["/teleop", "/node"])
def test_two_publishers_are_never_interleaved(other, tmp_path):
    smooth = 2 + np.sin(TIMES)
    streams = [floats("/u", COMMAND), floats("/u", 0 * TIMES, TIMES + 0.007, other)]
    if other == "/node":
        streams = [floats("/u", np.c_[smooth, 0 * TIMES].ravel(), np.arange(120) / 100)]
    path = bag(tmp_path, floats("/x", STATE), *streams)
    with pytest.raises(UnderstudyError, match=r"data\.columns\.publisher"):
        check(path, "/x", "/u")
    if other != "/node":
        check(path, "/x", "/u", publisher="/node")


def test_a_humble_bag_whose_type_has_changed_since(tmp_path):
    types, kind = HUMBLE.types, "sensor_msgs/msg/Range"
    with rosbag2.Writer(path := tmp_path / "run", version=8) as writer:
        links = [writer.add_connection(x, kind, typestore=HUMBLE) for x in ("/x", "/u")]
        head = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
        for time, *values in zip(TIMES, STATE, COMMAND, strict=True):
            for link, x in zip(links, values, strict=True):
                data = HUMBLE.serialize_cdr(types[kind](head, 0, 0.1, 0, 9, x), kind)
                writer.write(link, START + round(time * 1e9), data)
    with sqlite3.connect(path / "run.db3") as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version=3")
    database.close()
    check(path, "/x/range", "/u/range")


def test_protobuf_keeps_its_zeros(tmp_path):
    with (path := tmp_path / "run.mcap").open("wb") as file, ProtobufWriter(file) as writer:
        for n in range(60):
            writer.write_message("/rig", Field(number=n, oneof_index=n % 3), n * 2 * 10**7)
    found = load_data(path, {"observations": "/rig/number", "actions": "/rig/oneof_index"})
    assert np.c_[found.observations, found.actions].tolist() == [[n, n % 3] for n in range(60)]


def test_ulog(tmp_path):
    def record(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    records = [record("F", b"rates:uint64_t timestamp;float[2] xy;")]
    records += [record("A", struct.pack("<BH", n, n) + b"rates") for n in range(2)]
    for time, *values in zip(TIMES, STATE, COMMAND, strict=True):
        stamp = 10**9 + round(time * 1e6)
        records += [record("D", struct.pack("<HQff", n, stamp, 0, x)) for n, x in enumerate(values)]
    (path := tmp_path / "log.ulg").write_bytes(
        b"ULog\x01\x12\x35\x01" + bytes(8) + b"".join(records)
    )
    check(path, "rates/xy[1]", "rates_1.xy[1]")


def test_a_real_px4_log_has_the_values_that_pyulog_gives(shared_data):
    path = shared_data / "px4/sample_log_small.ulg"
    names = {"observations": "vehicle_angular_velocity/xyz", "actions": "actuator_controls_0"}
    found, log = load_data(path, names), ULog(str(path))
    assert found.period == pytest.approx(0.00245, 0.01) and found.widths == (3, 8)
    for topic, field, values in (
        ("vehicle_angular_velocity", "xyz[0]", found.observations),
        ("actuator_controls_0", "control[0]", found.actions),
    ):
        assert np.isin(log.get_dataset(topic).data[field], values[:, 0]).all()


def test_ardupilot_in_binary_and_as_text(tmp_path):
    pytest.importorskip("pymavlink")
    kinds = [(128, 89, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns")]
    kinds += [(1, 15, "ATT", "Qf", "TimeUS,Roll"), (2, 15, "RCOU", "Qf", "TimeUS,C1")]
    data = [
        struct.pack("<3sBB4s16s64s", b"\xa3\x95\x80", a, b, *map(str.encode, x))
        for a, b, *x in kinds
    ]
    lines = [", ".join(map(str, ["FMT", *x])) for x in kinds]
    for time, *values in zip(TIMES, STATE, COMMAND, strict=True):
        for (number, _, name, *_), x in zip(kinds[1:], values, strict=True):
            data.append(
                struct.pack("<2sBQf", b"\xa3\x95", number, stamp := round(1e9 + time * 1e6), x)
            )
            lines.append(f"{name}, {stamp}, {x}")
    (tmp_path / "1.BIN").write_bytes(b"".join(data))
    (tmp_path / "1.log").write_text("\n".join([*lines, ""]))
    for path in tmp_path.iterdir():
        check(path, "ATT.Roll", "RCOU")
    with pytest.raises(UnderstudyError, match="ATT: Roll"):
        load_data(path)


def test_mdf_with_invalid_samples_and_a_formula_that_is_code(tmp_path):
    asammdf = pytest.importorskip("asammdf")

    def written(formula):
        with asammdf.MDF(version="4.10") as file:
            about = {"unit": "m", "conversion": {"formula": formula}}
            file.append([asammdf.Signal(STATE / 2, TIMES, name="level", **about)])
            file.append([asammdf.Signal(COMMAND, TIMES, name="u", invalidation_bits=TIMES < 0.19)])
            return file.save(tmp_path / "run.mf4", overwrite=True)

    episodes = check(written("X * 2"), "level", "u", slice(10, None))
    assert list(episodes.observation_parts) == ["level [m]"]
    with pytest.raises(UnderstudyError, match="no plain arithmetic"):
        check(written("print(X)"), "level", "u")


def test_tdms_waveforms_that_start_apart_and_time_channels(tmp_path):
    start = np.datetime64("2026-01-01T00:00:00", "us")
    about = {"wf_increment": 0.02, "wf_start_offset": 0.0, "wf_start_time": start}
    later = about | {"wf_start_time": start + np.timedelta64(100, "ms")}
    with TdmsWriter(path := tmp_path / "run.tdms") as writer:
        waves = [
            ChannelObject("AI", "x", STATE, about),
            ChannelObject("AO", "u", COMMAND[5:], later),
        ]
        table = {"Time": TIMES, "level": STATE, "valve": COMMAND}
        writer.write_segment([*waves, *(ChannelObject("Log", *x) for x in table.items())])
    check(path, "AI/x", "u", slice(5, None))
    check(path, "level", "Log/valve")


def timeseries(values, **clock):
    about = {"Units": np.array(["seconds"]), "Length": np.array([[60.0]])} | clock
    parts = {
        "TimeInfo": MatlabOpaque(about, "tsdata.timemetadata"),
        "DataInfo": MatlabOpaque({"Units": np.array(["V"])}, "tsdata.datametadata"),
    }
    return MatlabOpaque(parts | {"Data_": values}, "timeseries")


def test_what_matlab_and_simulink_save(tmp_path):
    path, column = tmp_path / "run.mat", TIMES[:, None]
    even = {"Start_": np.zeros((1, 1)), "Increment_": np.full((1, 1), 0.02)}
    both = timeseries(np.stack([0 * STATE, STATE])[:, None], Time_=column)
    matio.save_to_mat(str(path), {"y": both, "u": timeseries(COMMAND[:, None], **even)}, "v7")
    assert list(check(path, "y[1]", "u").action_parts) == ["u [V]"]
    frame = pd.DataFrame({"y": STATE, "u": COMMAND}, pd.to_timedelta(20 * np.arange(60), "ms"))
    matio.save_to_mat(str(path), {"log": frame})
    check(path, "y", "u")
    signals = np.array(
        [[(STATE[:, None], "y"), (COMMAND[:, None], "")]], [("values", "O"), ("label", "O")]
    )
    savemat(path, {"scope": {"time": column, "signals": signals}})
    check(path, "y", "signals/1/values")
    savemat(path, {"a": {"t": column, "y": STATE}, "b": {"t": column[5:], "u": COMMAND[5:]}})
    check(path, "a/y", "b/u", slice(5, None))
    savemat(path, {"data": np.stack([TIMES, STATE, COMMAND]), "A": np.eye(3)})
    check(path, 1, 2, time=0)
    check(path, "data[1]", "data/2", time="data[0]")
    savemat(
        path,
        {"t": TIMES, "x": np.stack([STATE, STATE]), "u": COMMAND}
        | dict.fromkeys("ABCQ", np.eye(2)),
    )
    assert load_data(path, {"observations": "x"}).observations.shape == (60, 2)


def test_real_heaters(shared_data):
    heaters = {"mv1": "q1", "mv2": "q2"} | {
        f"{x}[{n}]": f"q{n + 1}" for x in ("u1u2", "mv1mv2") for n in (0, 1)
    }
    names = {
        "observations": ["y1y2", "u1", "u2"],
        "actions": ["q1", "q2"],
        "set_points": ["u1", "u2"],
    }
    found = load_data(shared_data / "tclab", names | {"rename": heaters}, 10)
    assert found.lengths.tolist() == [384] * 3 + [781] * 6 + [384] * 3
    means = [
        found.observations[x : x + n, :2].mean(0)
        for x, n in zip(found.starts, found.lengths, strict=True)
    ]
    np.testing.assert_allclose(means[::3][:2], [[52.30, 50.99], [78.61, 66.19]], atol=0.15)
    assert len(np.unique(found.observations[:384, 2])) == 7
