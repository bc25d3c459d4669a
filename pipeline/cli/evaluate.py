"""`understudy evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..project import layout
from ..project.console import heartbeat, say, tell
from ..runtime.records.index import find_run
from ..runtime.records.rounds import find_round, finished_rounds, trail_of
from .options import Actions, Observations, RunName
from .refine import columns_named


def evaluate(
    recordings: Annotated[list[str], Argument(help="Files or folders, from any controller")],
    name: RunName = None,
    number: Annotated[
        int | None, Option("--round", help="Take the policy and the model of this round of trials")
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the page and the figures")
    ] = layout.REPORTS / "evaluate",
    observations: Observations = None,
    actions: Actions = None,
) -> None:
    """Score new recordings, show where the policy would have differed, and check for drift."""
    with heartbeat("evaluate"):
        run = find_run(name)
        this = None if number is None else find_round(run, number)
        tell(run.describe(trail_of(run, this) if this else None))
        if not this and (rounds := finished_rounds(run)):
            say(f"This is the offline run's policy. The last round's is --round {rounds[-1].name}.")
        from ..api.evaluation import FIGURES, PAGE, evaluate_recordings
        from ..core.threads import using_threads

        with using_threads(1):
            columns = columns_named(observations, actions)
            found = evaluate_recordings(run, this, recordings, columns, output)
    print(f"\n{found}\n\n  Page    {output / PAGE}\n  Report  {output / FIGURES}")
