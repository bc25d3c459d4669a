"""Time and peak memory of the `prepare` stage at two sizes, beside a bare read of the same file.

./run python -m benchmarks.scale [--layouts d4rl parquet] [--small 1000000] [--large 10000000]
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

_WIDTHS = {"observations": 17, "actions": 6, "next_observations": 17}
_ROW_BYTES = 4 * sum(_WIDTHS.values()) + 4 + 2
_EPISODE = 1000
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
_BARE_READS = {
    "d4rl": "import h5py; x = [a[()] for a in h5py.File('logs').values()]",
    "npz": "import numpy; x = dict(numpy.load('logs'))",
    "parquet": "import pandas; x = pandas.read_parquet('logs')",
    "csv": "import pandas; x = pandas.read_csv('logs', dtype='float32')",
}


def write(path: Path, layout: str, rows: int) -> None:
    """Walker2d's widths, in float32."""
    import h5py
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv, parquet

    rng = np.random.default_rng(0)
    states = rng.random((rows // _EPISODE, _EPISODE + 1, 17), np.float32)
    arrays: dict[str, Any] = {
        "observations": states[:, :-1].reshape(rows, -1),
        "actions": rng.random((rows, 6), np.float32),
        "next_observations": states[:, 1:].reshape(rows, -1),
        "rewards": rng.random(rows, np.float32),
        "terminals": np.zeros(rows, np.uint8),
        "timeouts": (np.arange(1, rows + 1) % _EPISODE == 0).view(np.uint8),
    }
    if layout == "d4rl":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    elif layout == "npz":
        with path.open("wb") as stream:
            np.savez(stream, **arrays)
    else:
        columns = {f"{k}_{i}": arrays[k][:, i] for k, n in _WIDTHS.items() for i in range(n)}
        table = pa.table(columns | {k: x for k, x in arrays.items() if k not in _WIDTHS})
        (csv.write_csv if layout == "csv" else parquet.write_table)(table, path)


def measure(folder: Path, *arguments: str) -> tuple[float, int, int]:
    """Seconds, peak bytes and exit status of a Python process."""
    started, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(Path.cwd())}
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    return time.perf_counter() - started, usage.ru_maxrss * _MAXRSS_BYTES, status


def lay_out(folder: Path) -> None:
    # Importing `run.lay_out` would load torch here, and add it to every child's peak memory.
    for place in ("dvc.yaml", "pipeline", "stages"):  # `validate` reads the stages' files.
        (folder / place).symlink_to(Path(place).resolve())
    (folder / "params.yaml").write_text("task: null\ndata: {offline: logs, expert: shown}\n")


def prepare(folder: Path, layout: str, rows: int) -> tuple[float, int]:
    # In a process of its own, since a child's peak memory starts from its parent's.
    for name, size in (("logs", rows), ("shown", 2 * _EPISODE)):
        writer = get_context("spawn").Process(target=write, args=(folder / name, layout, size))
        writer.start()
        writer.join()
    shutil.rmtree(folder / "data", ignore_errors=True)
    measure(folder, "-m", "stages.validate")
    seconds, peak, status = measure(folder, "-m", "stages.prepare")
    if status:
        sys.exit("Error: prepare failed")
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layouts", nargs="+", choices=_BARE_READS, default=["d4rl", "parquet"])
    parser.add_argument("--small", type=int, default=10**6)
    parser.add_argument("--large", type=int, default=10**7)
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        lay_out(folder := Path(scratch))
        for layout in args.layouts:
            # The first run also creates the MLflow store.
            idle = [prepare(folder, layout, 2 * _EPISODE) for _ in range(2)][-1][0]
            print(f"{layout}: {idle:.1f} s for next to no data")
            times = []
            for rows in (args.small, args.large):
                seconds, peak = prepare(folder, layout, rows)
                bare_seconds, bare_peak, _ = measure(folder, "-c", _BARE_READS[layout])
                times.append(seconds)
                print(
                    f"  {rows:>11,} transitions ({rows * _ROW_BYTES / 1e9:.2f} GB): "
                    f"{seconds:.1f} s, {peak / 1e9:.2f} GB; "
                    f"a bare read: {bare_seconds:.1f} s, {bare_peak / 1e9:.2f} GB"
                )
            print(
                f"  {times[1] / times[0]:.1f} times as long; "
                f"{peak / (args.large * _ROW_BYTES):.2f} times the data in memory",
                flush=True,
            )

        import h5py

        with h5py.File(folder / "logs", "w") as file:
            file.create_dataset("observations", (10**12, 17), "f4", chunks=True)
        seconds, peak, status = measure(folder, "-m", "stages.prepare")
        outcome = "refused" if status else "NOT refused"
        print(f"A file that declares 10^12 rows: {outcome} in {seconds:.1f} s, {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
