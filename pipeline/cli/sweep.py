"""`understudy sweep`."""

import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TYPE_CHECKING, Annotated

from filelock import FileLock, Timeout
from typer import Argument, Option

from ..core.errors import UnderstudyError
from ..runtime import dvc_queue, layout
from ..runtime.console import progress_bar, say, warn
from ..runtime.dvc_queue import QueueStatus, dvc, finished_names
from ..runtime.git import git_output
from ..runtime.sweep_plan import Planned, parse_values, plan, shared_rounds

if TYPE_CHECKING:
    from subprocess import Popen

# Asking DVC for the queue's status costs seconds of CPU; looking for finished experiments does not.
_STATUS_SECONDS = 15


def _run_shared(experiments: Sequence[Planned], jobs: int) -> None:
    """Fill DVC's run cache. A failure shows again, and is named, when the experiments run."""
    work = shared_rounds(experiments)
    processes: dict[str, Popen[bytes]] = {}
    stopping = Event()

    def run(experiment: Planned, stages: list[str]) -> None:
        if not stopping.is_set():
            name, flags = f"shared-{uuid.uuid4().hex[:8]}", dvc_queue.flags(experiment.changes)
            processes[name] = dvc_queue.start("exp", "run", "--temp", "-n", name, *flags, *stages)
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
    """Returns the names that an earlier sweep's workers are still busy with."""
    status = QueueStatus()
    running = status.tasks(names, "Running")
    if running and not status.workers:
        dvc("queue", "kill", "--force", *running, check=False)
        status, running = QueueStatus(), {}
    if stale := status.tasks(names, "Queued", "Failed", "Success"):
        dvc("queue", "remove", *stale, check=False)
    return set(running.values())


def _follow(names: set[str], jobs: int) -> None:
    """Until none is queued or running. `dvc exp run --run-all` would hang if its workers died."""
    dvc("queue", "start", "--jobs", str(jobs))
    asked_at, was_abandoned = time.monotonic(), False
    with progress_bar("experiments", len(names), "experiment") as bar:
        while left := names - finished_names():
            bar.update(len(names) - len(left) - bar.n)
            time.sleep(1)
            if time.monotonic() - asked_at < _STATUS_SECONDS:
                continue
            status, asked_at = QueueStatus(), time.monotonic()
            running, failed = status.tasks(left, "Running"), status.tasks(left, "Failed")
            bar.set_postfix_str(
                f"{len(failed)} failed; running {', '.join(running.values()) or '-'}"
            )
            if not running and not status.tasks(left, "Queued"):
                break
            # Twice, since a busy worker may miss one roll call.
            if was_abandoned and not status.workers:
                if running:
                    dvc("queue", "kill", "--force", *running, check=False)
                dvc("queue", "start", "--jobs", str(jobs))
            was_abandoned = not status.workers
        bar.update(len(names & finished_names()) - bar.n)


def _stop(names: set[str]) -> None:
    say("Stopping this sweep's experiments. The same command takes them up again.")
    if queued := QueueStatus().tasks(names, "Queued"):
        dvc("queue", "remove", *queued, check=False)
    if running := QueueStatus().tasks(names, "Running"):
        dvc("queue", "kill", *running, check=False)


def _run(missing: list[Planned], jobs: int) -> None:
    names = {experiment.name for experiment in missing}
    if untracked := git_output("ls-files", "--others", "--exclude-standard", "*.py"):
        files = ", ".join(untracked.splitlines()[:5])
        warn(f"experiments do not see files before `git add`: {files}")
    busy = _clear_earlier_attempts(names) | finished_names()
    waiting = [experiment for experiment in missing if experiment.name not in busy]
    _run_shared(waiting, jobs)
    try:
        with progress_bar("queueing", len(waiting), "experiment") as bar:
            for experiment in waiting:
                dvc(
                    "exp",
                    "run",
                    "--queue",
                    "-n",
                    experiment.name,
                    *dvc_queue.flags(experiment.changes),
                )
                bar.update()
        _follow(names, jobs)
    except KeyboardInterrupt:
        _stop(names)
        raise


def sweep(
    values: Annotated[
        list[str] | None, Argument(help="KEY=VALUE,VALUE,...; every combination runs")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set-param", "-S", help="The same as VALUES")
    ] = None,
    seeds: Annotated[str | None, Option(help="Such as 0,1,2 [default: params.yaml's]")] = None,
    jobs: Annotated[int, Option("--jobs", "-j", min=1, max=256, help="Experiments at once")] = 2,
    name: Annotated[
        str | None, Option("--name", "-n", help="Starts each experiment's name")
    ] = None,
) -> None:
    """Run every combination of values and seeds as DVC experiments, except those already done."""
    layout.require_project()
    given = [*(values or ()), *(settings or ())]
    if seeds:
        # `--seeds 0 1 2` leaves all but the first among the values.
        more = [text for text in given if text.isdigit()]
        given = [*(text for text in given if text not in more), f"seed={','.join([seeds, *more])}"]
    if not given:
        raise UnderstudyError("give values, such as reward.penalty_weight=0.1,0.5, or --seeds")
    done = finished_names()
    experiments = plan(parse_values(given), name, done)
    faults = {x.name: x.fault for x in experiments if x.fault}
    missing = [x for x in experiments if not x.fault and x.name not in done]
    for label, fault in faults.items():
        warn(f"{label} cannot run: {fault}")
    already = sum(x.name in done for x in experiments)
    say(f"{len(experiments)} experiments: {already} done already, {len(missing)} to run.")
    if missing:
        try:
            with FileLock(layout.local_folder("locks") / "sweep", blocking=False):
                _run(missing, jobs)
        except Timeout:
            raise UnderstudyError("another sweep is running in this folder") from None
        done = finished_names()
    for failed in (x.name for x in missing if x.name not in done):
        cause = dvc_queue.cause_in(dvc("queue", "logs", failed, check=False))
        faults[failed] = f"{cause} (see `dvc queue logs {failed}`)"
    print(*(x.name for x in experiments if x.name in done), sep="\n")
    if faults:
        lines = "".join(f"\n  {label}: {fault}" for label, fault in faults.items())
        raise UnderstudyError(f"{len(faults)} of {len(experiments)} experiments failed:{lines}")
    say("Next: `understudy compare`, or `understudy ui`.")
