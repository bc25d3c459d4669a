"""A sweep's experiments in DVC's queue, on this machine."""

import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from ...project.console import progress_bar, say
from . import dvc_queue
from .dvc_queue import QueueStatus, dvc, finished_names
from .plan import Planned, shared_rounds

if TYPE_CHECKING:
    from subprocess import Popen

# Asking DVC for the queue's status costs seconds of CPU; looking for finished experiments does not.
_STATUS_SECONDS = 15
# DVC writes a file here for each task that has ended, well or not.
_RESULTS = Path(".dvc/tmp/exps/celery/result")


def _run_shared(experiments: Sequence[Planned], jobs: int) -> None:
    """Fill DVC's run cache. A failure shows again, and is named, when the experiments run."""
    work = shared_rounds(experiments)
    processes: dict[str, Popen[bytes]] = {}
    stopping = Event()

    def run(experiment: Planned, stages: list[str]) -> None:
        if not stopping.is_set():
            name, arguments = f"shared-{uuid.uuid4().hex[:8]}", experiment.arguments(stages)
            processes[name] = dvc_queue.start("exp", "run", "--temp", "-n", name, *arguments)
            processes[name].wait()
            bar.update(len(stages))

    if not (total := sum(len(stages) for tasks in work for _, stages in tasks)):
        return
    try:
        with progress_bar("shared stages", total, "stage") as bar, ThreadPoolExecutor(jobs) as pool:
            try:
                for tasks in work:
                    list(pool.map(lambda task: run(*task), tasks))
            finally:
                stopping.set()
                for process in list(processes.values()):
                    dvc_queue.interrupt(process)
    finally:
        if spent := finished_names() & set(processes):
            dvc("exp", "remove", *spent)


def _clear_earlier_attempts(names: set[str]) -> set[str]:
    """Clear these names' stale tasks from the queue, and return the names that still run."""
    status = QueueStatus()
    running = status.tasks(names, "Running")
    if running and not status.has_worker:
        dvc("queue", "kill", "--force", *running, check=False)
        status, running = QueueStatus(), {}
    if stale := status.tasks(names, "Queued", "Failed", "Success"):
        dvc("queue", "remove", *stale, check=False)
    return set(running.values())


def _follow(names: set[str], jobs: int) -> None:
    """Run the queue until these have ended. `dvc exp run --run-all` would hang if workers died."""
    earlier = set(_RESULTS.glob("*"))
    dvc("queue", "start", "--jobs", str(jobs))
    asked_at = time.monotonic()
    with progress_bar("experiments", len(names), "experiment") as bar:
        while left := names - finished_names():
            bar.update(len(names) - len(left) - bar.n)
            time.sleep(1)
            # A failure leaves no reference, so ask at once if every task seems to have ended.
            if len((results := set(_RESULTS.glob("*"))) - earlier) >= len(names):
                earlier = results
            elif time.monotonic() - asked_at < _STATUS_SECONDS:
                continue
            status, asked_at = QueueStatus(), time.monotonic()
            running, failed = status.tasks(left, "Running"), status.tasks(left, "Failed")
            bar.set_postfix_str(
                f"{len(failed)} failed; running {', '.join(running.values()) or '-'}"
            )
            if not running and not status.tasks(left, "Queued"):
                break
            if not status.has_worker:
                if running:
                    dvc("queue", "kill", "--force", *running, check=False)
                dvc("queue", "start", "--jobs", str(jobs))
        bar.update(len(names & finished_names()) - bar.n)


def _stop(names: set[str]) -> None:
    say("Stopping this sweep's experiments. The same command takes them up again.")
    if queued := QueueStatus().tasks(names, "Queued"):
        dvc("queue", "remove", *queued, check=False)
    if running := QueueStatus().tasks(names, "Running"):
        dvc("queue", "kill", *running, check=False)


def run_here(missing: Sequence[Planned], jobs: int) -> dict[str, str]:
    """Run the experiments, and return the cause of each failure by name."""
    names = {experiment.name for experiment in missing}
    busy = _clear_earlier_attempts(names) | finished_names()
    waiting = [experiment for experiment in missing if experiment.name not in busy]
    _run_shared(waiting, jobs)
    try:
        with progress_bar("queueing", len(waiting), "experiment") as bar:
            for experiment in waiting:
                dvc("exp", "run", "--queue", "-n", experiment.name, *experiment.arguments())
                bar.update()
        _follow(names, jobs)
    except KeyboardInterrupt:
        _stop(names)
        raise
    return {
        name: f"{dvc_queue.cause_in(dvc('queue', 'logs', name, check=False))} "
        f"(see `dvc queue logs {name}`)"
        for name in sorted(names - finished_names())
    }
