"""CPU time and peak memory of reading a rig's CSV files, beside pandas alone on the same files.

./run python -m benchmarks.reading
"""

import os
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scale import measure

_SIZES = [(1, 1000), (1, 10**6), (800, 500)]  # files, and rows in each
_READ = (
    "import pipeline; pipeline.load_data('logs', dict(observations='joint*', actions='force*'){})"
)
_WAYS = {
    "As recorded": _READ.format(""),
    "Resampled to a fifth": _READ.format(", 0.05"),
    "pandas alone": "import glob, pandas; x = [pandas.read_csv(x) for x in glob.glob('logs/*')]",
}


def write(folder: Path, files: int, rows: int) -> None:
    """A jittery clock at 100 Hz that loses one row in 10,000, six joints and two forces."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    folder.mkdir()
    draws = np.random.default_rng(0)
    names = [*(f"joint {i} [rad]" for i in range(6)), "force 0 [N]", "force 1 [N]"]
    for number in range(files):
        ticks = (1 + (draws.random(rows) < 1e-4)).cumsum() + draws.normal(0, 0.03, rows)
        signals = {name: draws.random(rows, np.float32) for name in names}
        table = pa.table({"time [s]": (0.01 * ticks).round(5)} | signals)
        csv.write_csv(table, folder / f"run_{number}.csv")


def cost(folder: Path, code: str) -> tuple[float, int, int]:
    """CPU seconds, peak bytes and exit status."""
    before = sum(os.times()[2:4])
    _, peak, status = measure(folder, "-c", code)
    return sum(os.times()[2:4]) - before, peak, status


def main() -> None:
    print(f"| Files | Rows in all | {' | '.join(_WAYS)} |\n|{' --- |' * (2 + len(_WAYS))}")
    for files, rows in _SIZES:
        with TemporaryDirectory() as scratch:
            # In a process of its own, since a child's peak memory starts from its parent's.
            arguments = Path(scratch, "logs"), files, rows
            (writer := get_context("spawn").Process(target=write, args=arguments)).start()
            writer.join()
            found = [cost(Path(scratch), code) for code in _WAYS.values()]
        cells = ("failed" if bad else f"{s:.1f} s, {peak / 1e9:.2f} GB" for s, peak, bad in found)
        print(f"| {files:,} | {files * rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
