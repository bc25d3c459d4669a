"""Time the commands beside an earlier release and beside other tools, and rewrite speed.md.

    ./run python -m benchmarks.speed [--systems aircraft ...] [--parts ...] [--resume]

Run it on an idle machine. The committed code runs in fresh clones, with its defaults. Each figure
is recorded as soon as it is measured, and --resume measures only what the record lacks.
"""

import argparse
import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread

import numpy as np
import pandas as pd
import psutil

from benchmarks.outside import SCRIPTS, system_names
from benchmarks.outside.__main__ import data_folder, run_script
from benchmarks.speed.products import shares_of_the_limit
from benchmarks.speed.tables import RECORD, write_tables
from pipeline.core.errors import UnderstudyError
from pipeline.core.files import read_json, read_record, write_record
from pipeline.project import layout
from pipeline.project.console import say, warn
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.git import git, git_output

WORK, PEERS = Path("data/benchmarks/speed").resolve(), Path(__file__).with_name("uv-scripts")
_PARTS = "train", "commands", "peers", "release", "tenfold", "default"
_LAUNCH = sys.executable, "-m", "pipeline.cli.launch"  # This is `./run`, after its install.
_UNSET = "DVC_ROOT", "MLFLOW_TRACKING_URI", "PYTHONDONTWRITEBYTECODE", "OMP_NUM_THREADS"
_SAMPLE_SECONDS, _REPEATS = 1.0, 3
Found = dict[str, float]


def _watch_memory(process: psutil.Process, ended: Event, samples: list[float]) -> None:
    """Of all its processes together. A page that several share is divided among them."""
    while not ended.wait(_SAMPLE_SECONDS):
        with suppress(psutil.Error):
            # A stage that is forked outlives its parent, but stays in the session of DVC.
            sessions = {os.getsid(x.pid) for x in (process, *process.children(recursive=True))}
            family = (x for x in psutil.process_iter() if _session(x) in sessions)
            sizes = (x.memory_full_info() for x in family)
            samples.append(sum(getattr(x, "pss", x.uss) for x in sizes) / 1e9)


def _session(process: psutil.Process) -> int | None:
    with suppress(OSError):
        return os.getsid(process.pid)
    return None


