"""`understudy export-data`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError


def export_data(
    sets: Annotated[list[Path], Argument(help="Such as data/online/sac/sets/medium.h5")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A D4RL-style .hdf5 file to write")
    ] = None,
    minari: Annotated[
        str | None, Option(help="The id of a Minari data set to make, such as hopper/medium-v0")
    ] = None,
) -> None:
    """Write one or more of an online run's data sets as one, for D4RL's tools or for Minari."""
    if not output and not minari:
        raise UnderstudyError("give --output FILE.hdf5, --minari ID, or both")
    if output and output.suffix not in (".hdf5", ".h5"):
        raise UnderstudyError(f"{output}: the output's name must end in .hdf5 or .h5")
    if output and output.resolve() in map(Path.resolve, sets):
        raise UnderstudyError(f"{output}: the output is one of the inputs")
    from ..datasets.formats.minari_export import write_minari
    from ..datasets.store import read_task_episodes, write_task_episodes
    from ..envs.spaces import flat_spaces, plain_spec

    steps, task = read_task_episodes(sets)
    size = f"{len(steps):,} steps in {int(steps.ended.sum()):,} episodes"
    if minari:
        seen, actions = flat_spaces(task)
        description = {"env": plain_spec(task), "observation_space": seen, "action_space": actions}
        print(f"Wrote {write_minari(minari, steps, task, **description)}: {size}")
    if output:
        write_task_episodes(output, steps, task)
        print(f"Wrote {output}: {size}")
