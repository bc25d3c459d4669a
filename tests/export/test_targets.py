"""Every target does what Python does, in closed loop and through faults."""

import copy
import json
import re
import shutil
import subprocess
from functools import cache
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline import TrainedPolicy, UnderstudyError
from pipeline.core.task import Task
from pipeline.core.verdict import Verdict
from pipeline.export import text
from pipeline.export.description import Description, columns
from pipeline.export.fmu import write_model_fmu
from pipeline.export.graph import traced
from pipeline.nets.guard import Fault
from pipeline.nets.policy import GaussianPolicy, policy_for
from tests.export import rig, runners
from tests.export.runners import Message
from tests.projects import understudy

pytestmark = [
    pytest.mark.filterwarnings("ignore:The (guard|safe action)"),
    pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler"),
]
PIECES = ["int", "T", "t", "_2", "*/", "*)", "??/", "\\", "\n", "{", "é", "温", " ", "7"]
POLICIES = {"tracking": rig.tracking, "choosing": rig.choosing}
GRAPHS = {}


@pytest.fixture(autouse=True)
def _traced_once(monkeypatch):
    """Several targets are written from the same graph, and tracing it takes most of their time."""
    trace = Description.graph

    def graph(policy, outputs, hands_over=False):
        if (key := (policy.actor, policy.samples, hands_over, *outputs)) not in GRAPHS:
            GRAPHS[key] = trace(policy, outputs, hands_over)
        return copy.deepcopy(GRAPHS[key])

    monkeypatch.setattr(Description, "graph", graph)


@cache
def policy_called(name):
    return TrainedPolicy(POLICIES[name]())


def episode(step, is_discrete):
    plant, rows, commands = rig.Rig(seed=1), [], None
    for time in range(130):
        readings, is_manual = plant.read()[0], time in (0, 1, 2, 120, 121)
        faults = {10: np.nan, 14: np.inf, 18: -9999, 22: 30} | dict.fromkeys(range(26, 33), np.nan)
        readings[rig.HEAT] = faults.get(time, readings[rig.HEAT])
        if 50 <= time < 60:
            readings[rig.PLACE] = rig.NORTH + 0.0625
        if 75 <= time < 100:
            readings[rig.HEAT] -= min(2.5 * (time - 75), 25)
        manual = 7 if is_discrete else [70.0, 0.5]
        commands, status = step(readings, manual if is_manual else None)
        rows.append([*np.ravel(commands), *status])
        plant.step([40, np.ravel(commands)[0] / 7] if is_discrete else commands)
    return np.array(rows)


@cache
def expected(name):
    return episode(runners.python(policy_called(name), None), name == "choosing")


def test_the_episode_meets_every_fault_and_every_choice():
    assert set(expected("tracking")[:, 3:].ravel()) == set(Fault)
    assert set(expected("choosing")[:, 0]) == {-1, 2, 7}


@pytest.mark.parametrize(
    ("target", "name"),
    [
        *((x, "tracking") for x in runners.TARGETS),
        *((x, "choosing") for x in (runners.open_vino, runners.structured_text, runners.ros2)),
    ],
)
def test_it_matches_python(target, name, tmp_path):
    found = episode(target(policy_called(name), tmp_path), name == "choosing")
    ranges = np.ones(found.shape[1])
    ranges[:2] = 1 if name == "choosing" else (100, 2)
    np.testing.assert_allclose(found / ranges, expected(name) / ranges, atol=1e-5, rtol=0)


def test_onnx_has_one_signature_and_only_float32_and_common_operators(tmp_path):
    for name in POLICIES:
        model = onnx.load(*policy_called(name).export(tmp_path / "policy.onnx"))
        onnx.checker.check_model(model, full_check=True)
        graph = onnx.shape_inference.infer_shapes(model).graph
        assert [x.name for x in graph.input] == ["observations", "state"]
        assert [x.name for x in graph.output] == ["actions", "next_state", "status"]
        types = {x.type.tensor_type.elem_type for x in (*graph.input, *graph.value_info)}
        assert onnx.TensorProto.DOUBLE not in types
        assert not {x.op_type for x in graph.node} & {"IsNaN", "IsInf", "Reciprocal", "Constant"}
        constants = {x.name for x in graph.initializer}
        assert not [x for x in graph.node if constants >= set(x.input)]


