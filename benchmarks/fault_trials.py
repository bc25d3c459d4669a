"""Run a policy's C export on one outside system, with sound sensors and with faulty ones.

`benchmarks.guard` starts this in that system's own environment, which has no Understudy:

    python fault_trials.py SYSTEM FOLDER CLEAN_STEPS
"""

import ctypes
import importlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FAULTS = "nan", "wild", "falls_off", "slips_off", "freezes"
_EPISODES, _SLIP, _UNSEEN_SEED = 3, 0.8, 1


class Compiled:
    """One episode of a policy whose readings are all floats, from a shared library."""

    def __init__(self, library: Path, facts: dict[str, Any]):
        self._step = ctypes.CDLL(str(library)).policy_step
        self._state = np.zeros(facts["memory"], np.float32)
        self._commands = np.zeros(facts["actions"], np.int64 if facts["choices"] else np.float32)
        self.status = np.zeros(1 + len(facts["range"][0]), np.int32)

    def __call__(self, readings: Array) -> Array:
        given = self._state, readings.astype(np.float32), None, self._commands, self.status
        self._step(*(x if x is None else x.ctypes.data_as(ctypes.c_void_p) for x in given))
        return self._commands.astype(float)


def sensor(fault: str, first: float, far_end: float, noise: float) -> Callable[[int, float], float]:
    """From the steps since the fault and the true value, to the reading.

    A probe that is off reads the end of the logged range that is further away, with some noise.
    """
    draws = np.random.default_rng(0)

    def reading(age: int, true: float) -> float:
        if fault in ("nan", "wild"):
            return true if age else np.nan if fault == "nan" else -9999.0
        left = _SLIP ** (age + 1) if fault == "slips_off" else 0.0
        off = far_end + left * (first - far_end) + noise * draws.normal()
        return first if fault == "freezes" else off

    return reading


def main(name: str, folder: Path, clean_steps: int) -> dict[str, Any]:
    harness: Any = importlib.import_module("harness")
    system = importlib.import_module(name).SYSTEM
    facts = json.loads((folder / "facts.json").read_text())
    low, high = np.array(facts["range"])

    def policy(kind: str = "guarded") -> Compiled:
        return Compiled(folder / kind / "policy.so", facts)

    def episode(index: int) -> Any:
        return system.episode("score", index, harness.streams("score", _UNSEEN_SEED, index)[0])

    def clean(index: int, gain: float) -> tuple[Array, Array]:
        act, modes = policy(), []

        def watched(readings: Array) -> Array:
            commands = act(readings)
            modes.append(act.status[0])
            return gain * commands

        run = harness.play(system, episode(index), watched, system.steps)
        return np.array(run.rows)[: len(modes), 1:], np.array(modes)

    def alarms(gain: float) -> dict[str, int]:
        modes: list[Array] = []
        while sum(map(len, modes)) < clean_steps:
            modes.append(clean(len(modes), gain)[1])
        starts = sum(int((np.diff(np.sign(x), prepend=0) > 0).sum()) for x in modes)
        return {"steps": sum(map(len, modes)), "alarms": starts}

    def faulty(kind: str, index: int, column: int, fault: str, sound: Array) -> dict[str, Any]:
        """The limits are the range of the logs and of this episode without a fault."""
        start, act, plant = len(sound) // 3, policy(kind), episode(index)
        seen, first = sound[:, : len(low)], sound[start, column]
        least, most = np.minimum(low, seen.min(0)), np.maximum(high, seen.max(0))
        far_end = max(low[column], high[column], key=lambda x: abs(x - first))
        read = sensor(fault, first, far_end, 1e-3 * (high - low)[column])
        flagged, inputs = None, []
        for age in range(-start, system.steps - start):
            readings = np.array(plant.observe(), float)
            if has_left := age > 0 and ((readings < least) | (readings > most)).any():
                break
            readings[column] = read(age, readings[column]) if age >= 0 else readings[column]
            inputs.append([*readings, *(commands := act(readings))])
            outcome = plant.step(commands)
            flagged = age if flagged is None and age >= 0 and act.status[0] else flagged
            if (has_left := outcome.failed) or outcome.done:
                break
        if kind == "guarded" and not index:
            np.save(folder / f"{fault}-{column}.npy", inputs)
        return {"flagged": flagged, "left": bool(has_left)}

    sound = [clean(index, 1.0)[0] for index in range(_EPISODES)]
    trials = {
        fault: [
            faulty("guarded", *case) | {"left_unguarded": faulty("unguarded", *case)["left"]}
            for index, rows in enumerate(sound)
            for column in facts["columns"]
            for case in [(index, column, fault, rows)]
        ]
        for fault in FAULTS
    }
    starts = {"c": policy, "unguarded": lambda: policy("unguarded")}
    starts["onnx"] = harness.onnx_policy(system, folder / "policy.onnx")
    return {
        "scores": {kind: harness.score(system, start)["score"] for kind, start in starts.items()},
        "clean": {f"{gain:g}": alarms(gain) for gain in facts["gains"]},
        "faults": trials,
    }


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))))
