"""Train from a script or a notebook, with the recipes that the stages run."""

import re
import shutil
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

from ..core.errors import UnderstudyError, blaming
from ..core.references import reference_to
from ..core.scorecard import Scorecard
from ..core.threads import using_threads
from ..core.verdict import Verdict
from ..datasets.config import ColumnsConfig
from ..datasets.episodes import Episodes
from ..datasets.timing.period import period_for_logs
from ..methods.common.input_digests import input_files
from ..methods.refine import results as round_results
from ..methods.refine.config import RefineConfig
from ..methods.refine.files import STAGE, Round, numbered_rounds
from ..methods.refine.recipe import refine_round
from ..methods.refine.rounds import begin
from ..methods.registry import DEFAULT, find_method
from ..methods.spec import Method
from ..methods.stage import Inputs
from ..offline.shadow.evaluation import Evaluation
from ..project import layout
from ..project.console import heartbeat, say
from ..project.curves import read_curves
from ..project.validation import validate
from ..runtime.driver.run import run_plainly
from ..runtime.params.changes import by_file, changed, data_changes
from ..runtime.params.resolver import resolve_params
from ..runtime.params.settings import MethodRun, with_upstream
from ..runtime.records.index import find_run, link_rounds_if_latest
from ..runtime.records.keeping import new_trail, seal
from ..runtime.records.rounds import find_round, require_main_method, seal_round, trail_of
from ..runtime.records.run import Card, InputFiles, Run
from ..runtime.tracking.experiment_row import row_name
from ..runtime.tracking.experiment_row import track as track_row
from ..runtime.tracking.report import read_results
from .data import Data, paths_in, read
from .evaluation import evaluate_recordings
from .policy import TrainedPolicy, load_policy
from .rounds import export_plan, next_round

if TYPE_CHECKING:
    from .model import Model

_PARAMS_FILE = re.compile(r"^(stages/\w+/)?params\.yaml: ", re.MULTILINE)


class _TemporaryFolder:
    """This folder is removed when nothing refers to it, without `TemporaryDirectory`'s warning."""

    def __init__(self) -> None:
        self.name = mkdtemp(prefix="understudy-")
        weakref.finalize(self, shutil.rmtree, self.name, ignore_errors=True)


@dataclass(frozen=True)
class _Files:
    """A round of trials goes on from these. A temporary folder lasts while any result needs it."""

    run: Run
    temporary: "_TemporaryFolder | None"
    is_tracked: bool
    last_round: Round | None = None
    is_shared: bool = False  # If so, the commands also go on from the run's last round.


