"""Train from a script or a notebook, with the recipes that the stages run."""

from pathlib import Path
from typing import Any

from ..core.errors import UnderstudyError
from ..core.threads import using_threads
from ..methods.registry import DEFAULT, find_method
from ..methods.spec import Method
from ..runtime.params.changes import data_changes
from ..runtime.records.keeping import new_trail, seal
from ..runtime.records.run import Card, InputFiles, Run
from ..runtime.tracking.experiment_row import row_name
from ..runtime.tracking.report import read_results
from .data import Data
from .recipes import dotted, run_recipes
from .result import Result, RunFiles, TemporaryFolder, result_of


def _record(method: Method, learner: str, root: Path, inputs: InputFiles) -> Run:
    found = read_results(method, outputs := method.outputs(learner).under(root))
    trail = new_trail(row_name(found.params, found.metrics, outputs), found)
    card = Card(trail=trail, method=method.name, learner=learner, inputs=inputs, results=found)
    return seal(root, card)


def train(
    method: str = DEFAULT,
    *,
    logs: "Data | None" = None,
    expert: "Data | None" = None,
    task: str | None = None,
    seed: int = 0,
    output: Path | str | None = None,
    track: bool = False,
    **settings: Any,
) -> Result:
    """Train a policy. It needs no DVC project, and reads no params file.

    `method` is a name from `understudy methods`. `logs` and `expert` are what `load_data` takes.
    `task` names a simulator; without it, none is used. `output` is a new or empty folder that keeps
    the models, reports and plots. `track` adds a row to MLflow. Any other keyword is a key of the
    method's params, such as `goal={"track": {"level": "level_target"}}` or `steps=20000`.
    """
    spec, learner = find_method(method)
    if output and any(Path(output).glob("*")):
        raise UnderstudyError(f"output: {output} is not empty")
    if expert is None and dotted(settings).get("data.expert_where"):
        expert = logs
    takes_goal = "goal" in spec.config.model_fields
    wanted = expert if expert is not None or not takes_goal else settings.get("goal")
    for need, data in (("logs", logs), ("expert", wanted)):
        if need in spec.needs and data is None and task is None:
            instead = " or `goal`" if need == "expert" and takes_goal else ""
            raise UnderstudyError(f"{method} needs `{need}`{instead}")
    changes = data_changes(spec, logs, expert, task) | {"seed": seed} | dotted(settings)
    temporary = None if output else TemporaryFolder()
    root = Path(temporary.name if temporary else output or "").resolve()
    inputs = run_recipes(spec, learner, changes, root)
    if track or output:
        from ..methods.drawing import draw  # Matplotlib is slow to import.

        draw(spec, spec.outputs(learner).under(root))
    with using_threads(1):
        return result_of(RunFiles(_record(spec, learner, root, inputs), temporary, track))
