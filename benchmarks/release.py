"""Time the main pipeline of HEAD beside that of an earlier commit, each in a fresh clone.

    ./run python -m benchmarks.release [--against 10abdd4] [--tiny] [--repeats 1]

With --tiny next to nothing is trained, so the time is that of starting and tracking.
"""

import argparse
import os
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.tables import table
from pipeline.core.files import read_json, write_json
from pipeline.project import layout
from pipeline.project.validation import overlay, read_yaml

_TINY = Path("tests/tiny.yaml")


def timed_run(commit: str, is_tiny: bool) -> tuple[float, float]:
    """Its seconds and its score."""
    own = {k: x for k, x in os.environ.items() if k not in ("DVC_ROOT", "MLFLOW_TRACKING_URI")}
    with TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ".", folder], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=folder, check=True)
        if is_tiny:
            params = Path(folder, layout.PARAMS)
            write_json(params, overlay(read_yaml(params), read_yaml(_TINY)["main"]))
        started = time.perf_counter()
        subprocess.run(["dvc", "repro"], cwd=folder, env=own, check=True, capture_output=True)
        return time.perf_counter() - started, read_json(folder / layout.METRICS)["score"]["milo"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--against", default="10abdd4", metavar="COMMIT")
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    commits = args.against, "HEAD"
    # In turns, since the machine's speed drifts.
    runs = [[timed_run(commit, args.tiny) for commit in commits] for _ in range(args.repeats)]
    rows = [
        [commit, f"{median(seconds for seconds, _ in own):.0f}", f"{own[0][1]:.2f}"]
        for commit, own in zip(commits, zip(*runs, strict=True), strict=True)
    ]
    print(table(["Commit", "Seconds", "Score"], rows))


if __name__ == "__main__":
    main()
