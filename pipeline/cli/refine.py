"""`understudy trial plan` and `understudy refine`."""

import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from ..core.errors import UnderstudyError
from ..core.files import atomic_path, read_record
from ..methods.params import Params
from ..methods.refine import files
from ..project import layout
from ..project.console import say
from ..project.validation import read_yaml, validate
from ..runtime.driver.workspace import workspace_lock
from ..runtime.params.changes import changed, parse_values
from ..runtime.sweeps.dvc_queue import environment
from .options import Actions, Observations, reading_changes

if TYPE_CHECKING:
    from ..methods.refine.files import Round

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
    return validate(
        Params, layout.PARAMS, *changed({layout.PARAMS: given}, {layout.PARAMS: changes}).values()
    )


def _run(this: "Round") -> None:
    """As a DVC stage, which takes up its last checkpoint."""
    listed = [(x.name, read_record(x.settings_file)) for x in files.numbered_rounds(Path())]
    lines = (
        f"  '{name}': {{parent: '{x['parent']}', offline: {x['offline']}}}\n" for name, x in listed
    )
    with atomic_path(files.LISTED) as partial:
        comment = files.LISTED.read_text("utf-8").partition("rounds:")[0]
        partial.write_text(f"{comment}rounds:\n{''.join(lines)}", "utf-8")
    stage = f"{files.PIPELINE}:{files.STAGE}@{this.name}"
    command = [sys.executable, "-m", "dvc", "repro", "--single-item", stage]
    with subprocess.Popen(command, env=environment()) as process:
        # DVC gets Ctrl-C too, and `with` gives it a moment to stop.
        if status := process.wait():
            sys.exit(status)


def _latest() -> "Round":
    from ..methods.refine.rounds import latest

    if not (this := latest(Path())).is_finished:
        say(f"Round {this.name} was interrupted, and is finished first.")
        _run(this)
    return this


@trial.command()
def plan(
    folder: Annotated[Path, Argument(help="Where the policies go")] = Path("trials"),
    episodes: Count = None,
) -> None:
    """Say which policies to try and for how many episodes, and export them."""
    count = _params([], episodes).refine.episodes
    from ..api.rounds import export_plan
    from ..core.threads import single_threaded

    with workspace_lock(), single_threaded():
        text = export_plan(_latest(), count, folder)
    print(f"Try these under supervision:\n\n{text}\n")
    print(
        f"Record each episode as you did the logs, into {folder}/ under any names, and then run "
        f"`understudy refine {folder}`."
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
) -> None:
    """Improve the last run's policy from a few real trials."""
    paths = [x for x in arguments or () if "=" not in x or Path(x).exists()]
    params = _params([x for x in arguments or () if x not in paths], episodes)
    if paths and (rounds or task):
        raise UnderstudyError("give either recordings, or --rounds to run a simulator")
    from ..api.rounds import read_trials
    from ..core.threads import single_threaded
    from ..methods.refine.rounds import add_round, latest
    from ..methods.refine.simulated import simulated_trials

    flags = reading_changes(observations, actions, None)
    columns = {key.rpartition(".")[2]: x for key, x in flags.items()}
    settings: dict[str, Any] = params.model_dump(include=set(_READ_NOW))
    with workspace_lock(), single_threaded():
        was_finished = latest(Path()).is_finished
        if was_finished and not paths and not rounds:
            raise UnderstudyError(
                "give the trials' recordings, or --rounds to run a simulator. "
                "`understudy trial plan` says what to try"
            )
        parent = _latest()
        # An interrupted round counts as the first of those that are asked for.
        for _ in range(1 if paths else (rounds or 1) - (not was_finished)):
            trials = (
                read_trials(parent, paths, columns)
                if paths
                else simulated_trials(parent, params.refine.episodes, task)
            )
            if not (this := add_round(parent, trials, settings)):
                print(f"Round {parent.name} has all of these {len(trials)} episodes already.")
                break
            _run(parent := this)
    print(f"\nTo export its policy: understudy export --round {parent.name}")
