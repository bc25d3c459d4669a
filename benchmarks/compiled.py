"""The size of a C export on a Cortex-M4, and its time on this CPU beside ONNX Runtime's."""

import subprocess
import time
from pathlib import Path

import numpy as np

from pipeline import TrainedPolicy

_STRICT = "-std=c99 -O2 -Wall -Wextra -Wpedantic -Wconversion -Wdouble-promotion -Wshadow -Werror"
_ARM = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard"
_STEPS, _ROWS = 20_000, 100
_TIMER = """
#include <stdio.h>
#include <time.h>
#include "policy.h"
int main(void) {
    static policy_readings rows[%(rows)d];
    policy_state state; policy_commands commands; policy_status status;
    if (fread(rows, sizeof rows, 1, fopen("rows.bin", "rb")) != 1) return 1;
    policy_init(&state);
    clock_t start = clock();
    for (int i = 0; i < %(steps)d; i++)
        policy_step(&state, rows + i %% %(rows)d, 0, &commands, &status);
    printf("%%f", 1e6 * (clock() - start) / CLOCKS_PER_SEC / %(steps)d);
}
"""


def run(command: str, folder: Path) -> str:
    return subprocess.check_output(command.split(), cwd=folder, text=True)


def footprint(folder: Path) -> dict[str, int]:
    """In bytes, with the parts of libm that it calls. A warning or a failed self-test raises."""
    for compiler in ("gcc", "clang"):
        run(f"{compiler} {_STRICT} policy.c policy_test.c -o test -lm", folder)
        run("./test", folder)
    run(f"{_ARM} {_STRICT} -fstack-usage -c policy.c", folder)
    linking = "--specs=nano.specs -nostartfiles -Wl,--gc-sections,-e,policy_step,-u,policy_init"
    run(f"{_ARM} {linking} policy.o -o policy.elf -lm", folder)
    code, data, zeroed = map(int, run("arm-none-eabi-size policy.elf", folder).split()[6:9])
    stack = sum(int(x.split("\t")[1]) for x in (folder / "policy.su").read_text().splitlines())
    state = 4 * int((folder / "policy.h").read_text().split("float values[")[1].split("]")[0])
    return {"flash": code + data, "ram": data + zeroed + stack + state}


def speeds(policy: TrainedPolicy, folder: Path, exported: Path) -> dict[str, float]:
    """CPU microseconds for one step. ONNX Runtime's include its call from Python."""
    import onnxruntime

    assert policy.training_range
    low, high = np.array(policy.training_range)
    wobble = 0.01 * np.random.default_rng(0).normal(size=(_ROWS, 1, len(low)))
    (rows := (low + (high - low) * (0.5 + wobble)).astype(np.float32)).tofile(folder / "rows.bin")
    (folder / "timer.c").write_text(_TIMER % {"rows": _ROWS, "steps": _STEPS})
    run("gcc -O2 timer.c policy.c -o timer -lm", folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported, options)
    state, started = np.zeros((1, policy.memory), np.float32), time.process_time()
    for step in range(steps := _STEPS // 10):
        state = session.run(None, {"observations": rows[step % _ROWS], "state": state})[1]
    onnx = 1e6 * (time.process_time() - started) / steps
    return {"c_us": round(float(run("./timer", folder)), 2), "onnx_us": round(onnx, 1)}
