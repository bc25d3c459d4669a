"""Run only the pipeline's first stages: check the data, or learn the model alone."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ..core.errors import UnderstudyError
from ..core.threads import using_threads
from ..methods.milo.plant import read_plant
from ..methods.registry import find_method
from ..project.console import heartbeat
from ..runtime.params.changes import data_changes
from .data import Data
from .training import _PARAMS_FILE, _changes, _resolve, _run

if TYPE_CHECKING:
    from .model import Model


@contextmanager
def run_until(stage: str, changes: Mapping[str, Any]) -> Iterator[Path]:
    """Yield a temporary folder with the outputs of this stage and of those before it."""
    method, learner = find_method()
    with TemporaryDirectory(prefix="understudy-") as folder, using_threads(1):
        try:
            with heartbeat("reading"):
                (run,), inputs = _resolve(method, learner, dict(changes))
            stages = run.stages[: run.stages.index(stage) + 1]
            _run(replace(run, stages=stages), inputs, Path(folder))
        except UnderstudyError as error:
            raise UnderstudyError(_PARAMS_FILE.sub("", str(error))) from None
        yield Path(folder)


def fit_model(*, logs: Data, seed: int = 0, **settings: Any) -> "Model":
    """Learn the model that `train` would, with no expert or goal.

    `logs` is what `load_data` takes. Any other keyword is a key of the params, such as `data`,
    `system` or `ensemble`.
    """
    from .model import Model

    changes = data_changes(find_method()[0], logs, settings.pop("expert", None), None)
    changes |= {"seed": seed, "model_only": True} | _changes(settings)
    with run_until("ensemble", changes) as root:
        return Model(read_plant(root))
