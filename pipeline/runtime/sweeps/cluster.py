"""A sweep's experiments as Ray tasks.

Ray may run a task twice if its node dies. Only this process writes an experiment's git reference
and its MLflow row, from the one result that arrives, so each exists once.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.files import atomic_path, write_record
from ...project import layout
from ...project.console import progress_bar, warn
from ..git import git_output
from ..ray.cluster import ray_session, require_room
from ..tracking.experiment_row import adopt_rows
from ..tracking.store_location import error_summary
from .cluster_inputs import prepare_inputs
from .cluster_worker import Result, run_experiment
from .dvc_queue import dvc
from .plan import Planned, shared_rounds
from .uncached import carrier

_RETRIES = 3
Job = tuple[Planned, list[str]]


@dataclass(frozen=True)
class Cluster:
    address: str
    cpus: int | None = None  # Each experiment gets these. None means its `threads`, or else 1.
    gpus: float = 0
    jobs: int | None = None  # This many run at once. None means as many as fit.

    def cpus_for(self, experiment: Planned) -> int:
        return self.cpus or experiment.threads or 1


def _results(
    ray: Any, cluster: Cluster, inputs: Any, jobs: Sequence[Job]
) -> Iterator[tuple[Job, Result]]:
    # Each task gets a new worker, since it changes its process's environment.
    task = ray.remote(max_retries=_RETRIES, max_calls=1, num_gpus=cluster.gpus)(run_experiment)
    waiting, running = list(reversed(jobs)), dict[Any, Job]()
    while waiting or running:
        while waiting and len(running) < (cluster.jobs or len(jobs)):
            cpus = cluster.cpus_for((job := waiting.pop())[0])
            running[task.options(num_cpus=cpus).remote(inputs, *job, cpus, cluster.gpus)] = job
        (ticket,), _ = ray.wait(list(running))
        try:
            result = ray.get(ticket)
        except ray.exceptions.RayError as error:
            result = Result(str(error), {}, f"Ray gave up: {type(error).__name__}")
        yield running.pop(ticket), result


def log_of(name: str) -> Path:
    return layout.local_folder("logs") / f"{name}.log"


def _keep(experiment: Planned, result: Result) -> None:
    with atomic_path(log := log_of(experiment.name)) as partial:
        partial.write_text(result.log)
    write_record(log.with_suffix(".json"), {"seconds": result.seconds})
    if result.experiment:
        adopt_rows(result.outbox)  # These go first, since any later report can send them.
        result.experiment.adopt()


def _send_rows(names: Sequence[str]) -> None:
    from ..tracking.outbox import deliver_after_sweep  # MLflow takes seconds to import.

    try:
        deliver_after_sweep(names)
    except Exception as error:  # The rows wait in the outbox, whatever the store raises.
        warn(
            f"the MLflow rows were not written; the next run will try again: {error_summary(error)}"
        )


def _fetch(commits: dict[str, str], pipelines: Sequence[Path]) -> None:
    """Fetch the files and the run cache of experiments whose git references are already here."""
    dvc("exp", "pull", "--run-cache", git_output("rev-parse", "--show-toplevel"), *commits)
    locks = (f"{x}:./{file.with_suffix('.lock')}" for x in commits.values() for file in pipelines)
    with carrier((git_output("show", x) for x in locks), pipelines) as metrics:
        dvc("fetch", metrics)


def run_on_cluster(experiments: Sequence[Planned], cluster: Cluster) -> dict[str, str]:
    """Run the experiments, and return the cause of each failure by name."""
    faults: dict[str, str] = {}
    finished: dict[str, str] = {}
    with ExitStack() as afterwards, ray_session(cluster.address) as ray:
        require_room(ray, {"CPU": max(map(cluster.cpus_for, experiments)), "GPU": cluster.gpus})
        inputs = ray.put(prepare_inputs(experiments))
        afterwards.callback(_send_rows, [x.name for x in experiments])  # It runs after Ctrl-C too.
        rounds = shared_rounds(experiments)
        if total := sum(len(stages) for jobs in rounds for _, stages in jobs):
            # A failure shows again, and is named, when the experiments run.
            with progress_bar("shared stages", total, "stage") as bar:
                for jobs in rounds:
                    for (_, stages), _ in _results(ray, cluster, inputs, jobs):
                        bar.update(len(stages))
        with progress_bar("experiments", len(experiments), "experiment") as bar:
            for (one, _), result in _results(ray, cluster, inputs, [(x, []) for x in experiments]):
                _keep(one, result)
                if result.experiment:
                    finished[one.name] = result.experiment.commit
                else:
                    faults[one.name] = f"{result.fault} (see {log_of(one.name)})"
                bar.update()
    if finished:
        _fetch(finished, experiments[0].pipelines)
    return faults