@dataclass(frozen=True)
class Result:
    """What `train` returns. Printing it shows the table that ends a run."""

    metrics: dict[str, Any]  # as in reports/metrics.json
    params: dict[str, Any]  # every value that was used
    curves: dict[str, list[dict[str, float]]]  # by name, rows for a DataFrame
    warnings: list[str]
    _text: str
    _policy: TrainedPolicy | None
    _files: _Files

    @property
    def name(self) -> str:
        """That of the run, which its policy's trail has too."""
        return self._files.run.name

    @property
    def policy(self) -> TrainedPolicy:
        if self._policy is None:
            raise UnderstudyError(f"{self.params['method']} plans, and learns no policy")
        return self._policy

    @property
    def verdict(self) -> Verdict | None:
        """Whether the policy can be trusted. Only MILO and OPRL give one."""
        return self._policy.verdict if self._policy else None

    @property
    def scorecard(self) -> Scorecard | None:
        """The policy beside the logged controller and the expert. MILO and OPRL give one."""
        return Scorecard(**self.metrics["scorecard"]) if "scorecard" in self.metrics else None

    @cached_property
    def model(self) -> "Model":
        """The learned model in which the policy was trained. Only MILO gives one."""
        from ..methods.milo.plant import read_plant
        from .model import Model  # pandas is slow to import.

        run, this = self._files.run, self._files.last_round
        require_main_method(run, "`model`")
        return Model(read_plant(run.folder, this.outputs.ensemble if this else None))

    def _round(self) -> Round:
        require_main_method(self._files.run, "a round of trials")
        return self._files.last_round or begin(self._files.run.folder)

    @using_threads(1)
    def evaluate(
        self,
        recordings: Data,
        *,
        columns: Mapping[str, Any] | None = None,
        output: Path | str | None = None,
    ) -> Evaluation:
        """Shadow mode: score new recordings, and set the policy and the model against them.

        `output` is a folder for the page and the figures. Without it, nothing is written.
        """
        names = validate(ColumnsConfig, Path("columns"), columns or {}).given()
        run, this = self._files.run, self._files.last_round
        return evaluate_recordings(run, this, recordings, names, Path(output) if output else None)

    @using_threads(1)
    def plan(self, folder: Path | str = "trials", episodes: int = RefineConfig().episodes) -> str:
        """Export the policies to try next into `folder`. Returns how often, and what to expect."""
        return export_plan(self._files.run, self._round(), episodes, Path(folder))

    @using_threads(1)
    def refine(
        self,
        trials: "Data | None" = None,
        *,
        task: str | None = None,
        columns: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> "Result":
        """One round: a new result that has learned from these recordings. This one is unchanged.

        Without `trials`, they are run in the simulator `task`, or in that of the offline run.
        Any other keyword is a key of the params' section `refine`, such as `episodes=3`.
        """
        files, parent = self._files, self._round()
        config = validate(RefineConfig, Path("refine"), settings)
        names = validate(ColumnsConfig, Path("columns"), columns or {}).given()
        if files.is_shared and (rounds := numbered_rounds(parent.root)) and rounds[-1] != parent:
            raise UnderstudyError(
                f"{self.name} has a later round. Go on from "
                f"load_run({self.name!r}, round={rounds[-1].name})"
            )
        with heartbeat(STAGE):
            this = next_round(parent, trials, names, task, {"refine": config.model_dump()})
        if not this:
            return self
        run_plainly(STAGE, refine_round, this.outputs)
        seal_round(files.run, this)
        if files.is_tracked or not files.temporary:
            round_results.draw(this, str(trail_of(files.run, this)))
        if files.is_shared:
            link_rounds_if_latest(files.run)
        return _result(replace(files, last_round=this))

    def __repr__(self) -> str:
        return "\n".join([self._text, *(f"Warning: {x}" for x in self.warnings)])


def _resolve(
    method: Method, learner: str, changes: dict[str, Any]
) -> tuple[list[MethodRun], Inputs]:
    """Read the data and resolve the params, which get only the data's name."""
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
            # This is the period that `prepare` would choose, so the logs are resampled only once.
            at_least = None if params.has_simulator else period_for_logs(loaded.get("expert"))
            loaded[role] = read(data, params.data, at_least, role == "expert")
    inputs = Inputs(layout.template_folder() / layout.TEACHERS, loaded)
    return with_upstream(method, files, inputs, scripts=False), inputs


def _run(run: MethodRun, inputs: Inputs, root: Path) -> None:
    run.write_settings(root)
    outputs = run.method.outputs(run.learner).under(root)
    for name in run.stages:
        run_plainly(name, run.method.load(run.method.stages[name]), outputs, inputs)


def _result(files: _Files) -> Result:
    run, this = files.run, files.last_round
    found = round_results.results(this, run.name) if this else run.card.results
    outputs = this.outputs if this else replace(run.outputs, policy=run.policy)
    if files.is_tracked:
        track_row(found.params, found.metrics, outputs, found.tags)
    policy = load_policy(outputs.policy) if outputs.policy.exists() else None
    if policy and policy.verdict and policy.verdict.level != "trusted":
        say(str(policy.verdict))  # A script may never look at its result.
    curves = read_curves(outputs)
    return Result(found.metrics, found.params, curves, found.warnings, found.text, policy, files)


def _record(method: Method, learner: str, root: Path, inputs: InputFiles) -> Run:
    found = read_results(method, outputs := method.outputs(learner).under(root))
    trail = new_trail(row_name(found.params, found.metrics, outputs), found)
    card = Card(trail=trail, method=method.name, learner=learner, inputs=inputs, results=found)
    return seal(root, card)


def _changes(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten settings to dotted keys. A mapping whose keys are not identifiers stays one value."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if key == "function" and callable(value):
            flat[f"{prefix}{key}"] = reference_to(value)
            continue
        is_section = (
            isinstance(value, Mapping) and value and all(str(x).isidentifier() for x in value)
        )
        flat |= _changes(value, f"{prefix}{key}.") if is_section else {f"{prefix}{key}": value}
    return flat


def load_run(name: Path | str | None = None, round: int | None = None) -> Result:
    """A finished run of the project in the working directory, or the one in the folder `name`.

    The default is the run that was started last, and it is an error if that has not finished.
    With `round`, it is the result after so many rounds of trials.
    """
    run = find_run(name)
    this = find_round(run, round) if round else None
    say(run.describe(trail_of(run, this) if this else None))
    return _result(_Files(run, None, False, this, is_shared=True))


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
    if expert is None and _changes(settings).get("data.expert_where"):
        expert = logs
    takes_goal = "goal" in spec.config.model_fields
    wanted = expert if expert is not None or not takes_goal else settings.get("goal")
    for need, data in (("logs", logs), ("expert", wanted)):
        if need in spec.needs and data is None and task is None:
            instead = " or `goal`" if need == "expert" and takes_goal else ""
            raise UnderstudyError(f"{method} needs `{need}`{instead}")
    changes = data_changes(spec, logs, expert, task) | {"seed": seed} | _changes(settings)
    temporary = None if output else _TemporaryFolder()
    root = Path(temporary.name if temporary else output or "").resolve()
    with using_threads(1):  # Each stage then sets its own number.
        try:
            paths = {x: paths_in(changes.get(f"data.{x}", ())) for x in ("offline", "expert")}
            with heartbeat("reading"):
                runs, inputs = _resolve(spec, learner, changes)
                read_files = {role: input_files(x) for role, x in paths.items() if x}
            for run in runs:
                _run(run, inputs, root)
        except UnderstudyError as error:
            raise UnderstudyError(_PARAMS_FILE.sub("", str(error))) from None
        if track or output:
            from ..methods.drawing import draw  # Matplotlib is slow to import.

            draw(spec, spec.outputs(learner).under(root))
        return _result(_Files(_record(spec, learner, root, read_files), temporary, track))
