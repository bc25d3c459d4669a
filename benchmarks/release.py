"""Time the main pipeline of HEAD beside that of an earlier commit, each in a fresh clone.

    ./run python -m benchmarks.release [--against 10abdd4] [--tiny] [--float32] [--threads N...]

With --tiny next to nothing is trained, so the time is that of starting and tracking.
With --float32 no stage uses bfloat16. The runs take turns, a second or so at a time, because a
shared machine's speed can drift by half within minutes.
"""

import argparse
import os
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.tables import table
from pipeline.core.files import read_json, write_json
from pipeline.project import layout
from pipeline.project.validation import overlay, read_yaml

_TINY = Path("tests/tiny.yaml")
FLOAT32 = {
    "ensemble": {"mixed_precision": False},
    "optimize": {"npg": {"critic": {"mixed_precision": False}}},
}
# The earlier commit runs without what today's `./run` sets.
_TUNING = "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"
_TURN_SECONDS = {"HEAD": 0.5}  # Other commits get longer turns, so that all end at about one time.
_OTHER_TURN_SECONDS = 1.25


class PausedRun:
    def __init__(self, commit: str, changes: dict[str, Any], stack: ExitStack):
        self.commit, self.seconds = commit, 0.0
        self._folder = folder = Path(stack.enter_context(TemporaryDirectory()))
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ".", folder], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=folder, check=True)
        write_json(folder / layout.PARAMS, overlay(read_yaml(folder / layout.PARAMS), changes))
        unset = {"DVC_ROOT", "MLFLOW_TRACKING_URI", "PYTHONDONTWRITEBYTECODE"}
        unset.update(_TUNING if commit != "HEAD" else ())
        own = {key: x for key, x in os.environ.items() if key not in unset}
        log = stack.enter_context((folder / ".git/log").open("w"))
        self._dvc = subprocess.Popen(
            ["dvc", "repro"], cwd=folder, env=own, stdout=log, stderr=log, process_group=0
        )
        stack.callback(self._signal, signal.SIGKILL)
        self._signal(signal.SIGSTOP)

    def _signal(self, number: int) -> None:
        if self._dvc.poll() is None:
            os.killpg(self._dvc.pid, number)

    def take_turn(self) -> bool:
        """Whether it needs another."""
        started = time.perf_counter()
        self._signal(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            self._dvc.wait(_TURN_SECONDS.get(self.commit, _OTHER_TURN_SECONDS))
        self._signal(signal.SIGSTOP)
        self.seconds += time.perf_counter() - started
        if self._dvc.returncode:
            raise SystemExit((self._folder / ".git/log").read_text())
        return self._dvc.returncode is None

    def row(self) -> list[str]:
        score = read_json(self._folder / layout.METRICS)["score"]["milo"]
        return [f"{self.seconds:.0f}", f"{score:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--against", nargs="*", default=["10abdd4"], metavar="COMMIT")
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--float32", action="store_true")
    parser.add_argument("--threads", type=int, nargs="+", default=["auto"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    changes = overlay(read_yaml(_TINY)["main"] if args.tiny else {}, {"seed": args.seed})
    changes = overlay(changes, FLOAT32 if args.float32 else {})
    kinds = list(product([*args.against, "HEAD"], args.threads))
    for _ in range(args.repeats):
        with ExitStack() as stack:
            going = runs = [
                PausedRun(commit, overlay(changes, {"threads": threads}), stack)
                for commit, threads in kinds
            ]
            while going:
                going = [run for run in going if run.take_turn()]
            rows = [[*map(str, kind), *run.row()] for kind, run in zip(kinds, runs, strict=True)]
            print(table(["Commit", "Threads", "Seconds", "Score"], rows), flush=True)


if __name__ == "__main__":
    main()