def online(generator, size=3, **config):
    return policy_for(Task("", "", size, (-1.0,), (3.0,), 9), [4], generator, **config)


@pytest.mark.parametrize("kind", ["choosing", "plain", "recurrent"])
def test_the_self_test_passes_and_can_fail(kind, generator, tmp_path):
    trunk = {"memory": 4} if kind == "recurrent" else None
    policy = (
        policy_called(kind) if kind in POLICIES else TrainedPolicy(online(generator, trunk=trunk))
    )
    source, _, test = policy.export(tmp_path / "my rig.c")

    def passes():
        subprocess.run(
            ["cc", *runners.STRICT, source, test, "-o", tmp_path / "t", "-lm"], check=True
        )
        return subprocess.run(tmp_path / "t", capture_output=True).returncode == 0

    assert passes()
    if kind == "plain":
        source.write_text(source.read_text().replace("tanhf(", "fabsf("))
        assert not passes()
        refusal = subprocess.run(["cc", "-ffast-math", "-E", source], capture_output=True)
        assert b"without -ffast-math" in refusal.stderr


def test_a_real_parser_reads_the_function_block(tmp_path):
    from blark.parse import parse_source_code

    (path,) = policy_called("tracking").export(tmp_path / "rig.st")
    # The parser is slow, so it gets short tables, and each kind of declaration and statement once.
    code = re.sub(r"(?s):= \[.*?\];", ":= [-1.5, 2.0E-07];", path.read_text())
    head, body = code.rsplit("END_VAR", 1)
    head = re.sub(r"(?m)(^ +table_\d+ .*\n)+", r"\1", head)
    lines = {x for x in body.splitlines() if x.endswith(";") and "END_FOR" not in x}
    kinds = {word: x for x in sorted(lines, key=len)[::-1] for word in re.findall("[A-Z_]{3,}", x)}
    loop = "\n".join(["FOR i := 0 TO 1 DO", *sorted(set(kinds.values())), "END_FOR;"])
    (block,) = parse_source_code(f"{head}END_VAR\n{loop}\nEND_FUNCTION_BLOCK").transform().items
    assert str(block.name) == "FB_rig" and {"SEL", "LIMIT", "ATAN"} <= set(kinds)


def test_a_stateful_model_becomes_a_valid_fmu_that_simulates(tmp_path):
    import fmpy
    from fmpy.validation import validate_fmu

    class Lagged(torch.nn.Module):
        def forward(self, observations, actions, state):
            level, inflow = observations.split(1, 1)
            return torch.cat([0.5 * level + state + inflow, inflow], 1), 2 * actions

    sizes = {"observations": 2, "actions": 1, "state": 1}
    graph = traced(Lagged(), sizes, ["next_observations", "next_state"])
    known = columns(["level [m]", "inflow"], [1e7, 0.0])
    (path,) = write_model_fmu(tmp_path / "tank.fmu", graph, known, ["pump"], [1e7, 0], [1], 2.0)
    assert validate_fmu(path) == []
    starts = {"start_level": 1e7 + 8, "command_pump": 1, "in_inflow": 0.25}
    result = fmpy.simulate_fmu(path, stop_time=4, output_interval=1, start_values=starts)
    assert (result["out_level"] - 1e7).tolist() == [8, 8, 4.25, 4.25, 4.375]
    with pytest.raises(Exception, match="fmi2DoStep failed"):
        fmpy.simulate_fmu(path, stop_time=8, output_interval=4)


def test_the_node_of_a_policy_without_limits_does_not_keep_a_silent_sensors_value(
    generator, tmp_path
):
    task = Task("", "", 2, (-1.0,), (1.0,), 10, period=0.1)
    TrainedPolicy(policy_for(task, [4], generator)).export(tmp_path / "bare", "ros2")
    settings = json.loads((tmp_path / "bare/bare/settings.json").read_text())
    assert settings["sent_on_change"] == [False, False]


