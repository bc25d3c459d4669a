"""`understudy trial plan` and `understudy refine`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from ..core.errors import UnderstudyError
from ..methods.params import Params
from ..methods.refine.files import STAGE, Round, numbered_rounds
from ..project import layout
from ..project.console import heartbeat, say, tell
from ..project.validation import read_yaml, validate
from ..runtime.locks import workspace_lock
from ..runtime.params.changes import changed, parse_values
from ..runtime.records.index import find_run, link_rounds_if_latest
from ..runtime.records.rounds import require_main_method, seal_round, trail_of
from ..runtime.records.run import Run
from ..runtime.tracking.experiment_row import track
from ..runtime.tracking.report import show
from .options import Actions, Observations, RunName, reading_changes

_READ_NOW = ("refine", "threads", "device")  # Every other key stays as the offline run had it.
trial = Typer(help="Try policies on the real system.", no_args_is_help=True, rich_markup_mode=None)
Count = Annotated[
    int | None, Option(min=1, max=10_000, help="Real ones in a round [default: refine.episodes]")
]


def _params(values: list[str], episodes: int | None) -> Params:
    layout.require_project()
    changes = {key: x[0] for key, x in parse_values(values).items()}
    if other := [key for key in changes if key.partition(".")[0] not in _READ_NOW]:
        raise UnderstudyError(f"{other[0]}: a round can change only {', '.join(_READ_NOW)}")
    given = {key: x for key, x in read_yaml(layout.PARAMS).items() if key in _READ_NOW}
    changes |= {"refine.episodes": episodes} if episodes else {}
    files = changed({layout.PARAMS: given}, {layout.PARAMS: changes})
    return validate(Params, layout.PARAMS, files[layout.PARAMS])


def columns_named(observations: str | None, actions: str | None) -> dict[str, Any]:
    """Return, by field, the column names that replace those of the logs."""
    flags = reading_changes(observations, actions, None)
    return {key.rpartition(".")[2]: x for key, x in flags.items()}


def _open(name: str | None) -> Run:
    require_main_method(run := find_run(name), "a round of trials")
    tell(run.describe())
    return run


def _run(run: Run, this: Round) -> None:
    """Run a round from its last checkpoint. Its page comes last, and marks it as finished."""
    from ..core.threads import using_threads
    from ..methods.refine.recipe import refine_round
    from ..methods.refine.results import draw, results
    from ..runtime.driver.run import run_stage

    with using_threads(1):  # The stage sets its own number, which must not outlast it.
        run_stage(STAGE, refine_round, outputs=this.outputs)
    seal_round(run, this)
    draw(this, str(trail_of(run, this)))
    link_rounds_if_latest(run)
    found = results(this, run.name)
    tracked = track(found.params, found.metrics, this.outputs, found.tags)
    export = f"understudy export --run {run.name} --round {this.name}"
    show(found, this.outputs, Policy=this.outputs.policy, MLflow=tracked, Export=export)


def _latest(run: Run) -> Round:
    from ..methods.refine.rounds import latest

    if not (this := latest(run.folder)).is_finished:
        say(f"Round {this.name} was interrupted, and is finished first.")
        _run(run, this)
    return this


@trial.command()
def plan(
    folder: Annotated[Path, Argument(help="Where the plan and its policies go")] = Path("trials"),
    episodes: Count = None,
    name: RunName = None,
) -> None:
    """Export the policies to try, and save each trial's length, set-points and abort limits."""
    count = _params([], episodes).refine.episodes
    with workspace_lock(), heartbeat("plan"):
        run = _open(name)
        from ..api.rounds import export_plan
        from ..core.threads import using_threads

        with using_threads(1):
            text = export_plan(run, _latest(run), count, folder)
    print(f"Try these under supervision:\n\n{text}\n")
    print(
        f"This plan is saved in {folder / 'plan.md'}. Record each trial as you did the logs, into "
        f"{folder}/ under names\nthat sort in the trials' order, and then run "
        f"`understudy refine {folder} --run {name or run.name}`."
    )


def refine(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="[RECORDINGS]... [KEY=VALUE]...", help="Files or folders of trials"),
    ] = None,
    rounds: Annotated[
        int | None, Option(min=1, max=1000, help="Without recordings: run so many in the simulator")
    ] = None,
    episodes: Count = None,
    task: Annotated[str | None, Option(help="That simulator [default: the offline run's]")] = None,
    observations: Observations = None,
    actions: Actions = None,
    name: RunName = None,
) -> None:
    """Improve a run's policy from a few real trials."""
    paths = [x for x in arguments or () if "=" not in x or Path(x).exists()]
    params = _params([x for x in arguments or () if x not in paths], episodes)
    if paths and (rounds or task):
        raise UnderstudyError("give either recordings, or --rounds to run a simulator")
    columns = columns_named(observations, actions)
    settings: dict[str, Any] = params.model_dump(include=set(_READ_NOW))
    with workspace_lock(), heartbeat("refine"):
        run = _open(name)
        was_finished = all(x.is_finished for x in numbered_rounds(run.folder)[-1:])
        if was_finished and not paths and not rounds:
            raise UnderstudyError(
                "give the trials' recordings, or --rounds to run a simulator. "
                "`understudy trial plan` says what to try"
            )
        from ..api.rounds import next_round
        from ..core.threads import using_threads

        with using_threads(1):
            parent = _latest(run)
            # An interrupted round counts as the first of those that are asked for.
            for _ in range(1 if paths else (rounds or 1) - (not was_finished)):
                if not (this := next_round(parent, paths or None, columns, task, settings)):
                    break
                _run(run, parent := this)
