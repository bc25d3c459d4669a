"""`understudy sweep`."""

from typing import Annotated

from filelock import Timeout
from typer import Argument, Option

from ..core.errors import UnderstudyError
from ..methods.registry import DEFAULT
from ..project import layout
from ..project.console import heartbeat, say, warn
from ..runtime.git import git_output
from ..runtime.locks import lock
from ..runtime.sweeps.cluster import Cluster, run_on_cluster
from ..runtime.sweeps.dvc_queue import finished_names
from ..runtime.sweeps.local import run_here
from ..runtime.sweeps.plan import Planned, plan
from .options import Expert, Logs, TaskName, grid_of

_LOCAL_JOBS = 2


@heartbeat("sweep")
def _run(missing: list[Planned], jobs: int | None, cluster: Cluster | None) -> dict[str, str]:
    if untracked := git_output("ls-files", "--others", "--exclude-standard", "*.py"):
        files = ", ".join(untracked.splitlines()[:5])
        warn(f"experiments do not see files before `git add`: {files}")
    try:
        with lock("sweep").acquire(blocking=False):
            if cluster:
                return run_on_cluster(missing, cluster)
            return run_here(missing, jobs or _LOCAL_JOBS)
    except Timeout:
        raise UnderstudyError("another sweep is running in this folder") from None


def sweep(
    values: Annotated[
        list[str] | None, Argument(help="KEY=VALUE,VALUE,...; every combination runs")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set-param", "-S", help="The same as VALUES")
    ] = None,
    seeds: Annotated[str | None, Option(help="Such as 0,1,2 [default: params.yaml's]")] = None,
    jobs: Annotated[
        int | None,
        Option("--jobs", "-j", min=1, max=256, help="At once [default: 2, or all that fit on Ray]"),
    ] = None,
    name: Annotated[
        str | None, Option("--name", "-n", help="Starts each experiment's name")
    ] = None,
    ray: Annotated[str | None, Option(help="Run on the Ray cluster at this HOST:PORT")] = None,
    cpus: Annotated[
        int | None, Option(min=1, help="For each, on Ray [default: its threads, else 1]")
    ] = None,
    gpus: Annotated[float, Option(min=0, max=1, help="For each, on Ray; 0.5 shares one")] = 0,
    method: Annotated[str, Option(help="`understudy methods` lists them")] = DEFAULT,
    logs: Logs = None,
    expert: Expert = None,
    task: TaskName = None,
) -> None:
    """Run every combination of values and seeds as DVC experiments, except those already done."""
    layout.require_project()
    if not ray and (cpus or gpus):
        raise UnderstudyError("--cpus and --gpus are requests to a cluster: give --ray too")
    given = [*(values or ()), *(settings or ())]
    if seeds:
        # `--seeds 0 1 2` leaves all but the first among the values.
        more = [text for text in given if text.isdigit()]
        given = [*(text for text in given if text not in more), f"seed={','.join([seeds, *more])}"]
    if not given:
        raise UnderstudyError("give values, such as reward.penalty_weight=0.1,0.5, or --seeds")
    done = finished_names()
    experiments = plan(grid_of(method, given, logs, expert, task), name, done, method)
    faults = {x.name: x.fault for x in experiments if x.fault}
    missing = [x for x in experiments if not x.fault and x.name not in done]
    for label, fault in faults.items():
        warn(f"{label} cannot run: {fault}")
    already = sum(x.name in done for x in experiments)
    say(f"{len(experiments)} experiments: {already} done already, {len(missing)} to run.")
    if missing:
        faults |= _run(missing, jobs, Cluster(ray, cpus, gpus, jobs) if ray else None)
        done = finished_names()
    print(*(x.name for x in experiments if x.name in done), sep="\n")
    if faults:
        lines = "".join(f"\n  {label}: {fault}" for label, fault in faults.items())
        raise UnderstudyError(f"{len(faults)} of {len(experiments)} experiments failed:{lines}")
    say("Next: `understudy compare`, or `understudy ui`.")