def test_the_node_uses_the_topics_and_joints_of_the_bags(tmp_path):
    class Joints(Message):
        fields = {
            "name": "sequence<string>",
            "position": "sequence<double>",
            "effort": "sequence<double>",
        }

    sensors = (
        "/oven/data/1",
        *(f"/arm/joints/position/{x}" for x in ("wrist", "slide")),
        "/goal/data",
    )
    net = rig.tracking(sensors, ("/arm/drive/effort/heater", "/arm/drive/effort/slide"))
    (policy := TrainedPolicy(net)).export(tmp_path / "rig", "ros2")
    topics = {"/oven": Message, "/arm/joints": Joints, "/goal": Message, "/arm/drive": Joints}
    ros = runners.Ros(tmp_path / "rig", topics | {"/arm": Message})
    ros.listeners["/goal"](SimpleNamespace(data=41.0))
    ros.listeners["/oven"](Message(data=[0.0, 40.0]))
    ros.listeners["/arm/joints"](Joints(name=["slide", "wrist"], position=[rig.NORTH, 1.0]))
    ros.listeners["/arm/drive"](Joints(name=["slide", "heater"], effort=[0.25, 80.0]))
    ros.tick()
    assert list(ros.sent) == ["~/status"]  # It sends no command until it is enabled.
    ros.listeners["~/enable"](Message(data=True))
    ros.tick()
    wanted = [policy.act([40, 1, rig.NORTH, 41], [80, 0.25]) for _ in range(2)][-1]
    assert ros.sent["/arm/drive"].name == ["heater", "slide"]
    assert ros.sent["/arm/drive"].effort == pytest.approx(wanted, abs=1e-3)
    for _ in range(12):  # The sensors fall silent, but a set-point is only sent when it changes.
        ros.tick()
    assert (
        ros.sent["~/status"].data == [2, 1, 1, 1, 0] and ros.sent["/arm/drive"].effort == rig.SAFE
    )


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=3).map("".join), max_size=6))
def test_any_names_become_distinct_identifiers_and_harmless_comments(names):
    fields = text.identifiers(names)
    assert len(set(fields)) == len(names) and "int" not in fields
    assert all(re.fullmatch("[a-z](_?[a-z0-9])*", x) for x in fields)
    assert all(
        x.isascii() and x.isprintable() and not set(x) & set("*?\\{")
        for x in map(text.comment, names)
    )


def test_an_untrusted_policy_is_only_exported_on_request(tmp_path):
    verdict = Verdict("untrusted", ["It does no better."], ["Keep your controller."], "optimised")
    TrainedPolicy(rig.tracking(), verdict).save(tmp_path / "weights")
    with pytest.raises(SystemExit, match=r"(?s)untrusted.*Keep your controller.*--allow-untrusted"):
        understudy(tmp_path, "export", "--format", "st", "--policy", "weights")
    assert not (tmp_path / "policy.st").exists()
    understudy(tmp_path, "export", "--format", "st", "--policy", "weights", "--allow-untrusted")
    assert "Verdict: untrusted" in (tmp_path / "policy.st").read_text()


def test_what_cannot_be_exported_is_refused_and_nothing_is_lost(generator, tmp_path):
    policy = TrainedPolicy(GaussianPolicy(1, 1, [2], generator))
    (tmp_path / "pid.h").write_text("mine")
    pictures = {"encoder": "conv", "channels": [2], "features": 2, "image_shape": [2, 2, 1]}
    for message, attempt in {
        "would overwrite": lambda: policy.export(tmp_path / "pid.c"),
        "asks for c, but the format is st": lambda: policy.export(tmp_path / "pid.c", "st"),
        "data.period": lambda: policy.export(tmp_path / "node", "ros2"),
        "no ROS 2 package": lambda: policy_called("tracking").export(tmp_path, "ros2"),
        "at random": lambda: policy_called("choosing").export(tmp_path / "a.c", sample=True),
        "operator Conv": lambda: TrainedPolicy(online(generator, 4, trunk=pictures)).export(
            tmp_path / "a.c"
        ),
    }.items():
        with pytest.raises(UnderstudyError, match=message):
            attempt()
    assert [x.read_text() for x in tmp_path.iterdir()] == ["mine"]
