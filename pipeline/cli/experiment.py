"""`understudy experiment`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError
from ..project.console import heartbeat, tell
from ..runtime.records.index import find_run
from ..runtime.records.rounds import require_main_method
from .options import RunName


def _sizes(texts: list[str]) -> float | dict[str, float] | None:
    """Parse --size, which is either one number or a number for each named command."""
    fault = UnderstudyError("--size: expected one number, or COMMAND=NUMBER once for each command")
    parts = [x.rpartition("=") for x in texts]
    try:
        sizes = {name.strip(): float(number) for name, _, number in parts}
    except ValueError:
        raise fault from None
    if len(sizes) < len(texts) or ("" in sizes and len(sizes) > 1):
        raise fault
    return sizes.get("", sizes or None)


def experiment(
    output: Annotated[Path, Argument(help="The .csv file")] = Path("experiment.csv"),
    run: RunName = None,
    model: Annotated[Path | None, Option(help="What `fit` wrote, instead of a run")] = None,
    size: Annotated[
        list[str] | None,
        Option(metavar="[COMMAND=]SIZE", help="The largest offset [default: a tenth of the range]"),
    ] = None,
    rows: Annotated[int | None, Option(min=1, help="Steps to record [default: as needed]")] = None,
) -> None:
    """Write offsets to add to your controller, where the model's doubt costs the aims most."""
    if output.suffix != ".csv":
        raise UnderstudyError(f"{output}: the output's name must end in .csv")
    if model and run:
        raise UnderstudyError("give either --model or --run")
    sizes = _sizes(size or [])
    with heartbeat("experiment"):
        if not model:
            require_main_method(found := find_run(run), "an experiment")
            tell(found.describe())
        from ..api.model import load_model  # Torch is slow to import.

        designed = load_model(model or found.folder).experiment(sizes, rows)
        designed.save(output)
    print(f"{designed}\nWrote {output}")
