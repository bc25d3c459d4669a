"""`understudy fit`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError
from ..methods.registry import DEFAULT
from ..project import layout
from ..project.console import RELAY_SECONDS, heartbeat, tell
from ..runtime.locks import workspace_lock
from ..runtime.sweeps.single import run_single
from .options import (
    Actions,
    Exclude,
    Logs,
    Observations,
    Period,
    Track,
    goal_changes,
    reading_changes,
)
from .train import plan_run


def _deliver(root: Path, output: Path) -> None:
    from ..api.model import load_model  # Torch is slow to import.

    model = load_model(root)
    model.save(weights := output / "model.safetensors")
    model.export_onnx(graph := output / "model.onnx")
    model.write_page(page := output / "model.html")
    tell(f"\n{model}\n\n  Model  {weights}\n  ONNX   {graph}\n  Page   {page}")


def fit(
    arguments: Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...")] = None,
    logs: Logs = None,
    track: Track = None,
    output: Annotated[Path, Option("--output", "-o", help="The folder to write")] = Path("model"),
    observations: Observations = None,
    actions: Actions = None,
    period: Period = None,
    exclude: Exclude = None,
) -> None:
    """Learn only the model, with no expert or goal. A later `train` reuses what is unchanged."""
    layout.require_project()
    if output.is_file():
        raise UnderstudyError(f"--output {output}: this is a file. Name a folder")
    changes = reading_changes(observations, actions, period, exclude=exclude) | {"model_only": True}
    changes |= goal_changes(track)
    with workspace_lock(), heartbeat("fit", RELAY_SECONDS):
        planned = plan_run([DEFAULT, *(arguments or ())], logs, None, None, changes)
        sys.exit(run_single(planned, stage="ensemble", then=lambda root: _deliver(root, output)))
