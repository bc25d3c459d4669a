"""`understudy export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError, blaming
from ..project.console import heartbeat, say, tell, warn
from ..runtime.records.index import find_run
from ..runtime.records.rounds import find_round, finished_rounds, trail_of
from .options import RunName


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


def export(
    output: Annotated[Path | None, Argument(help="The .onnx file [default: policy.onnx]")] = None,
    run: RunName = None,
    policy: Annotated[Path | None, Option(help="Export these weights instead of a run's")] = None,
    named_output: Annotated[
        Path | None, Option("--output", "-o", help="The same as OUTPUT")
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
) -> None:
    """Write the policy as ONNX, with its normalisation and action bounds inside."""
    output = named_output or output or Path("policy.onnx")
    if output.suffix != ".onnx":
        raise UnderstudyError(
            f"{output}: the output's name must end in .onnx; --policy is the input"
        )
    if policy and (run or number is not None):
        raise UnderstudyError("give either --policy, or --run and --round")
    if policy and not policy.exists():
        raise UnderstudyError(f"{policy}: no such policy")
    with heartbeat("export"):
        weights = policy or _weights(run, number)
        from ..api.policy import load_policy

        trained = load_policy(weights)
        with blaming(weights):
            trained.export_onnx(output, familiarity, sample)
    if policy and trained.trail:
        print(trained.trail)
    rows = f"(N, {trained.observation_size}) {trained.observation_dtype}"
    print(f"Wrote {output}: observations {rows} -> actions")
    if trained.choices:
        is_sampled = trained.samples if sample is None else sample
        print("Actions are drawn at random from the policy" if is_sampled else "Actions are greedy")
        if trained.samples and not is_sampled:
            warn("this policy was delivered with sampled actions, and greedy ones may get stuck")
    if trained.memory:
        print(f"Also state (N, {trained.memory}), zeros at an episode's start -> next_state")
    if familiarity:
        print("Also familiarity (N,), which is under 0.5 far from the training data")
    for kind, parts in (
        ("Observation", trained.observation_parts),
        ("Action", trained.action_parts),
    ):
        if parts:
            print(f"{kind} columns:", ", ".join(f"{key} ({n})" for key, n in parts.items()))
    if bounds := trained.action_bounds:
        print("Action bounds:", ", ".join(f"{a:g} to {b:g}" for a, b in zip(*bounds, strict=True)))
    if trained.period:
        print(f"Run it once every {trained.period:g} s")
    if trained.verdict:
        print(trained.verdict)
