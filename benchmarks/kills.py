"""Kill a small pipeline at random moments. It must end as an undisturbed run does.

    ./run python -m benchmarks.kills [--kills 50] [--per-run 1] [--jobs 2] [--seed 0]

Each run starts in a fresh clone of HEAD. Moments are spread evenly over a whole run, so they
also hit start-ups and DVC's own bookkeeping. It also times a run with nothing to do.
"""

import argparse
import os
import random
import re
import signal
import sqlite3
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.methods.milo.settings import STAGE_KEYS
from pipeline.project.digests import file_digest

# Small, but the ensemble and the policy each train through several checkpoints.
_PARAMS = """
task: pendulum
seed: 0
device: cpu
threads: 1
data: {}
collect: {offline_steps: 20000, expert_episodes: 10}
ensemble: {steps: 2000}
threshold: {}
warmstart: {steps: 500}
reward: {}
optimize: {iterations: 30}
monitor: {}
baselines: {bc_expert: {steps: 500}, bc_offline: {steps: 500}, bc_both: {steps: 500}}
evaluate: {episodes: 10}
"""
_RUN = (sys.executable, "-m", "pipeline.cli.launch")  # ./run, after its install
_WAYS = {
    "Ctrl-C": (os.killpg, signal.SIGINT),
    "SIGTERM": (os.killpg, signal.SIGTERM),
    "SIGKILL": (os.killpg, signal.SIGKILL),
    "SIGKILL to DVC alone": (os.kill, signal.SIGKILL),
}
LOGS = Path("data/benchmarks/kills")


class Project:
    def __init__(self, folder: Path):
        subprocess.run(["git", "clone", "--quiet", ".", folder], check=True)
        (folder / "params.yaml").write_text(_PARAMS)
        self.folder, self.log = folder, LOGS / f"{folder.name}.log"
        self.log.write_text("")

    def start(self, *command: str) -> subprocess.Popen[bytes]:
        with self.log.open("a") as log:
            return subprocess.Popen(
                command or _RUN, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )

    def seconds(self, *command: str) -> float:
        started = time.perf_counter()
        if self.start(*command).wait():
            sys.exit(f"Error: a run failed; see {self.log}")
        return time.perf_counter() - started

    def stages_begun(self) -> list[str]:
        return re.findall(r"Running stage '(\w+)'", self.log.read_text(errors="replace"))

    def weights(self) -> dict[str, str]:
        files = self.folder.glob("data/models/**/*.safetensors")
        return {str(file.relative_to(self.folder)): file_digest(file) for file in files}

    def runs(self) -> Counter[tuple[str, str]]:
        """Of (stage or `row`, status)."""
        query = """SELECT iif(e.name = 'understudy', 'row', r.name), status FROM runs r
            JOIN experiments e USING (experiment_id) WHERE r.lifecycle_stage = 'active'"""
        with closing(sqlite3.connect(self.folder / "mlflow.db")) as connection:
            return Counter(connection.execute(query))


def timeline(project: Project) -> dict[str, float]:
    """Run to the end. For how long each stage was the last to have begun."""
    begun, process = {"start": time.perf_counter()}, project.start()
    while process.poll() is None:
        for stage in project.stages_begun():
            begun.setdefault(stage, time.perf_counter())
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"Error: the undisturbed run failed; see {project.log}")
    times = pairwise([*begun.values(), time.perf_counter()])
    return {stage: end - start for stage, (start, end) in zip(begun, times, strict=True)}


def disturb(
    project: Project, spans: dict[str, float], kills: int, rng: random.Random
) -> list[tuple[str, str]]:
    """The kills that landed, each as its way and the last stage that had begun."""
    landed, order = [], list(spans)
    for place in sorted(rng.choices(range(len(order)), list(spans.values()), k=kills)):
        earlier = len(project.stages_begun())
        process, way = project.start(), rng.choice(list(_WAYS))
        while place and process.poll() is None:
            if set(project.stages_begun()[earlier:]) & set(order[place:]):
                break
            time.sleep(0.05)
        with suppress(subprocess.TimeoutExpired):
            if process.wait(rng.uniform(0, spans[order[place]])):
                sys.exit(f"Error: a restarted run failed by itself; see {project.log}")
            break
        send, number = _WAYS[way]
        send(process.pid, number)
        process.wait()
        landed.append((way, ["start", *project.stages_begun()[earlier:]][-1]))
    return landed


def faults(project: Project, reference: dict[str, str]) -> list[str]:
    if project.start().wait():
        return ["it did not finish"]
    runs = project.runs()
    found = [
        f"{n} finished runs of {x}" for x in (*STAGE_KEYS, "row") if (n := runs[x, "FINISHED"]) != 1
    ]
    found += [f"a run of {name} is left running" for name, status in runs if status == "RUNNING"]
    return found + ["other weights"] * (project.weights() != reference)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"kills": 50, "per-run": 1, "jobs": 2, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    LOGS.mkdir(parents=True, exist_ok=True)
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with TemporaryDirectory() as scratch:
        calm = Project(Path(scratch, "undisturbed"))
        spans, reference = timeline(calm), calm.weights()
        whole = sum(spans.values())
        timings = [(calm.seconds(), calm.seconds("dvc", "status")) for _ in range(3)]
        idle, status = map(statistics.median, zip(*timings, strict=True))
        print(
            f"Undisturbed: {whole:.0f} s. Nothing to do: {idle:.1f} s; dvc status: {status:.1f} s",
            flush=True,
        )

        def trial(number: int) -> tuple[list[tuple[str, str]], list[str]]:
            rng = random.Random(f"{args.seed}/{number}")
            project = Project(Path(scratch, f"run{number}"))
            landed = disturb(project, spans, args.per_run, rng)
            found = faults(project, reference)
            print(f"run {number}: {landed}: {'; '.join(found) or 'ok'}", flush=True)
            return landed, found

        kills: list[tuple[str, str]] = []
        outcomes: list[list[str]] = []
        with ThreadPoolExecutor(args.jobs) as pool:
            # A run may end before its moment comes, so go on until enough kills have landed.
            while (missing := args.kills - len(kills)) > 0:
                numbers = range(len(outcomes), len(outcomes) - (-missing // args.per_run))
                for landed, found in pool.map(trial, numbers):
                    kills += landed
                    outcomes.append(found)
    for tally in map(Counter, zip(*kills, strict=True)):
        print(dict(tally))
    failed = sum(map(bool, outcomes))
    print(f"{len(kills)} kills in {len(outcomes)} runs; {failed} runs ended wrongly. Logs: {LOGS}")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
