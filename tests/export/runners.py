"""Each runs one target as its users do: from readings and another controller's last command, if
there is one, to commands and the status.
"""

import ctypes
import importlib.util
import re
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]


def python(policy, folder):
    policy.reset()
    return lambda readings, applied: (policy.act(readings, applied), policy.status)


def _graph(policy, run):
    state = np.zeros((1, policy.memory), np.float32)

    def step(readings, applied):
        nonlocal state
        if applied is not None:
            row = np.equal(policy.choices, applied) if policy.choices else applied
            state[0, : len(row) + 1] = [*row, 1]
        rows = np.float32([readings - policy.observation_origin])
        actions, state, status = run({"observations": rows, "state": state})
        return actions[0], status[0]

    return step


def onnx_runtime(policy, folder):
    import onnxruntime

    session = onnxruntime.InferenceSession(*policy.export(folder / "policy.onnx"))
    return _graph(policy, lambda feed: session.run(None, feed))


def open_vino(policy, folder):
    sys.modules["openvino_telemetry"] = None  # Or importing OpenVINO would report that.
    openvino = pytest.importorskip("openvino", reason="it is not installed on Arm Linux")

    exact = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    model = openvino.Core().compile_model(*policy.export(folder / "policy.onnx"), "CPU", exact)
    return _graph(policy, lambda feed: model(feed).to_tuple())


def _library(source, flags):
    command = ["cc", *flags, "-shared", "-fPIC", source, "-o", source.with_suffix(".so"), "-lm"]
    subprocess.run(command, check=True)
    return ctypes.CDLL(source.with_suffix(".so"))


def c(policy, folder):
    library = _library(policy.export(folder / "policy.c")[0], STRICT)
    kinds = ["f8" if x else "f4" for x in policy.observation_origin]
    layout = np.dtype([(f"x{i}", x) for i, x in enumerate(kinds)], align=True)
    state, status = np.ones(policy.memory, "f4"), np.zeros(1 + len(kinds), "i4")
    commands = np.zeros(len(policy.action_names), "l" if policy.choices else "f4")
    library.policy_init(state.ctypes)

    def step(readings, applied):
        applied = None if applied is None else np.array(applied, commands.dtype)
        given = state, np.array([tuple(readings)], layout), applied, commands, status
        library.policy_step(*(x if x is None else x.ctypes for x in given))
        return commands.copy(), status.copy()

    return step


_STANDARD_FUNCTIONS = """
#include <math.h>
#include <stdlib.h>
typedef float REAL; typedef double LREAL; typedef int DINT, BOOL;
static float SEL(int is_second, float first, float second) { return is_second ? second : first; }
static float LIMIT(float low, float x, float high) { return fminf(fmaxf(x, low), high); }
static float EXP(float x) { if (!isfinite(expf(x))) abort(); return expf(x); }
#define MIN fminf
#define MAX fmaxf
#define ABS fabsf
#define SIN sinf
#define COS cosf
#define ATAN atanf
#define REAL_TO_DINT (int)rintf
#define DINT_TO_REAL (float)
#define LREAL_TO_REAL (float)
"""
_INTO_C = [
    (r"(?s)\(\*.*?\*\)", ""),
    (r"(?m)^(FUNCTION_BLOCK.*|VAR\w*( CONSTANT)?)$", ""),
    (r"END_VAR\n\n(?=\w)", "void step(void) {"),
    (r"END_VAR", ""),
    (r"(?s)(\w+) : ARRAY\[0\.\.(\d+)\] OF REAL := \[(.*?)\];", r"REAL \1[\2 + 1] := {\3};"),
    (r"(\w+) : ARRAY\[0\.\.(\d+)\] OF REAL;", r"REAL \1[\2 + 1];"),
    (r"(\w+) : (\w+);", r"\2 \1;"),
    (r"(?<![#\d.-])(-?\d+\.\d+(E[+-]\d+)?)", r"\1f"),
    *{" = ": " == ", "<>": "!=", ":=": "=", " AND ": " && ", " OR ": " || ", "NOT ": "!"}.items(),
    (r"FOR (\w) = 0 TO (\d+) DO", r"for (\1 = 0; \1 <= \2; \1++) {"),
    (r"END_FOR;|END_FUNCTION_BLOCK", "}"),
    ("LREAL#", ""),
]


