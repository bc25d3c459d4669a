"""Run the whole pipeline for several seeds, each in a fresh clone of HEAD, and print the table.

    ./run python -m benchmarks.results NAME [--seeds 0 1 2] [-S key=value ...]

With `-S task=null --score-in TASK`, the exported ONNX policy is scored apart, in that preset task.
Seeds that are finished under this name, commit and params are not run again.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.exported import score_exports
from pipeline.core.files import read_json, write_json
from pipeline.evaluation.labels import LABELS
from pipeline.project import layout

RESULTS = Path("data/benchmarks")
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def absolute(setting: str) -> str:
    key, _, value = setting.partition("=")
    is_path = key in ("data.offline", "data.expert") and value != "null"
    return f"{key}='{Path(value).resolve()}'" if is_path else setting


def run_seed(
    name: str, seed: int, settings: list[str], score_in: str | None = None
) -> dict[str, Any]:
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    identity = {"commit": commit, "settings": settings, "score_in": score_in}
    path = RESULTS / name / f"seed{seed}.json"
    if path.exists() and (stored := read_json(path))["identity"] == identity:
        return dict(stored)
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = [part for each in (*settings, f"seed={seed}") for part in ("-S", absolute(each))]
    with TemporaryDirectory() as folder, path.with_suffix(".log").open("w") as log:
        subprocess.run(["git", "clone", "--quiet", ".", folder], check=True)
        started = time.perf_counter()
        process = subprocess.Popen(
            ["dvc", "exp", "run", *flags], cwd=folder, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"Error: seed {seed} failed; see {log.name}")
        result = {
            "identity": identity,
            "minutes": (time.perf_counter() - started) / 60,
            "gigabytes": usage.ru_maxrss * _MAXRSS_BYTES / 1e9,
            **read_json(folder / layout.METRICS),
            **read_json(folder / layout.REPORTS / "coverage.json"),
        }
        if score_in:
            result |= score_exports(Path(folder), score_in, seed, result["return"])
    write_json(path, result)
    return result


def row(label: str, values: list[float | None], style: str) -> str:
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return f"{label}: not measured"
    each = ", ".join(format(value, style) for value in known)
    return f"{label}: {statistics.fmean(known):{style}} ({each})"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("name")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("-S", dest="settings", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--jobs", type=int, default=1, help="seeds at once; add -S threads=1")
    parser.add_argument("--score-in", metavar="TASK")
    args = parser.parse_args()
    with ThreadPoolExecutor(args.jobs) as pool:
        runs = list(
            pool.map(
                lambda seed: run_seed(args.name, seed, args.settings, args.score_in), args.seeds
            )
        )

    print(f"{args.name}: mean (seeds {', '.join(map(str, args.seeds))})")
    for key, label in LABELS.items():
        print(row(f"{label}, score", [run["score"].get(key) for run in runs], "z.2f"), end="; ")
        print(row("return", [run["return"].get(key) for run in runs], "z.0f"))
    print(row("Coverage ratio", [run["coverage"]["ratio"] for run in runs], ".2f"))
    print(row("Minutes", [run["minutes"] for run in runs], ".1f"))
    print(row("Largest process, GB", [run["gigabytes"] for run in runs], ".2f"))


if __name__ == "__main__":
    main()
