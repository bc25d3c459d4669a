"""`understudy export`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError, blaming
from ..export.targets import SUFFIXES, Format, format_of
from ..project.console import heartbeat, say, tell, warn
from ..runtime.records.index import find_run
from ..runtime.records.rounds import find_round, finished_rounds, trail_of
from .options import RunName

if TYPE_CHECKING:
    from ..api.policy import TrainedPolicy


def _weights(name: str | None, number: int | None) -> Path:
    run = find_run(name)
    this = None if number is None else find_round(run, number)
    tell(run.describe(trail_of(run, this) if this else None))
    if this:
        return this.outputs.policy
    if not run.policy.exists():
        raise UnderstudyError(f"{run.name} has no policy, since its method only plans")
    if rounds := finished_rounds(run):
        say(f"This is the offline run's policy. The last round's is --round {rounds[-1].name}.")
    return run.policy


def _onnx_signature(trained: "TrainedPolicy", familiarity: bool) -> Iterator[str]:
    yield f"It takes observations (N, {trained.observation_size}) float32, and gives actions"
    if trained.memory:
        yield f"Also state (N, {trained.memory}), zeros at an episode's start -> next_state"
    if "guard" in trained.state_layout:
        yield "Also status: the guard's mode and then each column's fault, or zeros if all is well"
    if familiarity:
        yield "Also familiarity (N,), which is under 0.5 far from the training data"
    for name, origin in zip(trained.observation_names, trained.observation_origin, strict=True):
        if origin:
            yield f"Subtract {origin:.15g} from {name} before you convert it to float32"


def _facts(trained: "TrainedPolicy", sample: bool | None) -> Iterator[str]:
    if trained.choices:
        is_sampled = trained.samples if sample is None else sample
        yield "Actions are drawn at random from the policy" if is_sampled else "Actions are greedy"
    sides = {"Observation": trained.observation_parts, "Action": trained.action_parts}
    for kind, parts in sides.items():
        if parts:
            yield f"{kind} columns: " + ", ".join(f"{key} ({n})" for key, n in parts.items())
    if bounds := trained.action_bounds:
        yield "Action bounds: " + ", ".join(f"{a:g} to {b:g}" for a, b in zip(*bounds, strict=True))
    if trained.period:
        yield f"Run it once every {trained.period:g} s"
    yield trained.review()
    if trained.verdict:
        yield str(trained.verdict)


def export(
    output: Annotated[
        Path | None, Argument(help="A .onnx, .c, .st or .fmu file [default: policy.onnx]")
    ] = None,
    run: RunName = None,
    policy: Annotated[Path | None, Option(help="Export these weights instead of a run's")] = None,
    named_output: Annotated[
        Path | None, Option("--output", "-o", help="The same as OUTPUT")
    ] = None,
    format: Annotated[
        Format | None, Option(help="ros2 writes a folder [default: as OUTPUT's name implies]")
    ] = None,
    familiarity: Annotated[
        bool, Option("--familiarity", help="Add an output that is under 0.5 far from the data")
    ] = False,
    number: Annotated[
        int | None, Option("--round", help="Export the policy of this round of the run's trials")
    ] = None,
    sample: Annotated[
        bool | None,
        Option(
            "--sample/--greedy",
            help="Draw discrete actions, or take the likeliest [default: as training chose]",
        ),
    ] = None,
    allow_untrusted: Annotated[
        bool, Option("--allow-untrusted", help="Export it even if its verdict is untrusted")
    ] = False,
) -> None:
    """Write the guarded policy as ONNX, C, Structured Text, an FMU or a ROS 2 package."""
    output = named_output or output or Path(f"policy{SUFFIXES[format or 'onnx']}")
    format = format_of(output, format)
    if policy and (run or number is not None):
        raise UnderstudyError("give either --policy, or --run and --round")
    if policy and not policy.exists():
        raise UnderstudyError(f"{policy}: no such policy")
    with heartbeat("export"):
        weights = policy or _weights(run, number)
        from ..api.policy import load_policy

        trained = load_policy(weights)
        with blaming(weights):
            files = trained.export(
                output,
                format,
                familiarity=familiarity,
                sample=sample,
                allow_untrusted=allow_untrusted,
            )
    if policy and trained.trail:
        print(trained.trail)
    print("Wrote", f"the package {output}" if format == "ros2" else ", ".join(map(str, files)))
    signature = _onnx_signature(trained, familiarity) if format == "onnx" else ()
    print(*signature, *_facts(trained, sample), sep="\n")
    if trained.samples and sample is False:
        warn("this policy was delivered with sampled actions, and greedy ones may get stuck")
