"""How each stage's time grows with ten times the offline data.

    ./run python -m benchmarks.growth [--steps 40000]

Training is cut short: its steps do not depend on the data, and would hide the work that does.
Python's start-up is not counted, for the same reason.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.plan import BASE, Run
from benchmarks.run import execute, lay_out
from pipeline.core.files import read_record
from pipeline.methods.milo.settings import STAGE_KEYS
from pipeline.project import layout
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.driver.stage import usable_cores

_BRIEF = {
    "task": "halfcheetah",
    "ensemble": {"steps": 40},
    "warmstart": {"steps": 100},
    "optimize": {"iterations": 2},
    "baselines": {name: {"steps": 100} for name in ("bc_expert", "bc_offline", "bc_both")},
    "evaluate": {"episodes": 2, "oracle_episodes": 0},
}


def stage_seconds(steps: int) -> dict[str, float]:
    run = Run(
        "growth", BASE, 0, _BRIEF | {"collect": {"offline_steps": steps, "expert_episodes": 2}}
    )
    with TemporaryDirectory() as scratch:
        folder = lay_out(run, "cpu", usable_cores(), Path(scratch))
        execute(run, folder, list(STAGE_KEYS))
        paths = {name: folder / layout.TIMINGS / f"{name}.json" for name in STAGE_KEYS}
        return {name: read_record(x)["seconds"] for name, x in paths.items() if x.exists()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=40_000, help="of the smaller data set")
    steps = parser.parse_args().steps
    small, large = stage_seconds(steps), stage_seconds(10 * steps)
    for name, seconds in small.items():
        print(
            f"{name}: {seconds:.2f} s, then {large[name]:.2f} s: {large[name] / seconds:.1f} times"
        )


if __name__ == "__main__":
    run_command(main)
