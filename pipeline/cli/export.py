"""`understudy export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError, blaming
from ..project import layout


def export(
    output: Annotated[Path | None, Argument(help="The .onnx file [default: policy.onnx]")] = None,
    policy: Annotated[Path, Option(help="The weights to export")] = layout.POLICY,
    named_output: Annotated[
        Path | None, Option("--output", "-o", help="The same as OUTPUT")
    ] = None,
    familiarity: Annotated[
        bool, Option("--familiarity", help="Add an output that is under 0.5 far from the data")
    ] = False,
) -> None:
    """Write the policy as ONNX, with its normalisation and action bounds inside."""
    output = named_output or output or Path("policy.onnx")
    if output.suffix != ".onnx":
        raise UnderstudyError(
            f"{output}: the output's name must end in .onnx; --policy is the input"
        )
    if not policy.exists():
        raise UnderstudyError(f"{policy}: no such policy. Run `dvc repro` first, or give --policy")
    from ..api.policy import load_policy

    trained = load_policy(policy)
    with blaming(policy):
        trained.export_onnx(output, familiarity)
    print(f"Wrote {output}: observations (N, {trained.observation_size}) float32 -> actions")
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
    if trained.period:
        print(f"Run it once every {trained.period:g} s")
    if trained.verdict:
        print(trained.verdict)
