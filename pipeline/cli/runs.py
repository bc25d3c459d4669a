"""`understudy runs`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..core.errors import UnderstudyError
from ..core.trail import Trail
from ..core.verdict import Verdict
from ..project.console import aligned
from ..runtime.records.index import find_run, finished_runs, last_name, runs_named
from ..runtime.records.rounds import finished_rounds, recordings
from ..runtime.records.run import Run


def _table() -> str:
    last, rows = last_name(), [("", "Run", "Finished", "Method", "Verdict", "Rounds", "Data")]
    for run in finished_runs():
        results = run.card.results
        rows.append(
            (
                *("*" if run.name == last else "", run.name, run.card.trail.date),
                results.params.get("method", run.card.method),
                results.tags.get("verdict.level", "-"),
                str(len(finished_rounds(run))),
                "; ".join(dict.fromkeys(run.data_names().values())) or "-",
            )
        )
    if len(rows) == 1:
        return "No run has finished here."
    default = "* is the run that commands read by default." if last else "There is no default run."
    return f"{aligned(rows)}\n\n{default}"


def _origin(file: Path) -> tuple[Trail, Verdict | None]:
    from ..api.policy import load_policy
    from ..export.onnx_file import read_onnx_origin

    if file.suffix == ".onnx":
        trail, verdict = read_onnx_origin(file)
    else:
        trail, verdict = (policy := load_policy(file)).trail, policy.verdict
    if not trail:
        raise UnderstudyError(f"{file}: it names no run, and no run here made it")
    return trail, verdict


def _input_lines(run: Run, last_round: int | None) -> list[str]:
    """List the files that the run read, in the format of sha256sum."""
    listed = run.card.inputs | recordings(run, last_round)
    return [
        line
        for role, files in listed.items()
        for line in (f"\n# {role}", *(f"{digest}  {path}" for path, digest in files.items()))
    ]


def runs(
    name: Annotated[
        str | None, Argument(help="A run, or a .safetensors or .onnx file that one made")
    ] = None,
) -> None:
    """List the finished runs, or show where one came from, with every file that it read."""
    if name is None:
        print(_table())
    elif not Path(name).is_file() or runs_named(name):
        run = find_run(name)
        print(run.describe(), f"\n{run.card.results.text}", *_input_lines(run, None), sep="\n")
    else:
        trail, verdict = _origin(Path(name))
        # Another project may have a run of the same name.
        own = [x for x in runs_named(trail.run) if x.card.trail.data.items() <= trail.data.items()]
        digests = (f"  {role} data: SHA-256 {digest}" for role, digest in trail.data.items())
        print(own[0].describe(trail) if own else "\n".join([str(trail), *digests]))
        lines = _input_lines(own[0], trail.round or 0) if own else ["Its record is not here."]
        print(*([verdict] if verdict else []), *lines, sep="\n")
