"""Time a small training step on an idle machine, and beside a program that keeps one core busy.

    ./run python -m benchmarks.threads [--threads N] [--seconds 2.5] [--repeats 4]

The settings take turns, so that drift in the machine's speed affects all alike.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import nn

from pipeline.core.threads import using_threads
from pipeline.runtime.driver.stage import thread_count

# It ends by itself if this process is killed.
_BUSY = "import os; parent = os.getppid(); print(flush=True)\nwhile os.getppid() == parent: pass"


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", _BUSY], stdout=subprocess.PIPE) as program:
        assert program.stdout
        program.stdout.readline()
        try:
            yield
        finally:
            program.kill()


def training_step() -> Callable[[], None]:
    sizes = (24, 512), (512, 512), (512, 18)
    net = nn.Sequential(*(x for size in sizes for x in (nn.Linear(*size), nn.SiLU())))
    optimiser, rows = torch.optim.Adam(net.parameters()), torch.randn(512, 24)

    def step() -> None:
        optimiser.zero_grad()
        (net(rows) - rows[:, :18]).square().mean().backward()
        optimiser.step()

    return step


def milliseconds(step: Callable[[], None], seconds: float) -> float:
    started, steps = time.perf_counter(), 0
    while (took := time.perf_counter() - started) < seconds:
        step()
        steps += 1
    return 1000 * took / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=thread_count({}))
    parser.add_argument("--seconds", type=float, default=2.5, help="of each turn")
    parser.add_argument("--repeats", type=int, default=4)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    settings: dict[str, Callable[[], AbstractContextManager[None]]] = {
        f"Understudy, {args.threads} threads": lambda: using_threads(args.threads),
        f"Plain torch, {args.threads} threads": nullcontext,
        "One thread": lambda: using_threads(1),
    }
    (step := training_step())()
    times = defaultdict(list)
    for _ in range(args.repeats):
        for load in (nullcontext, busy_core):
            for name, setting in settings.items():
                with load(), setting():
                    times[name, load].append(milliseconds(step, args.seconds))
    print("| Setting | Idle, ms | Beside a busy core, ms | Busy over idle |\n|---|---|---|---|")
    for name in settings:
        idle, busy = (statistics.median(times[name, x]) for x in (nullcontext, busy_core))
        print(f"| {name} | {idle:.1f} | {busy:.1f} | {busy / idle:.1f} |")


if __name__ == "__main__":
    main()
