"""`understudy export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError, blaming
from ..methods.refine.files import numbered_rounds
from ..project import layout
from ..project.console import say, warn


def export(
    output: Annotated[Path | None, Argument(help="The .onnx file [default: policy.onnx]")] = None,
    policy: Annotated[Path, Option(help="The weights to export")] = layout.POLICY,
    named_output: Annotated[
        Path | None, Option("--output", "-o", help="The same as OUTPUT")
    ] = None,
    familiarity: Annotated[
        bool, Option("--familiarity", help="Add an output that is under 0.5 far from the data")
    ] = False,
    round_name: Annotated[
        str | None, Option("--round", help="Export the policy of this round of trials instead")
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
    rounds = {x.name: x.outputs.policy for x in numbered_rounds(Path()) if x.is_finished}
    if round_name and round_name not in rounds:
        raise UnderstudyError(
            f"--round {round_name}: the finished rounds are {', '.join(rounds) or 'none'}"
        )
    if rounds and not round_name and policy == layout.POLICY:
        say(f"This is the offline run's policy. That of the last round is --round {[*rounds][-1]}.")
    policy = rounds[round_name] if round_name else policy
    if not policy.exists():
        raise UnderstudyError(f"{policy}: no such policy. Run `dvc repro` first, or give --policy")
    from ..api.policy import load_policy

    trained = load_policy(policy)
    with blaming(policy):
        trained.export_onnx(output, familiarity, sample)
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
