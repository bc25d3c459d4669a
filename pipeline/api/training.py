"""Train from a script or a notebook, with the recipes that the stages run."""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from ..core.errors import UnderstudyError, blaming
from ..core.files import read_record
from ..core.verdict import Verdict
from ..datasets.episodes import Episodes
from ..datasets.timing.period import period_for_logs
from ..methods.common.adaptation import adapted
from ..methods.registry import DEFAULT, find_method
from ..methods.spec import Method
from ..methods.stage import Inputs
from ..project import layout
from ..project.console import say
from ..project.curves import read_curves
from ..project.layout import Outputs
from ..project.validation import flatten
from ..runtime.driver.stage import Stage
from ..runtime.params.changes import by_file, changed, data_changes
from ..runtime.params.resolver import resolve_params
from ..runtime.params.settings import MethodRun, with_upstream
from ..runtime.tracking.experiment_row import track as track_row
from ..runtime.tracking.report import source_tag
from .data import Data, paths_in, read
from .policy import TrainedPolicy, load_policy

_PARAMS_FILE = re.compile(r"^(stages/\w+/)?params\.yaml: ", re.MULTILINE)


@dataclass(frozen=True)
class Result:
    """What `train` returns. Printing it shows the table that ends a run."""

    metrics: dict[str, Any]  # as in reports/metrics.json
    params: dict[str, Any]  # every value that was used
    curves: dict[str, list[dict[str, float]]]  # by name, rows for a DataFrame
    warnings: list[str]
    _text: str
    _policy: TrainedPolicy | None

    @property
    def policy(self) -> TrainedPolicy:
        if self._policy is None:
            raise UnderstudyError(f"{self.params['method']} plans, and learns no policy")
        return self._policy

    @property
    def verdict(self) -> Verdict | None:
        """Whether MILO's policy can be trusted. The other methods give none."""
        return self._policy.verdict if self._policy else None

    def __repr__(self) -> str:
        return "\n".join([self._text, *(f"Warning: {x}" for x in self.warnings)])


def _resolve(
    method: Method, learner: str, changes: dict[str, Any]
) -> tuple[list[MethodRun], Inputs]:
    """The data is read here, and the params get only its name."""
    roles = {x: changes.get(f"data.{x}") for x in ("expert", "offline")}
    given = {role: data for role, data in roles.items() if data is not None}
    for role, data in given.items():
        paths = paths_in(data) or ["logs" if role == "offline" else role]
        changes[f"data.{role}"] = paths[0] if len(paths) == 1 else paths
    start = {method.params_file: {}, layout.PARAMS: {"task": None}}
    files = changed(start, by_file(method, learner, changes))
    params = resolve_params(files[layout.PARAMS], layout.PARAMS)
    loaded: dict[str, Episodes] = {}
    for role, data in given.items():
        with blaming("logs" if role == "offline" else role):
            # As `prepare` would, so that the logs are resampled only once.
            at_least = None if params.has_simulator else period_for_logs(loaded.get("expert"))
            loaded[role] = read(data, params.data, at_least)
    inputs = Inputs(layout.template_folder() / layout.TEACHERS, loaded)
    return with_upstream(method, files, inputs, scripts=False), inputs


def _run(run: MethodRun, inputs: Inputs, root: Path) -> None:
    run.write_settings(root)
    outputs = run.method.outputs(run.learner).under(root)
    for name in run.stages:
        settings = adapted(read_record(outputs.settings / f"{name}.json"), root)
        stage = Stage(name, settings, None, outputs, inputs, is_tracked=False)
        run.method.load(run.method.stages[name])(stage)
        stage.stopwatch.write_record(name, outputs)


def _finish(method: Method, outputs: Outputs, has_plots: bool, is_tracked: bool) -> Result:
    found = method.results(outputs)
    if has_plots:
        from ..methods.drawing import draw  # Matplotlib is slow to import.

        draw(method, outputs)
    if is_tracked:
        track_row(found.params, found.metrics, outputs, found.tags | source_tag(method, outputs))
    policy = load_policy(outputs.policy) if outputs.policy.exists() else None
    if policy and policy.verdict and policy.verdict.level != "trusted":
        say(str(policy.verdict))  # A script may never look at its result.
    return Result(
        found.metrics, found.params, read_curves(outputs), found.warnings, found.text, policy
    )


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
    method's params, such as `steps=20000` or `ensemble={"members": 8}`.
    """
    spec, learner = find_method(method)
    if output and any(Path(output).glob("*")):
        raise UnderstudyError(f"output: {output} is not empty")
    for need, data in (("logs", logs), ("expert", expert)):
        if need in spec.needs and data is None and task is None:
            raise UnderstudyError(f"{method} needs `{need}`")
    changes = data_changes(spec, logs, expert, task) | {"seed": seed} | flatten(settings)
    with ExitStack() as stack:
        root = Path(output or stack.enter_context(TemporaryDirectory(prefix="understudy-")))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        try:
            runs, inputs = _resolve(spec, learner, changes)
            for run in runs:
                _run(run, inputs, root)
        except UnderstudyError as error:
            raise UnderstudyError(_PARAMS_FILE.sub("", str(error))) from None
        return _finish(spec, spec.outputs(learner).under(root), bool(output or track), track)
