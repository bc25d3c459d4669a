"""The result of a run, from which rounds of trials go on."""

import shutil
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

from ..core.errors import UnderstudyError
from ..core.scorecard import Scorecard
from ..core.threads import using_threads
from ..core.verdict import Verdict
from ..datasets.config import ColumnsConfig
from ..methods.refine import results as round_results
from ..methods.refine.config import RefineConfig
from ..methods.refine.files import STAGE, Round, numbered_rounds
from ..methods.refine.recipe import refine_round
from ..methods.refine.rounds import begin
from ..offline.shadow.evaluation import Evaluation
from ..project.console import heartbeat, say
from ..project.curves import read_curves
from ..project.validation import validate
from ..runtime.driver.run import run_plainly
from ..runtime.records.index import find_run, link_rounds_if_latest
from ..runtime.records.rounds import find_round, require_main_method, seal_round, trail_of
from ..runtime.records.run import Run
from ..runtime.tracking.experiment_row import track as track_row
from .data import Data
from .evaluation import evaluate_recordings
from .policy import TrainedPolicy, load_policy
from .rounds import export_plan, next_round

if TYPE_CHECKING:
    from .model import Model


class TemporaryFolder:
    """This folder is removed when nothing refers to it, without `TemporaryDirectory`'s warning."""

    def __init__(self) -> None:
        self.name = mkdtemp(prefix="understudy-")
        weakref.finalize(self, shutil.rmtree, self.name, ignore_errors=True)


@dataclass(frozen=True)
class RunFiles:
    """A round of trials goes on from these. A temporary folder lasts while any result needs it."""

    run: Run
    temporary: TemporaryFolder | None
    is_tracked: bool
    last_round: Round | None = None
    is_shared: bool = False  # If so, the commands also go on from the run's last round.


@dataclass(frozen=True)
class Result:
    """`train` returns this. Printing it shows the table that ends a run."""

    metrics: dict[str, Any]  # as in reports/metrics.json
    params: dict[str, Any]  # every value that was used
    curves: dict[str, list[dict[str, float]]]  # by name, rows for a DataFrame
    warnings: list[str]
    _text: str
    _policy: TrainedPolicy | None
    _files: RunFiles

    @property
    def name(self) -> str:
        """Return the run's name, which its policy's trail has too."""
        return self._files.run.name

    @property
    def policy(self) -> TrainedPolicy:
        if self._policy is None:
            raise UnderstudyError(f"{self.params['method']} plans, and learns no policy")
        return self._policy

    @property
    def verdict(self) -> Verdict | None:
        """Say whether the policy can be trusted. Only MILO and OPRL give one."""
        return self._policy.verdict if self._policy else None

    @property
    def scorecard(self) -> Scorecard | None:
        """It sets the policy beside the logs and the expert. Only MILO and OPRL give one."""
        return Scorecard(**self.metrics["scorecard"]) if "scorecard" in self.metrics else None

    @cached_property
    def model(self) -> "Model":
        """Return the learned model in which the policy was trained. Only MILO gives one."""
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
        """Export the policies to try next into `folder`, and return the plan for their trials."""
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
        """Return a new result that has learned from these recordings. This one is unchanged.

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
        return result_of(replace(files, last_round=this))

    def __repr__(self) -> str:
        return "\n".join([self._text, *(f"Warning: {x}" for x in self.warnings)])


def result_of(files: RunFiles) -> Result:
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


def load_run(name: Path | str | None = None, round: int | None = None) -> Result:
    """Load a finished run of the working directory's project, or the one in the folder `name`.

    The default is the run that was started last, and it is an error if that has not finished.
    With `round`, it is the result after so many rounds of trials.
    """
    run = find_run(name)
    this = find_round(run, round) if round else None
    say(run.describe(trail_of(run, this) if this else None))
    return result_of(RunFiles(run, None, False, this, is_shared=True))
