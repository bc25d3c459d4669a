"""Time the main pipeline of HEAD beside that of an earlier commit, each in a fresh clone.

    ./run python -m benchmarks.release [--against 10abdd4] [--tiny] [--float32] [--threads N]

With --tiny next to nothing is trained. With --float32 no stage uses bfloat16.
Overhead is the time outside the stages' own work: starting DVC and Python, plots and tracking.
"""

import argparse
import os
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.tables import table
from pipeline.core.files import read_json, write_json
from pipeline.project import layout
from pipeline.project.console import say
from pipeline.project.validation import overlay, read_yaml

_TINY = Path("tests/tiny.yaml")
FLOAT32 = {
    "ensemble": {"mixed_precision": False},
    "optimize": {"npg": {"critic": {"mixed_precision": False}}},
}
# The earlier commit runs without what today's `./run` sets.
_TUNING = "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"


def timed_run(commit: str, changes: dict[str, Any]) -> tuple[float, float, float]:
    """Its seconds, those of them that are overhead, and its score."""
    unset = {"DVC_ROOT", "MLFLOW_TRACKING_URI", "PYTHONDONTWRITEBYTECODE"}
    unset.update(_TUNING if commit != "HEAD" else ())
    own = {key: x for key, x in os.environ.items() if key not in unset}
    with TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ".", folder], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=folder, check=True)
        params = Path(folder, layout.PARAMS)
        write_json(params, overlay(read_yaml(params), changes))
        started = time.perf_counter()
        subprocess.run(["dvc", "repro"], cwd=folder, env=own, check=True, capture_output=True)
        seconds = time.perf_counter() - started
        stages = {x.stem: read_json(x)["seconds"] for x in (folder / layout.MAIN.timings).iterdir()}
        say(f"{commit}: {seconds:.0f} s, of which {stages}")
        score = read_json(folder / layout.METRICS)["score"]["milo"]
        return seconds, seconds - sum(stages.values()), score


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--against", nargs="*", default=["10abdd4"], metavar="COMMIT")
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--float32", action="store_true")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    changes = overlay(read_yaml(_TINY)["main"] if args.tiny else {}, {"seed": args.seed})
    changes = overlay(changes, FLOAT32 if args.float32 else {})
    changes |= {"threads": args.threads} if args.threads else {}
    commits = *args.against, "HEAD"
    # In turns, since the machine's speed drifts.
    runs = [[timed_run(commit, changes) for commit in commits] for _ in range(args.repeats)]
    rows = []
    for commit, own in zip(commits, zip(*runs, strict=True), strict=True):
        seconds, overhead, score = map(median, zip(*own, strict=True))
        rows.append([commit, f"{seconds:.0f}", f"{overhead:.0f}", f"{score:.2f}"])
    print(table(["Commit", "Seconds", "Overhead", "Score"], rows))


if __name__ == "__main__":
    main()