class Benchmark:
    def __init__(self, options: argparse.Namespace):
        self._options, self._ends = options, time.monotonic() + 60 * options.minutes
        self._commits = {"ours": "HEAD", "release": options.against}
        self._variables = {key: x for key, x in os.environ.items() if key not in _UNSET}
        # uv reads none of pip's settings, which may name torch's build for the CPU.
        if links := os.environ.get("PIP_FIND_LINKS"):
            self._variables.setdefault("UV_FIND_LINKS", links)

    def timed(self, command: Sequence[object], folder: Path = Path()) -> Found:
        words, samples, ended = list(map(str, command)), [0.0], Event()
        with (WORK / "log").open("w") as log:
            started = time.perf_counter()
            process = psutil.Popen(
                words,
                cwd=folder,
                env=self._variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            Thread(target=_watch_memory, args=(process, ended, samples), daemon=True).start()
            try:
                status = process.wait(max(0, self._ends - time.monotonic()))
            finally:
                ended.set()
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        if status:
            raise UnderstudyError(
                f"{' '.join(words)} failed:\n{(WORK / 'log').read_text()[-2000:]}"
            )
        return {"seconds": time.perf_counter() - started, "gigabytes": max(samples)}

    def understudy(self, project: Path, *words: object) -> Found:
        return self.timed([*_LAUNCH, "understudy", *words], project)

    def fresh_project(self, tool: str, name: str) -> Path:
        shutil.rmtree(folder := WORK / tool / name, ignore_errors=True)
        git("clone", "--quiet", "--no-checkout", ".", str(folder))
        git("checkout", "--quiet", git_output("rev-parse", self._commits[tool]), folder=folder)
        return folder

    def _arguments(self, system: str, logs: Path | None = None) -> list[object]:
        data = data_folder(system).resolve()
        facts = (data / "arguments.txt").read_text().splitlines()
        return ["train", "--logs", logs or data / "logs", "--expert", data / "expert", *facts]

    def train(self, tool: str, system: str) -> Found:
        found = self.understudy(
            project := self.fresh_project(tool, system), *self._arguments(system)
        )
        self.understudy(project, "export", "policy.onnx", *["--allow-untrusted"] * (tool == "ours"))
        return found | _scored(system, project / "policy.onnx")

    def again(self, tool: str, system: str) -> Found:
        return self.understudy(WORK / tool / system, *self._arguments(system))

    def quick(self, tool: str, system: str, *words: object) -> Found:
        repeats = [self.understudy(WORK / tool / system, *words) for _ in range(_REPEATS)]
        return {"seconds": float(np.median([x["seconds"] for x in repeats]))}

    def another_goal(self, system: str) -> Found:
        """The system's stated goal, where the first run read its aims from the expert."""
        goal = json.loads(run_script(system, "describe"))["goal"]
        aims = [f"--track={name}={x['target']}:{x['tolerance']}" for name, x in goal.items()]
        return self.understudy(WORK / "ours" / system, *self._arguments(system), *aims)

    def tenfold(self, system: str) -> Found:
        """Ten copies of the logs, each with a little noise so that none is taken for a repeat."""
        (logs := WORK / "tenfold" / system).mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(0)
        for file in sorted((data_folder(system) / "logs").glob("*.csv")):
            rows = pd.read_csv(file)
            for copy in range(10):
                factors = np.r_[1, 1 + 1e-5 * rng.normal(size=rows.shape[1] - 1)]
                (rows * factors).to_csv(
                    logs / f"{copy}-{file.name}", index=False, float_format="%.7g"
                )
        return self.understudy(
            self.fresh_project("ours", "tenfold"), *self._arguments(system, logs)
        )

    def default(self, tool: str) -> Found:
        found = self.timed(_LAUNCH, project := self.fresh_project(tool, "default"))
        return found | {"score": read_json(project / layout.METRICS)["score"]["milo"]}

    def _python_of(self, script: Path) -> str:
        """Its environment is made here, so that no install is timed."""
        self.timed(["uv", "sync", "--quiet", "--script", script])
        self.timed(["uv", "python", "find", "--script", script])
        return _last_line()

    def _in_system(self, system: str, *words: object) -> None:
        script = SCRIPTS / f"{system}.py"
        self.timed([self._python_of(script), PEERS / "in_system.py", script, *words])

    def mpc(self, system: str) -> Found:
        self._in_system(system, "mpc", data_folder(system) / "logs")
        found = json.loads(_last_line())
        return {key: found[key] for key in ("seconds", "score", "failures")}

    def td3_bc(self, system: str) -> Found:
        logs, policy = WORK / f"{system}.npz", WORK / f"{system}.onnx"
        self._in_system(system, "costs", logs)
        python = self._python_of(script := PEERS / "td3_bc.py")
        found = self.timed([python, script, logs, policy, self._options.updates])
        return found | _scored(system, policy)

    def measures(self) -> Iterator[tuple[str, str, Callable[[], Found]]]:
        """Each with its part and its name. Those of the first system come first."""
        first, *others = self._options.systems
        for tool in self._commits:
            train, commands = ("train", "commands") if tool == "ours" else ("release", "release")
            logs, columns = data_folder(first).resolve() / "logs", self._arguments(first)[5:9]
            yield train, f"{tool}/train/{first}", partial(self.train, tool, first)
            yield commands, f"{tool}/again", partial(self.again, tool, first)
            quick: dict[str, list[object]] = {
                "export": ["export", "policy.onnx"],
                "inspect": ["inspect", logs, *columns],
                "help": ["--help"],
            }
            for name, words in quick.items():
                yield commands, f"{tool}/{name}", partial(self.quick, tool, first, *words)
        runs = WORK / "ours" / first / layout.RUNS
        yield "commands", "ours/products", lambda: shares_of_the_limit(next(runs.glob("run-*")))
        yield "commands", "ours/goal", partial(self.another_goal, first)
        yield "tenfold", "ours/tenfold", partial(self.tenfold, first)
        for tool in self._commits:
            yield "default", f"{tool}/default", partial(self.default, tool)
        for system in (first, *others):
            if system != first:
                yield "train", f"ours/train/{system}", partial(self.train, "ours", system)
            if json.loads(run_script(system, "describe"))["goal"]:
                yield "peers", f"mpc/train/{system}", partial(self.mpc, system)
                yield "peers", f"td3_bc/train/{system}", partial(self.td3_bc, system)
        for system in others:
            yield "release", f"release/train/{system}", partial(self.train, "release", system)


def _last_line() -> str:
    return (WORK / "log").read_text().splitlines()[-1]


def _scored(system: str, policy: Path) -> Found:
    found = json.loads(run_script(system, "score", policy))
    return {key: found[key] for key in ("score", "failures")}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    systems = ["aircraft", "reactor"]
    parser.add_argument("--systems", nargs="+", choices=system_names(), default=systems)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--against", default="f5af0e7", metavar="COMMIT")
    parser.add_argument("--updates", type=int, default=5000, help="of TD3+BC")
    parser.add_argument("--minutes", type=float, default=15, help="after which it stops")
    parser.add_argument("--resume", action="store_true")
    options = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    figures = read_record(RECORD)["figures"] if options.resume and RECORD.exists() else {}
    about = {"commit": git_output("rev-parse", "--short", "HEAD"), "against": options.against}
    for part, name, measure in Benchmark(options).measures():
        if part not in options.parts or name in figures:
            continue
        try:
            figures[name] = {key: round(x, 3) for key, x in measure().items() if np.isfinite(x)}
        except psutil.TimeoutExpired:
            say(f"The time is up before {name}. --resume goes on from there.")
            return
        except UnderstudyError as error:
            warn(f"{name} is left out: {error}")
            continue
        say(f"{name}: {figures[name]}")
        write_record(RECORD, about | {"figures": figures})
        write_tables()


if __name__ == "__main__":
    run_command(main)
