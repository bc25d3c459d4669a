"""One experiment on a cluster's node, in a folder that starts empty and is removed afterwards."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.errors import UnderstudyError
from ...methods.common.input_digests import data_digest
from ...project import layout
from .. import CORES
from ..tracking.experiment_row import KEEPS_ROWS
from . import dvc_queue
from .git_packs import Checkout, ExperimentCommit
from .plan import Planned
from .uncached import carrier


@dataclass(frozen=True)
class SweepInputs:
    """Every experiment of a sweep is given these."""

    checkout: Checkout
    local_config: str  # This is DVC's config.local, which names the remote.
    data_files: Sequence[str]  # These .dvc files bring the user's own data.
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Result:
    log: str
    seconds: dict[str, float]
    fault: str | None = None
    experiment: ExperimentCommit | None = None
    outbox: dict[str, bytes] = field(default_factory=dict)  # It holds the MLflow row's files.


def _check_data(experiment: Planned) -> None:
    for role, (given, digest) in experiment.data.items():
        if data_digest(role, given) != digest:
            raise UnderstudyError(f"data.{role}: {given} differs on this node")


def _outbox() -> dict[str, bytes]:
    folder = layout.local_folder("outbox")
    return {str(x.relative_to(folder)): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def run_experiment(
    inputs: SweepInputs, experiment: Planned, stages: Sequence[str], cpus: int, gpus: float
) -> Result:
    """Run the experiment, or only the given `stages` of it to fill the run cache."""
    os.environ.update({**inputs.environment, KEEPS_ROWS: "1", CORES: str(cpus)})
    # Without Ray's variables, IMPALA starts its own Ray instead of waiting for this one's CPUs.
    inherited = ("DVC_ROOT", "PYTHONPATH", *(x for x in os.environ if x.startswith("RAY_")))
    for name in (*inherited, *{"MLFLOW_TRACKING_URI"} - set(inputs.environment)):
        os.environ.pop(name, None)
    if not gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    log: list[str] = []
    seconds, started = {}, time.monotonic()

    def dvc(*arguments: str) -> None:
        begun = time.monotonic()
        status, output = dvc_queue.run(*arguments, is_tethered=True)
        log.append(output)
        seconds[arguments[0]] = time.monotonic() - begun
        if status:
            raise UnderstudyError(dvc_queue.cause_in(output))

    with TemporaryDirectory(prefix="understudy-") as folder:
        try:
            with chdir(inputs.checkout.unpack(Path(folder))):
                Path(".dvc/config.local").write_text(inputs.local_config)
                if inputs.data_files:
                    dvc("pull", *inputs.data_files)
                _check_data(experiment)
                dvc("exp", "run", "--pull", "-n", experiment.name, *experiment.arguments(stages))
                locks = filter(Path.exists, (x.with_suffix(".lock") for x in experiment.pipelines))
                with carrier(map(Path.read_text, locks), experiment.pipelines) as metrics:
                    targets = stages or [experiment.target]
                    dvc("push", "--run-cache", "--with-deps", metrics, *targets)
                commit = ExperimentCommit.of(inputs.checkout.head, experiment.name, Path())
                seconds["total"] = time.monotonic() - started
                return Result("".join(log), seconds, None, None if stages else commit, _outbox())
        except (UnderstudyError, OSError) as error:
            return Result("".join(log), seconds, str(error))
