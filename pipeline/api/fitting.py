"""Run only the pipeline's first stages: check the data, or learn the model alone."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ..methods.milo.plant import read_plant
from ..methods.registry import find_method
from ..runtime.params.changes import data_changes
from .data import Data
from .recipes import dotted, run_recipes

if TYPE_CHECKING:
    from .model import Model


@contextmanager
def run_until(stage: str, changes: Mapping[str, Any]) -> Iterator[Path]:
    """Yield a temporary folder with the outputs of this stage and of those before it."""
    method, learner = find_method()
    with TemporaryDirectory(prefix="understudy-") as folder:
        run_recipes(method, learner, changes, Path(folder), last=stage)
        yield Path(folder)


def fit_model(*, logs: Data, seed: int = 0, **settings: Any) -> "Model":
    """Learn the model that `train` would, with no expert or goal.

    `logs` is what `load_data` takes. Any other keyword is a key of the params, such as `data`,
    `system` or `ensemble`.
    """
    from .model import Model

    changes = data_changes(find_method()[0], logs, settings.pop("expert", None), None)
    changes |= {"seed": seed, "model_only": True} | dotted(settings)
    with run_until("ensemble", changes) as root:
        return Model(read_plant(root))