def structured_text(policy, folder):
    """No compiler for it is packaged, so its text is rewritten word for word as C."""
    text = policy.export(folder / "policy.st")[0].read_text()
    declared = dict(re.findall(r"(?m)^ +(\w+) : (\w+);", text))
    for pattern, replacement in _INTO_C:
        text = re.sub(pattern, replacement, text)
    (source := folder / "block.c").write_text(_STANDARD_FUNCTIONS + text)
    library, types = _library(source, []), {"REAL": ctypes.c_float, "LREAL": ctypes.c_double}
    cells = {x: types.get(kind, ctypes.c_int).in_dll(library, x) for x, kind in declared.items()}

    def named(*prefixes):
        return [cell for name, cell in cells.items() if name.startswith(prefixes)]

    def step(readings, applied):
        cells["is_manual"].value = applied is not None
        values = [*readings, *np.ravel([] if applied is None else applied).tolist()]
        for cell, value in zip(named("in_", "applied_"), values, strict=False):
            cell.value = value
        library.step()
        return [x.value for x in named("out_")], [x.value for x in named("mode", "fault_")]

    return step


def fmu(policy, folder):
    import fmpy
    from fmpy.validation import validate_fmu

    (path,) = policy.export(folder / "policy.fmu")
    assert validate_fmu(path) == []
    model = fmpy.read_model_description(path, validate=False)
    unit = fmpy.instantiate_fmu(fmpy.extract(path, folder / "unpacked"), model)
    unit.setupExperiment(), unit.enterInitializationMode(), unit.exitInitializationMode()

    def named(*prefixes):
        return [x.valueReference for x in model.modelVariables if x.name.startswith(prefixes)]

    def step(readings, applied):
        unit.setReal(named("in_", "manual"), [*readings, applied is not None])
        if applied is not None:
            unit.setReal(named("applied_"), np.ravel(applied))
        results = unit.getReal(named("out_")), unit.getReal(named("mode", "fault_"))
        for _ in range(2):  # It holds its outputs for a whole period.
            unit.doStep(0, policy.period / 2)
            assert unit.getReal(named("out_")) == results[0]
        return results

    return step


class Message(SimpleNamespace):
    """Like a ROS 2 message, of the type Float64MultiArray unless a subclass says otherwise."""

    fields = {"data": "sequence<double>"}

    def __init__(self, **values):
        super().__init__(**{key: [] for key in self.fields} | values)

    def get_fields_and_field_types(self):
        return self.fields


class Ros:
    """A stand-in for rclpy that runs one exported node, and delivers its messages at once."""

    def __init__(self, package, topics=None):
        ros, topics = self, topics or {}
        self.listeners, self.sent, self.seconds = {}, {}, 0.0

        class Node(mock.Mock):
            def __init__(self, name):
                super().__init__()
                self.declare_parameter = lambda _, value: SimpleNamespace(value=value)
                self.get_topic_names_and_types = lambda: [(x, [x]) for x in topics]
                self.create_subscription = lambda _, x, hear, __: ros.listeners.update({x: hear})
                self.create_timer = lambda period, step: vars(ros).update(period=period, step=step)

            def _get_child_mock(self, **_):
                return mock.Mock()

            def create_publisher(self, kind, topic, depth):
                return SimpleNamespace(publish=lambda x: ros.sent.update({topic: x}))

            def get_clock(self):
                time = SimpleNamespace(nanoseconds=1e9 * ros.seconds, to_msg=lambda: ros.seconds)
                return SimpleNamespace(now=lambda: time)

        kinds = dict.fromkeys(["Bool", "Float64MultiArray", "Int32MultiArray"], Message)
        modules = {
            **{x: mock.Mock() for x in ("rclpy", "rclpy.qos")},
            "rclpy.node": SimpleNamespace(Node=Node),
            "rosidl_runtime_py.utilities": SimpleNamespace(get_message=topics.get),
            "std_msgs.msg": SimpleNamespace(**kinds),
        }
        spec = importlib.util.spec_from_file_location("node", package / package.name / "node.py")
        import onnxruntime  # noqa: F401 - It could not be imported again after the patch.

        with mock.patch.dict(sys.modules, modules):
            spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        self.node = module.PolicyNode()
        self.tick()

    def tick(self):
        self.sent.clear()
        self.step()
        self.seconds += self.period


def ros2(policy, folder):
    policy.export(folder / "rig", "ros2")
    ros = Ros(folder / "rig")
    ros.listeners["~/enable"](Message(data=True))

    def step(readings, applied):
        ros.listeners["/rig/observations"](Message(data=list(readings)))
        if applied is not None:  # As if it had been disabled until now.
            ros.node.was_sending = False
            ros.listeners["/rig/actions"](Message(data=np.ravel(applied).tolist()))
        ros.tick()
        return ros.sent["/rig/actions"].data, ros.sent["~/status"].data

    return step


TARGETS = [onnx_runtime, open_vino, c, structured_text, fmu, ros2]


def first_actions(session, rows):
    """An ONNX file's actions in the first step of an episode, whether or not it has a state."""
    feed = {x.name: np.zeros((len(rows), x.shape[1]), "f") for x in session.get_inputs()}
    return session.run(["actions"], feed | {"observations": rows})[0]
